// Scenarios of the page's rule: it sends exactly the conversation that it shows, and loses nothing typed or answered.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { startProxy } from "./proxy.mjs";
import {
  answer, assertFocus, button, CHAT_ROUTE, composer, configure, contents, GREETING, last, listed, openTab, ready, reload, reopen, say, send,
  shown, texts, WEATHER_TOOL,
} from "./user.mjs";

/** @import { Scenario } from "./user.mjs" */

const TOO_LONG = "word ".repeat(1000);

/** @type {Scenario} */
async function reloading({ page, sent, url }) {
  await say(page, "one");
  await composer(page).fill("half a thought");
  const goBack = async () => {
    await page.goto(`${url}/health`);
    await page.goBack();
  };
  for (const comeAgain of [() => page.reload(), goBack, () => page.goto(url)]) {
    await comeAgain();
    await ready(page);
    assert.deepEqual([await shown(page), await composer(page).inputValue()], [["one", GREETING], "half a thought"]);
  }
  await button(page, "Send").click();
  await answer(page);
  assert.deepEqual(contents(sent[1]), ["one", GREETING, "half a thought"]);
  await reload(page);
  assert.equal(await composer(page).inputValue(), "");
}

/** @type {Scenario} */
async function midReply({ page, url }) {
  await page.goto(`${(await startProxy(url)).origin}/llm/`);
  await send(page, "[endless]");
  await last(page, "li").nth(3).waitFor();
  await button(page, "New chat").click();
  assert.deepEqual(await shown(page), []);
  await reopen(page, "Replying · [endless]");
  const items = await last(page, "li").count();
  await last(page, "li").nth(items).waitFor({ state: "attached" });
  await reload(page);
  assert.ok((await last(page, "li").count()) > items);
  assert.deepEqual(await texts(page, ".figures"), ["Unfinished"]);

  await button(page, "Regenerate").or(button(page, "Try again")).click();
  await last(page, '[aria-busy="true"] li').first().waitFor();
  await button(page, "Delete [endless]").click();
  await say(page, "after");
  await reload(page);
  assert.deepEqual(await page.locator("nav a").allTextContents(), ["after"]);
}

/** @type {Scenario} */
async function refused({ page, sent }) {
  await say(page, "one");
  await say(page, TOO_LONG);
  assert.match(await page.getByRole("alert").innerText(), /maximum context length/);
  assert.match(await last(page, ".figures").innerText(), /^Not answered/);
  assert.equal(await say(page, "Hi"), GREETING);
  assert.deepEqual(contents(sent[2]), ["one", GREETING, "Hi"]);
  assert.deepEqual(await shown(page), ["one", GREETING, "Hi", GREETING]);
  await button(page, "Previous version of the message").click();
  assert.deepEqual(await shown(page), ["one", GREETING, TOO_LONG]);
}

/** @type {Scenario} */
async function stoppedEarly({ page, sent }) {
  await page.route(CHAT_ROUTE, () => {}, { times: 1 }); // no token comes
  await Promise.all([page.waitForRequest(CHAT_ROUTE), send(page, "[think]")]);
  await button(page, "Stop").click();
  await answer(page);
  assert.equal(await say(page, "Something else"), GREETING);
  assert.deepEqual(contents(sent[1]), ["Something else"]);
  await button(page, "Previous version of the message").click();
  await button(page, "Try again").click();
  assert.equal(await answer(page), "It depends.");
}

/** @type {Scenario} */
async function regenerating({ page, sent, signalServer }) {
  await say(page, "Hi");
  await page.route(CHAT_ROUTE, (route) => route.continue({ postData: route.request().postData()?.replace("Hi", "[think]") }), { times: 1 });
  await button(page, "Regenerate").click();
  assert.equal(await answer(page), "It depends.");
  await button(page, "Previous version of the reply").click();
  await reload(page);
  await say(page, "Next");
  assert.deepEqual(contents(sent[2]), ["Hi", GREETING, "Next"]);

  signalServer("SIGKILL");
  for (const name of ["Regenerate", "Try again"]) {
    await button(page, name).click();
    assert.equal(await answer(page), GREETING);
    assert.deepEqual([await texts(page, ".error"), await texts(page, ".versions")], [["The server cannot be reached."], []]);
  }
}

/** @type {Scenario} */
async function longResult({ page, sent }) {
  await configure(page, { Tools: JSON.stringify(WEATHER_TOOL) });
  await say(page, "[call]");
  const result = page.getByLabel("Result of get_weather");
  await result.fill(TOO_LONG);
  await reload(page);
  await button(page, "Send results").click();
  await answer(page);
  assert.match(await page.getByRole("alert").innerText(), /maximum context length/);
  await button(page, "Edit").click();
  assert.equal(await result.inputValue(), TOO_LONG);
  await button(page, "Cancel edit").click();

  await send(page, "Hi"); // would leave the call without a result
  await assertFocus(page, ".call textarea");
  assert.deepEqual([await result.inputValue(), await composer(page).inputValue()], [TOO_LONG, "Hi"]);
  await result.fill("Rain [result]");
  await button(page, "Send results").click();
  assert.equal(await answer(page), "Take an umbrella.");
  assert.deepEqual(contents(sent[2]), ["[call]", "", "Rain [result]"]);
}

/** @type {Scenario} */
async function misplacedResult({ page, sent }) {
  await configure(page, { Tools: JSON.stringify(WEATHER_TOOL) });
  await say(page, "[call]");
  await assertFocus(page, ".call textarea");
  await send(page, "Rain [result]");
  await assertFocus(page, ".call textarea");
  assert.deepEqual([await last(page, "textarea").inputValue(), await composer(page).inputValue()], ["Rain [result]", ""]);
  await button(page, "Send results").click();
  await answer(page);
  assert.deepEqual(sent[1].messages.map((/** @type {{role: string}} */ { role }) => role), ["user", "assistant", "tool"]);
}

/** @type {Scenario} */
async function editing({ page, sent }) {
  await say(page, "one");
  await say(page, "two");
  const whole = await shown(page);
  const editFirst = () => page.getByRole("button", { name: "Edit", exact: true }).first().click();
  await composer(page).fill("three");
  await editFirst();
  assert.deepEqual([await shown(page), await composer(page).inputValue()], [[], "one"]);
  await composer(page).fill("uno");
  await page.keyboard.press("Escape");
  assert.deepEqual([await shown(page), await composer(page).inputValue()], [whole, "three"]);

  await editFirst();
  await reload(page);
  await button(page, "Send").click();
  await answer(page);
  assert.deepEqual([contents(sent[2]), await composer(page).inputValue()], [["uno"], "three"]);
  await button(page, "Previous version of the message").click();
  assert.deepEqual(await shown(page), whole);
}

/** @type {Scenario} */
async function list({ page }) {
  await say(page, "first");
  await button(page, "New chat").click();
  await page.goBack();
  await page.locator(".question", { hasText: "first" }).waitFor();
  await button(page, "New chat").click();
  await composer(page).fill("only a draft");
  await button(page, "New chat").click();
  await say(page, "<b>third</b>");
  await reload(page);
  assert.deepEqual(await page.locator("nav a").allTextContents(), ["<b>third</b>", "only a draft", "first"]);

  const deletedAddress = page.url();
  await button(page, "Delete <b>third</b>").click();
  assert.deepEqual(await shown(page), []);
  await button(page, "Delete first").click();
  await button(page, "Undo deleting first").click();
  await reload(page);
  assert.deepEqual(await page.locator("nav li > :first-child").allTextContents(), ["only a draft", "first"]);
  await reopen(page, "only a draft");
  assert.equal(await composer(page).inputValue(), "only a draft");
  await reopen(page, "first");
  assert.deepEqual(await shown(page), ["first", GREETING]);
  assert.deepEqual(await shown(await openTab(page, deletedAddress)), []);
}

/** @type {Scenario} */
async function settingsInTabs({ page, sent, url }) {
  const other = await openTab(page, url);
  await button(other, "Settings").click();
  await other.getByLabel("Temperature").fill("0.5");
  await configure(page, { "System prompt": "Be brief." });
  await button(other, "Save").click();
  await other.getByText("System prompt: Be brief.").waitFor();
  await say(other, "Hi");
  await reload(page);
  await say(page, "Hi");
  for (const body of sent) assert.deepEqual([contents(body), body.temperature], [["Be brief.", "Hi"], 0.5]);
}

/**
 * Browsers hold settings under these names and in these forms, so neither may change.
 * @type {Scenario}
 */
async function storedSettings({ page, sent }) {
  const stored = { "verbatim.system": "Be brief.", "verbatim.temperature": "0.25", "verbatim.tools": JSON.stringify([WEATHER_TOOL]) };
  await page.evaluate((stored) => Object.entries(stored).forEach(([name, text]) => localStorage.setItem(name, text)), stored);
  await reload(page);
  await say(page, "Hi");
  const [body] = sent;
  assert.deepEqual([contents(body), body.temperature, body.tools[0].function.name], [["Be brief.", "Hi"], 0.25, WEATHER_TOOL.name]);
  await button(page, "Settings").click();
  const fields = ["System prompt", "Temperature", "Tools"].map((label) => page.getByLabel(label).inputValue());
  assert.deepEqual(await Promise.all(fields), Object.values(stored));
}

/** @type {Scenario} */
async function chatsInTabs({ page, sent, url }) {
  await say(page, "one");
  const other = await openTab(page, url);
  await say(other, "apart");
  await listed(page, "apart").waitFor();
  await reopen(other, "one");
  await composer(page).fill("shared");
  await other.waitForFunction(() => document.querySelector("textarea")?.value === "shared");
  await say(other, "two");
  await page.locator(".exchange:nth-child(2) .figures", { hasText: "cached" }).waitFor();

  // While one tab waits for its reply, the other takes the chat another way.
  const held = new Promise((resolve) => page.route(CHAT_ROUTE, resolve, { times: 1 }));
  await send(page, "three");
  await other.getByText("Not answered").waitFor();
  await say(other, "[think]");
  await (await held).continue();
  assert.equal(await answer(page), GREETING);
  assert.deepEqual(contents(sent[3]), ["one", GREETING, "two", GREETING, "three"]);
  await reload(page);
  assert.deepEqual((await shown(page)).slice(4), ["three", GREETING]);
  await button(page, "Next version of the message").click();
  assert.deepEqual((await shown(page)).slice(4), ["[think]", "It depends."]);

  await button(page, "Delete one").click();
  await button(other, "Undo deleting one").waitFor();
  await composer(other).fill("still wanted");
  await listed(page, "one").waitFor();
  await reload(other);
  assert.deepEqual((await shown(other)).slice(0, 3), ["one", GREETING, "two"]);
}

/** @type {Scenario} */
async function blockedStorage({ page, sent }) {
  await page.addInitScript(() => {
    const get = () => {
      throw new DOMException("Access is denied.", "SecurityError");
    };
    for (const name of ["indexedDB", "localStorage", "sessionStorage"]) Object.defineProperty(window, name, { get });
  });
  await reload(page);
  assert.match(await page.getByRole("alert").innerText(), /storage is blocked/);
  await configure(page, { "System prompt": "Be brief." });
  await page.getByText("did not save the settings").waitFor();
  await say(page, "one");
  await button(page, "New chat").click();
  await reopen(page, "one");
  await say(page, "two");
  assert.deepEqual(contents(sent[1]), ["Be brief.", "one", GREETING, "two"]);
}

/** @type {Scenario} */
async function fullStorage({ page, url }) {
  // The browser remembers how much room an origin had, so the limit comes before the first visit to this one.
  const { origin } = await startProxy(url);
  const browser = await page.context().newCDPSession(page);
  await browser.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 300_000 });
  await page.goto(`${origin}/llm/`);
  await composer(page).fill("old");
  await button(page, "New chat").click();
  await say(page, "new");
  const draft = randomBytes(300_000).toString("base64"); // noise, which the browser cannot compress
  await composer(page).fill(draft);
  const warning = page.getByRole("alert").filter({ hasText: "storage is full" });
  await warning.waitFor();
  // How much room a deletion makes depends on the browser's database, so the limit is lifted too.
  await browser.send("Storage.overrideQuotaForOrigin", { origin });
  await button(page, "Delete old").click();
  await warning.waitFor({ state: "hidden" });
  await reload(page);
  assert.deepEqual([await shown(page), await composer(page).inputValue()], [["new", GREETING], draft]);
}

export const keepingScenarios = {
  reloading, midReply, refused, stoppedEarly, regenerating, longResult, misplacedResult, editing, list, settingsInTabs, chatsInTabs,
  storedSettings, blockedStorage, fullStorage,
};
