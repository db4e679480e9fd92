// What the page tells the user outside the conversation.
import { byId } from "./browser.js";

/** @param {string} text is read out by screen readers, which would stutter over the stream itself */
export function announce(text) {
  byId("status", HTMLElement).textContent = text;
}

/** @param {string} text stays above the message box until the next notice; "" clears it */
export function notify(text) {
  byId("notice", HTMLElement).hidden = text === "";
  byId("notice-text", HTMLElement).textContent = text;
}

byId("dismiss", HTMLButtonElement).addEventListener("click", () => notify(""));
