// The API key. It is asked for when the server wants one, and kept only as long as the tab.
import { byId, recall, remember } from "./browser.js";

const keyDialog = byId("key-dialog", HTMLDialogElement);
const keyField = byId("key", HTMLInputElement);
let apiKey = recall("sessionStorage", "key");

byId("cancel-key", HTMLButtonElement).addEventListener("click", () => keyDialog.close());

/** @returns {Record<string, string>} */
export function keyHeaders() {
  return apiKey ? { Authorization: `Bearer ${apiKey}` } : {};
}

/** Asks for a key, and tells whether one was given. */
export async function askForKey() {
  if (!keyDialog.open) {
    byId("key-hint", HTMLElement).textContent = apiKey ? "The server refused that key." : "It is kept until you close this tab.";
    keyField.value = keyDialog.returnValue = "";
    keyDialog.showModal();
  }
  await new Promise((resolve) => keyDialog.addEventListener("close", resolve, { once: true }));
  if (keyDialog.returnValue === "") return false;
  apiKey = keyField.value.trim();
  remember("sessionStorage", "key", apiKey);
  return true;
}
