// Runs one scenario in headless Chromium. Any script error, policy violation or request elsewhere fails it.
// With PAGE_SCREENSHOTS set to a folder, it leaves pictures of how the scenario ended there.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { scenarios } from "./scenarios.mjs";

const [packages, executablePath, name, url, serverId] = process.argv.slice(2);
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(join(packages, "package.json"))("playwright-core");

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"] });
try {
  const device = name === "phone" ? { viewport: { width: 340, height: 700 }, isMobile: true, hasTouch: true } : { viewport: { width: 960, height: 800 } };
  const page = await browser.newPage({ ...device, permissions: ["clipboard-read", "clipboard-write"] });
  page.setDefaultTimeout(60_000);
  /** @type {string[]} */
  const faults = [];
  /** @type {any[]} */
  const sent = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource")) faults.push(message.text());
  });
  page.on("request", (request) => {
    const own = request.isNavigationRequest() || request.url().startsWith(page.url());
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
