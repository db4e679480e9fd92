// Runs one scenario in headless Chromium. Any script error, policy violation or request elsewhere fails it.
// With PAGE_SCREENSHOTS set to a folder, it leaves pictures of how the scenario ended there.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { scenarios } from "./scenarios.mjs";

const [packages, executablePath, name, url, serverId] = process.argv.slice(2);
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(join(packages, "package.json"))("playwright-core");

// Under a name that is not localhost, the server is as insecure to the browser as another machine.
const args = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP chat.test 127.0.0.1"];
const browser = await chromium.launch({ executablePath, args });
try {
  const device = name === "phone" ? { viewport: { width: 340, height: 700 }, isMobile: true, hasTouch: true } : { viewport: { width: 960, height: 800 } };
  const context = await browser.newContext({ ...device, permissions: ["clipboard-read", "clipboard-write"] });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  /** @type {any[]} */
  const sent = [];
  context.on("weberror", (fault) => faults.push(String(fault.error().stack)));
  context.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource")) faults.push(message.text());
  });
  context.on("request", (request) => {
    const own = request.isNavigationRequest() || request.url().startsWith(request.frame().url().split("#")[0]);
    if (!own) faults.push(`a request to ${request.url()}`);
    if (request.url().endsWith("/chat/completions")) sent.push(request.postDataJSON());
  });
  try {
    await page.goto(url);
    await scenarios[name]({ page, sent, url, signalServer: (signal) => process.kill(Number(serverId), signal) });
  } catch (error) {
    console.error(faults, (await page.locator("body").innerText()).slice(-1500));
    throw error;
  }
  assert.deepEqual(faults, []);
  for (const colorScheme of process.env.PAGE_SCREENSHOTS ? /** @type {const} */ (["light", "dark"]) : []) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${process.env.PAGE_SCREENSHOTS}/${name}-${colorScheme}.png` });
  }
} finally {
  await browser.close();
}
