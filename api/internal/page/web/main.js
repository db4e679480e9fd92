// Connects the controls to the open chat.
import { byId, copyText } from "./browser.js";
import { composer, drawComposer, focusComposer, forInputMethod } from "./composer.js";
import { followEnd, stopFollowing } from "./follow.js";
import { chatWithId, deleteChat, loadLibrary, openChat, startChat } from "./library.js";
import { drawList } from "./list.js";
import { currentModel, drawModels, modelSees, refreshModels } from "./models.js";
import { announce, notify } from "./notice.js";
import { drawWith } from "./redraw.js";
import { fetchReply } from "./reply.js";
import { drawConversation, resultFields } from "./view.js";

/** @param {string} promptId */
async function answer(promptId) {
  const chat = openChat;
  const replying = fetchReply(chat, promptId, currentModel()?.id ?? chat.summary.model);
  notify("");
  announce("The model is replying.");
  followEnd();
  focusComposer();
  const { finish, content, calls } = await replying;
  refreshModels(false); // the server may have been given a key, or other models
  if (chat !== openChat) return;
  announce(finish === "stopped" ? "Stopped." : [content, ...calls.map(({ name }) => `Tool call: ${name}.`)].join(" "));
  const isTyping = chat.draft(chat.messagePlace).texts[0] !== "";
  if (!isTyping) resultFields().at(0)?.focus();
}

function sendMessage() {
  const place = openChat.messagePlace;
  const { texts: [text], pictures } = openChat.draft(place);
  if (openChat.writing || (text.trim() === "" && pictures.length === 0)) return;
  if (openChat.openCalls.length > 0) divertToResults(text);
  else if (pictures.length > 0 && !modelSees()) notify("Remove the pictures, or pick a model that sees.");
  else answer(openChat.submit(place).id);
}

/**
 * Only results can follow calls, so a message goes to the first field that lacks one, or else stays where it is.
 * @param {string} text
 */
function divertToResults(text) {
  const last = openChat.path.at(-1);
  if (last?.kind === "prompt") openChat.edit(last.id); // results that got no reply
  const empty = resultFields().findIndex(({ value }) => value === "");
  if (empty >= 0) {
    openChat.type(openChat.resultsPlace, empty, text);
    openChat.type(openChat.messagePlace, 0, "");
  }
  notify("The model waits for the results of its calls. Send those first.");
  resultFields()[Math.max(empty, 0)].focus();
}

/** @param {string} promptId "" ends the edit */
function editPrompt(promptId) {
  openChat.edit(promptId);
  followEnd();
  if (resultFields().length > 0) resultFields()[0].focus();
  else focusComposer();
}

/** @type {(button: HTMLElement, text: string) => Promise<void>} */
async function copyWithFeedback(button, text) {
  const label = /** @type {Text} */ (button.firstChild); // the view owns this node, so it is changed, not replaced
  label.data = (await copyText(text)) ? "Copied" : "Not copied";
  announce(label.data);
  setTimeout(() => {
    label.data = "Copy";
  }, 1500);
}

/** @type {Record<string, (id: string, button: HTMLElement) => unknown>} What buttons do, given the id that they carry. */
const ACTIONS = {
  "copy-code": (_, button) => copyWithFeedback(button, button.closest(".card")?.querySelector("code")?.textContent ?? ""),
  "copy-reply"(id, button) {
    const reply = openChat.message(id);
    if (reply?.kind === "reply") copyWithFeedback(button, reply.content);
  },
  "show-version"(id) {
    stopFollowing();
    openChat.showVersion(id);
  },
  regenerate: answer,
  edit: editPrompt,
  "cancel-edit": editPrompt,
  "send-results": () => answer(openChat.submit(openChat.resultsPlace).id),
  stop: () => openChat.writing?.controller.abort(),
  detach(id) {
    openChat.detach(openChat.messagePlace, id);
    focusComposer();
  },
  "delete-chat": (id) => deleteChat(chatWithId(id)),
  "restore-chat": (id) => chatWithId(id).commit(),
};

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.action || target.getAttribute("aria-disabled") === "true") return;
  ACTIONS[target.dataset.action](target.dataset.id ?? "", target);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || forInputMethod(event) || document.querySelector("dialog[open], :popover-open")) return;
  if (openChat.edited) editPrompt("");
  else openChat.writing?.controller.abort();
});
composer.addEventListener("submit", (event) => {
  event.preventDefault();
  sendMessage();
});
byId("new-chat", HTMLButtonElement).addEventListener("click", () => {
  startChat();
  focusComposer();
});

drawWith(() => {
  drawModels();
  drawList();
  drawConversation();
  drawComposer();
});
refreshModels(true);
loadLibrary().then(focusComposer);
