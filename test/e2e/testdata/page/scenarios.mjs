// What a user does on the chat page, and must see. The model's replies are in page_test.go.
import assert from "node:assert/strict";
import { once } from "node:events";
import { startProxy } from "./proxy.mjs";

/** @import { Page } from "playwright-core" */
/**
 * @typedef {object} Scene
 * @property {Page} page
 * @property {any[]} sent the bodies of the chat requests so far
 * @property {string} url
 * @property {(signal: NodeJS.Signals) => void} signalServer
 */

const GREETING = "Hello 👋 世界";

const button = (/** @type {Page} */ page, /** @type {string} */ name) => page.getByRole("button", { name, exact: true }).last();
const composer = (/** @type {Page} */ page) => page.getByRole("textbox", { name: "Message" });
const last = (/** @type {Page} */ page, /** @type {string} */ selector) => page.locator(`.exchange:last-child ${selector}`);
const texts = (/** @type {Page} */ page, /** @type {string} */ selector) => last(page, selector).allTextContents();
const clipboard = (/** @type {Page} */ page) => page.evaluate(() => navigator.clipboard.readText());

/** Waits for the reply to end, and returns its text. */
async function answer(/** @type {Page} */ page) {
  await last(page, '.reply[aria-busy="false"]').waitFor();
  return last(page, ".answer").textContent();
}

/** @type {(page: Page, text: string) => Promise<void>} */
async function send(page, text) {
  await composer(page).fill(text);
  await button(page, "Send").click();
}

/** @type {(page: Page, text: string) => Promise<string | null>} */
async function say(page, text) {
  await send(page, text);
  return answer(page);
}

/** @type {(page: Page, values: Record<string, string>) => Promise<void>} */
async function configure(page, values) {
  await button(page, "Settings").click();
  for (const [label, value] of Object.entries(values)) await page.getByLabel(label).fill(value);
  await button(page, "Save").click();
}

/** @param {Scene} scene */
async function conversation({ page, sent }) {
  await configure(page, { "System prompt": "Be brief.", Temperature: "0" });
  await page.reload();
  await page.locator("#model", { hasText: "scripted" }).waitFor();
  await composer(page).press("Enter"); // with nothing to send
  await composer(page).pressSequentially("one");
  await composer(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await composer(page).dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await composer(page).press("Shift+Enter");
  await composer(page).pressSequentially("two");
  await composer(page).press("Enter");
  assert.equal(await answer(page), GREETING);
  assert.equal(await page.getByRole("status").textContent(), GREETING);

  await say(page, "again");
  assert.equal(sent[1].temperature, 0);
  assert.deepEqual(sent[1].messages, [
    { role: "system", content: "Be brief." }, { role: "user", content: "one\ntwo" },
    { role: "assistant", content: GREETING }, { role: "user", content: "again" },
  ]);
  assert.match(await last(page, ".figures").innerText(), /^\d+ tokens · .*[1-9]\d of \d+ prompt tokens cached$/);
  await button(page, "Regenerate").click();
  assert.equal(await answer(page), GREETING);
  assert.deepEqual(sent[2], sent[1]);
  assert.equal(await page.locator(".exchange").count(), 2);

  await button(page, "New chat").click();
  await configure(page, { "System prompt": "", Temperature: "" });
  await say(page, "anew");
  assert.deepEqual([sent[3].messages, sent[3].temperature], [[{ role: "user", content: "anew" }], undefined]);
}

/** @param {Scene} scene */
async function markup({ page }) {
  await say(page, "<img src=z> [hostile]");
  assert.deepEqual(await texts(page, ".question"), ["<img src=z> [hostile]"]);
  assert.deepEqual(await texts(page, ".answer :is(p, .card-title span, code)"), [
    '<script>window.ran=1</script> <img src=x onerror="window.ran=2">',
    "[click](javascript:window.ran=3) [data](data:text/html,x) [near](/health) picture",
    "<svg onload=ran()>", "</code><iframe src=y>",
  ]);
  assert.deepEqual(await texts(page, "a"), ["picture"]);
  assert.equal(await page.locator("main :is(script, img, svg, iframe)").count(), 0);
  assert.equal(await page.evaluate(() => "ran" in window), false);

  await button(page, "New chat").click();
  await say(page, "Show me some [markdown]");
  const code = 'if a < b:\n\tprint("héllo 🌍")';
  for (const [selector, wanted] of Object.entries({
    h2: ["Plan 🧭"], strong: ["bold"], em: ["italics"], "p > code": ["a<b"], "ol > li > p": ["First", "Second"], "ol ul > li": ["nested"],
    blockquote: ["Quoted words"], th: ["Name", "Size"], "td.right": ["12"], pre: [code],
    'a[href="https://example.com/docs"][rel~=noreferrer]': ["the manual"],
  })) assert.deepEqual(await texts(page, selector), wanted, selector);
  await last(page, ".card button").click();
  await button(page, "Copied").waitFor();
  assert.equal(await clipboard(page), code);

  // Over plain HTTP from another machine, a page may not write to navigator.clipboard.
  await page.evaluate(() => Object.assign(navigator.clipboard, { writeText: undefined }));
  await last(page, '[data-action="copy-reply"]').click();
  assert.match(await clipboard(page), /^## Plan 🧭\n[^]*That is all\.$/);
}

/** @param {Scene} scene */
async function reasoning({ page, sent }) {
  assert.equal(await say(page, "[think]"), "It depends.");
  assert.equal(await last(page, "details strong").isVisible(), false);
  await last(page, "summary").press("Enter");
  assert.equal(await last(page, "details > div").innerText(), "Weigh both sides.");
  await say(page, "Why?");
  assert.deepEqual(sent[1].messages[1], { role: "assistant", content: "It depends.", reasoning_content: "Weigh **both** sides." });
}

/** @param {Scene} scene */
async function tools({ page, sent }) {
  for (const [faulty, complaint] of /** @type {const} */ ([["[{", /JSON/], ["[{}]", /Tool 1 has no name/]])) {
    await configure(page, { Tools: faulty });
    assert.match(await page.getByLabel("Tools").evaluate((/** @type {HTMLTextAreaElement} */ field) => field.validationMessage), complaint);
    await button(page, "Cancel").click();
  }
  const parameters = { type: "object", properties: { city: { type: "string" } } };
  await configure(page, { Tools: JSON.stringify({ name: "get_weather", input_schema: parameters }) });
  await say(page, "Will it rain? [call]");
  assert.deepEqual(sent[0].tools, [{ type: "function", function: { name: "get_weather", parameters } }]);
  const written = '{"city": "<b>Zürich</b> 🌧"}';
  assert.deepEqual(await texts(page, ".call :is(b, pre)"), ["get_weather", written]);

  await say(page, "Never mind; try again."); // a call without a result is not history
  assert.deepEqual(sent[1].messages, [{ role: "user", content: "Will it rain? [call]\n\nNever mind; try again." }]);
  await last(page, "textarea").fill("Rain all day [result]");
  await button(page, "Send results").click();
  assert.equal(await answer(page), "Take an umbrella.");
  const [, { tool_calls: [call] }, result] = sent[2].messages;
  assert.deepEqual(call.function, { name: "get_weather", arguments: written });
  assert.deepEqual(result, { role: "tool", tool_call_id: call.id, content: "Rain all day [result]" });
}

/** @param {Scene} scene */
async function key({ page }) {
  const offer = async (/** @type {string} */ text) => {
    await page.getByLabel("API key").fill(text);
    await button(page, "Continue").click();
  };
  await button(page, "Cancel").click();
  await page.getByText("The API key is missing or wrong").waitFor();
  await send(page, "Hi");
  await offer("wrong");
  await page.getByText("The server refused that key.").waitFor();
  await offer(" open-sesame ");
  assert.equal(await answer(page), GREETING);
  await page.locator("#model", { hasText: "scripted" }).waitFor();
  await page.reload();
  assert.equal(await say(page, "Hi"), GREETING);
}

/** @param {Scene} scene */
async function prefix({ page, url }) {
  const proxy = await startProxy(url);
  for (const path of ["/llm", "/llm/"]) {
    await page.goto(proxy.origin + path);
    assert.equal(await say(page, "Hi"), GREETING);
  }
}

/** @param {Scene} scene */
async function phone({ page }) {
  await say(page, `[markdown] ${"unbroken".repeat(12)}`);
  const overflow = await page.evaluate(() => [...document.querySelectorAll("html, main")].map((e) => e.scrollWidth - e.clientWidth));
  assert.deepEqual(overflow, [0, 0]);
  const brightness = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  assert.ok((await brightness()) > 200);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.ok((await brightness()) < 50);
}

/** @param {Scene} scene */
async function overflow({ page }) {
  const long = "word ".repeat(200);
  await say(page, long);
  assert.match(await page.getByRole("alert").innerText(), /maximum context length is 512 tokens/);
  await button(page, "Edit message").click();
  assert.equal(await composer(page).inputValue(), long);
  await page.evaluate(() => {
    let readings = 0;
    performance.now = () => 10 * ++readings; // so that a rate shows however fast the machine is
  });
  await say(page, "[endless]");
  assert.match(await last(page, ".figures").innerText(), /^Cut off: the context is full · \d+ tokens · (100|\d\d)\.\d tokens\/s/);
}

/** @param {Scene} scene */
async function stop({ page, sent, url }) {
  const proxy = await startProxy(url);
  await page.goto(`${proxy.origin}/llm/`);
  const grown = async (/** @type {number} */ items) => last(page, "li").nth(items).waitFor({ state: "attached" });
  const scrolled = () => page.locator("main").evaluate((main) => main.scrollTop);
  await send(page, "[endless]");
  await grown(40);
  assert.ok((await scrolled()) > 0, "the page follows the reply");

  await page.locator("main").evaluate((main) => main.scrollTo(0, 0));
  await last(page, "li strong").first().selectText();
  await grown((await last(page, "li").count()) + 10);
  assert.equal(await scrolled(), 0, "the reader may scroll away");
  assert.equal(await page.evaluate(() => String(getSelection())), "once");
  await Promise.all([once(proxy.events, "abandoned", { signal: AbortSignal.timeout(60_000) }), button(page, "Stop").click()]);
  await answer(page);
  assert.deepEqual([await texts(page, ".figures"), await texts(page, ".error")], [["Stopped"], []]);

  await button(page, "Regenerate").click();
  await grown(1);
  await page.keyboard.press("Escape");
  await answer(page);
  await send(page, "Go on");
  await grown(1);
  assert.match(sent[2].messages[1].content, /^Counting:\n\n- \*\*once\*\* more\n/);
  await button(page, "New chat").click();
  assert.equal(await say(page, "Hi"), GREETING);
}

/** @type {(signal: NodeJS.Signals, complaint: string) => (scene: Scene) => Promise<void>} */
const interrupted = (signal, complaint) => async ({ page, signalServer }) => {
  await send(page, "[endless]");
  await last(page, "li").first().waitFor();
  signalServer(signal);
  assert.match(String(await answer(page)), /^Counting:once more/);
  assert.deepEqual(await texts(page, "[role=alert]"), [complaint]);
  if (signal !== "SIGKILL") return;
  await button(page, "Try again").click();
  await page.getByText("The server cannot be reached.").waitFor();
};

/** @type {(route: string) => (scene: Scene) => Promise<void>} */
const noChat = (route) => async ({ page }) => {
  await page.getByRole("heading", { name: "This model does not chat" }).waitFor();
  assert.match(await page.locator("#welcome").innerText(), new RegExp(`Send requests to ${route},`));
  assert.equal(await composer(page).isVisible(), false);
};

/** @type {Record<string, (scene: Scene) => Promise<void>>} */
export const scenarios = {
  conversation, markup, reasoning, tools, key, prefix, phone, overflow, stop,
  shutdown: interrupted("SIGTERM", "The server is shutting down"),
  crash: interrupted("SIGKILL", "The connection was lost before the reply ended."),
  embedder: noChat("/v1/embeddings"),
  reranker: noChat("/v1/rerank"),
};
