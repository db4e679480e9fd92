// The message box, which shows a draft of the open chat and keeps nothing itself.
import { byId } from "./browser.js";
import { openChat } from "./library.js";
import { currentModel, modelSees, noModelChats } from "./models.js";
import { picturesToSend } from "./pictures.js";
import { actionButton, branch, render } from "./tree.js";

export const composer = byId("composer", HTMLFormElement);
const messageField = byId("message", HTMLTextAreaElement);
const stopButton = byId("stop", HTMLButtonElement);
const touchOnly = matchMedia("(hover: none) and (pointer: coarse)");

/** Leaves a phone's keyboard down. */
export function focusComposer() {
  if (!touchOnly.matches) messageField.focus();
}

export function drawComposer() {
  const { writing, messagePlace } = openChat;
  const draft = openChat.draft(messagePlace);
  const [text] = draft.texts;
  if (messageField.value !== text) messageField.value = text;
  messageField.disabled = openChat.id === "";
  byId("message-box", HTMLElement).dataset.text = text;
  render(byId("attached", HTMLElement), openChat.picturesOf(draft).map(({ id, name, url }) => branch("div", [
    branch("img", [], { src: url, alt: name }),
    actionButton("detach", "×", { "data-id": id, "aria-label": `Remove ${name}` }),
  ])));

  if (!writing && document.activeElement === stopButton) focusComposer();
  stopButton.hidden = !writing;
  byId("send", HTMLButtonElement).hidden = Boolean(writing);
  byId("attach", HTMLButtonElement).hidden = !modelSees();
  byId("editing", HTMLElement).hidden = !openChat.edited;
  byId("unseen-pictures", HTMLElement).hidden = !currentModel() || modelSees() || picturesToSend(openChat, messagePlace).length === 0;
  for (const id of ["composer", "keys", "open-settings"]) byId(id, HTMLElement).hidden = noModelChats();
}

/** @type {(event: KeyboardEvent) => boolean} Safari ends a composition before its last key, and marks that by code 229. */
export const forInputMethod = (event) => event.isComposing || event.keyCode === 229;

messageField.addEventListener("input", () => openChat.type(openChat.messagePlace, 0, messageField.value));
messageField.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || forInputMethod(event) || touchOnly.matches) return;
  event.preventDefault();
  composer.requestSubmit();
});
