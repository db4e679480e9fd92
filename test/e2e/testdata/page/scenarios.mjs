// What a user does on the chat page, and must see. The model's replies are in page_test.go.
import assert from "node:assert/strict";
import { once } from "node:events";
import { keepingScenarios } from "./keeping.mjs";
import { modelScenarios } from "./models.mjs";
import { startProxy } from "./proxy.mjs";
import {
  answer, button, CHAT_ROUTE, composer, configure, GREETING, last, picker, ready, reload, say, send, shown, texts, WEATHER_TOOL,
} from "./user.mjs";

/** @import { Page } from "playwright-core" */
/** @import { Scenario, Scene } from "./user.mjs" */

const clipboard = (/** @type {Page} */ page) => page.evaluate(() => navigator.clipboard.readText());

/** @param {Scene} scene */
async function conversation({ page, sent }) {
  await configure(page, { "System prompt": "Be brief.", Temperature: "0" });
  await reload(page);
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
}

/** @param {Scene} scene */
async function code({ page }) {
  await say(page, "[code]");
  assert.equal(await last(page, ".answer > p").first().innerText(), "Edit pkg/__init__.py, src/*.c and lib/*.c in C:\\_work:");
  const blocks = ["all:\n\tcc *.c", "def __init__(self):\n    pass"];
  for (const [i, block] of blocks.entries()) {
    await last(page, ".card button").nth(i).click();
    await last(page, ".card").nth(i).getByText("Copied").waitFor();
    assert.equal(await clipboard(page), block);
    await last(page, "pre").nth(i).selectText();
    assert.equal(await page.evaluate(() => String(getSelection()).trimEnd()), block);
  }
}

/** @param {Scene} scene */
async function plainHTTP({ page, url }) {
  await page.goto(url.replace("127.0.0.1", "chat.test"));
  assert.deepEqual(await page.evaluate(() => [isSecureContext, "clipboard" in navigator, "randomUUID" in crypto]), [false, false, false]);
  await say(page, "[markdown]");
  await reload(page);
  for (const [action, wanted] of Object.entries({ "copy-code": /^if a < b:\n\tprint\("héllo 🌍"\)$/, "copy-reply": /^## Plan 🧭\n[^]*That is all\.$/ })) {
    await last(page, `[data-action="${action}"]`).click();
    await composer(page).clear();
    await composer(page).press("ControlOrMeta+V");
    assert.match(await composer(page).inputValue(), wanted);
  }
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
  await configure(page, { Tools: JSON.stringify(WEATHER_TOOL) });
  await say(page, "Will it rain? [call]");
  assert.deepEqual(sent[0].tools, [{ type: "function", function: { name: "get_weather", parameters: WEATHER_TOOL.input_schema } }]);
  const written = '{"city": "<b>Zürich</b> 🌧"}';
  assert.deepEqual(await texts(page, ".call :is(b, pre)"), ["get_weather", written]);

  await last(page, "textarea").fill("Rain all day [result]");
  await button(page, "Send results").click();
  assert.equal(await answer(page), "Take an umbrella.");
  const [, { tool_calls: [call] }, result] = sent[1].messages;
  assert.deepEqual(call.function, { name: "get_weather", arguments: written });
  assert.deepEqual(result, { role: "tool", tool_call_id: call.id, content: "Rain all day [result]" });
  assert.deepEqual(await texts(page, ".question"), ["Result of get_weatherRain all day [result]"]);

  await button(page, "New chat").click();
  await page.route(CHAT_ROUTE, async (route) => {
    const events = await (await route.fetch()).text();
    await route.fulfill({ body: events.slice(0, events.indexOf("\n\n", events.indexOf("get_weather")) + 2) });
  }, { times: 1 });
  await say(page, "[call]");
  await page.getByText("unfinished, so not sent").waitFor();
  await say(page, "Go on");
  assert.deepEqual([sent[3].messages[1], await texts(page, ".error")], [{ role: "assistant", content: "" }, []]);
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
  await picker(page).waitFor();
  await page.reload();
  assert.equal(await say(page, "Hi"), GREETING);
}

/** @param {Scene} scene */
async function prefix({ page, url }) {
  const proxy = await startProxy(url);
  await page.goto(`${proxy.origin}/llm`);
  assert.equal(await say(page, "one"), GREETING);
  await page.goto(`${proxy.origin}/llm/`);
  assert.equal(await say(page, "two"), GREETING);
  assert.deepEqual(await shown(page), ["one", GREETING, "two", GREETING]);
  await page.goto(`${proxy.origin}/other/`);
  await ready(page);
  assert.deepEqual([await shown(page), await page.locator("nav a").count()], [[], 0]);
}

/** @param {Scene} scene */
async function phone({ page }) {
  await say(page, `[markdown] ${"unbroken".repeat(12)}`);
  await button(page, "New chat").click();
  assert.equal(await page.getByRole("navigation").count(), 0);
  await button(page, "Chats").click();
  await page.getByRole("link", { name: "unbroken" }).click();
  await answer(page);
  assert.equal(await page.getByRole("navigation").count(), 0);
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
  await button(page, "Edit").click();
  assert.equal(await composer(page).inputValue(), long);
  await page.evaluate(() => {
    let readings = 0;
    performance.now = () => 10 * ++readings; // so that a rate shows however fast the machine is
  });
  await say(page, "[endless]");
  assert.match(await last(page, ".figures").innerText(), /^Cut off at the token limit · \d+ tokens · (100|\d\d)\.\d tokens\/s/);
}

/** @param {Scene} scene */
async function following({ page, url }) {
  await page.goto(`${(await startProxy(url)).origin}/llm/`);
  const main = page.locator("main");
  const grow = async (/** @type {number} */ items) => last(page, "li").nth((await last(page, "li").count()) + items).waitFor({ state: "attached" });
  const assertFollows = async () => {
    await grow(5);
    const end = await main.evaluate((main) => main.scrollHeight - main.clientHeight);
    await page.waitForFunction((end) => end > 0 && Number(document.querySelector("main")?.scrollTop) >= end - 1, end);
  };
  await send(page, "[endless]");
  await grow(25);
  await assertFollows();
  const { height } = await composer(page).evaluate((field) => field.getBoundingClientRect().toJSON());
  await composer(page).fill("one\ntwo\nthree");
  assert.ok((await composer(page).evaluate((field) => field.clientHeight)) > 2 * height);
  await assertFollows();
  await composer(page).clear();
  await assertFollows();

  await main.evaluate((main) => main.scrollTo(0, 0));
  await last(page, "li strong").first().selectText();
  await grow(10);
  assert.equal(await main.evaluate((main) => main.scrollTop), 0, "the reader may scroll away");
  assert.equal(await page.evaluate(() => String(getSelection())), "once");
  await main.evaluate((main) => main.scrollTo(0, main.scrollHeight));
  await assertFollows();
}

/** @param {Scene} scene */
async function stop({ page, sent, url }) {
  const proxy = await startProxy(url);
  await page.goto(`${proxy.origin}/llm/`);
  const grown = async (/** @type {number} */ items) => last(page, "li").nth(items).waitFor({ state: "attached" });
  await send(page, "[endless]");
  await grown(1);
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
}

/** @type {(signal: NodeJS.Signals, complaint: string) => Scenario} */
const interrupted = (signal, complaint) => async ({ page, signalServer }) => {
  await send(page, "[endless]");
  await last(page, "li").first().waitFor();
  signalServer(signal);
  assert.match(await answer(page), /^Counting:once more/);
  assert.deepEqual(await texts(page, "[role=alert]"), [complaint]);
  if (signal !== "SIGKILL") return;
  await button(page, "Try again").click();
  await page.getByText("The server cannot be reached.").waitFor();
  assert.match(await answer(page), /^Counting:once more/);
};

/** @type {Record<string, Scenario>} */
export const scenarios = {
  ...keepingScenarios, ...modelScenarios,
  conversation, markup, code, plainHTTP, reasoning, tools, key, prefix, phone, overflow, following, stop,
  shutdown: interrupted("SIGTERM", "The server is shutting down"),
  crash: interrupted("SIGKILL", "The connection was lost before the reply ended."),
};
