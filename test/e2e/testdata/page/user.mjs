// What the scenarios do on the page, and read from it.
import assert from "node:assert/strict";

/** @import { Page } from "playwright-core" */
/**
 * @typedef {object} Scene
 * @property {Page} page
 * @property {any[]} sent the bodies of the chat requests so far, from all tabs
 * @property {string} url
 * @property {(signal: NodeJS.Signals) => void} signalServer
 * @typedef {(scene: Scene) => Promise<void>} Scenario
 */

export const GREETING = "Hello 👋 世界";
export const CHAT_ROUTE = "**/v1/chat/completions";
export const WEATHER_TOOL = { name: "get_weather", input_schema: { type: "object", properties: { city: { type: "string" } } } };

export const button = (/** @type {Page} */ page, /** @type {string} */ name) => page.getByRole("button", { name, exact: true }).last();
export const composer = (/** @type {Page} */ page) => page.getByRole("textbox", { name: "Message" });
export const picker = (/** @type {Page} */ page) => page.getByRole("combobox", { name: "Model" });
export const listed = (/** @type {Page} */ page, /** @type {string} */ name) => page.getByRole("navigation").getByRole("link", { name, exact: true });
export const last = (/** @type {Page} */ page, /** @type {string} */ selector) => page.locator(`.exchange:last-child ${selector}`);
export const texts = (/** @type {Page} */ page, /** @type {string} */ selector) => last(page, selector).allTextContents();
export const shown = (/** @type {Page} */ page) => page.locator(".question, .answer").allTextContents();
export const contents = (/** @type {{messages: {content: unknown}[]}} */ body) => body.messages.map(({ content }) => content);

/** Waits until the page has its chat and its models. */
export async function ready(/** @type {Page} */ page) {
  await page.locator("#message:enabled").waitFor();
  await picker(page).waitFor();
}

export async function reload(/** @type {Page} */ page) {
  await page.reload();
  await ready(page);
}

/** @type {(page: Page, url: string) => Promise<Page>} */
export async function openTab(page, url) {
  const tab = await page.context().newPage();
  await tab.goto(url);
  await ready(tab);
  return tab;
}

/** @type {(page: Page, title: string) => Promise<void>} */
export async function reopen(page, title) {
  await listed(page, title).click();
  await listed(page, title).and(page.locator("[aria-current]")).waitFor();
}

/** Waits for the reply to end, and returns its text, which is empty if none came. */
export async function answer(/** @type {Page} */ page) {
  await last(page, '.reply[aria-busy="false"]').waitFor();
  return (await texts(page, ".answer")).join();
}

/** @type {(page: Page, text: string) => Promise<void>} */
export async function send(page, text) {
  await composer(page).fill(text);
  await button(page, "Send").click();
}

/** @type {(page: Page, text: string) => Promise<string>} */
export async function say(page, text) {
  await send(page, text);
  return answer(page);
}

/** @type {(page: Page, values: Record<string, string>) => Promise<void>} */
export async function configure(page, values) {
  await button(page, "Settings").click();
  for (const [label, value] of Object.entries(values)) await page.getByLabel(label).fill(value);
  await button(page, "Save").click();
}

/** @type {(page: Page, selector: string) => Promise<void>} */
export async function assertFocus(page, selector) {
  assert.equal(await page.locator(`${selector}:focus`).count(), 1, `the focus is on ${selector}`);
}
