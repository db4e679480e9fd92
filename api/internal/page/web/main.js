// Connects the controls to the conversation.
import { byId, copyText } from "./browser.js";
import { Exchange, messagesOf } from "./exchange.js";
import { fetchChatRefusal, fetchModel, streamChat } from "./server.js";
import { currentSettings } from "./settings.js";
import { ExchangeView } from "./view.js";

const scroller = byId("scroller", HTMLElement);
const conversation = byId("conversation", HTMLElement);
const welcome = byId("welcome", HTMLElement);
const composer = byId("composer", HTMLFormElement);
const messageField = byId("message", HTMLTextAreaElement);
const stopButton = byId("stop", HTMLButtonElement);
const touchOnly = matchMedia("(hover: none) and (pointer: coarse)");

/** @type {ExchangeView[]} */
const views = [];
/** @type {AbortController | undefined} Set while a reply is being written. */
let writing;
let modelName = "";

/** @param {string} text is read out by screen readers, which would stutter over the stream itself */
function announce(text) {
  byId("status", HTMLElement).textContent = text;
}

/** @param {AbortController | undefined} controller */
function setWriting(controller) {
  writing = controller;
  if (document.activeElement === stopButton) focusComposer();
  stopButton.hidden = !writing;
  byId("send", HTMLButtonElement).hidden = Boolean(writing);
}

/** Leaves a phone's keyboard down. */
function focusComposer() {
  if (!touchOnly.matches) messageField.focus();
}

/** @param {string} text */
function setDraft(text) {
  messageField.value = text;
  fitComposer();
}

function fitComposer() {
  messageField.style.height = "auto";
  messageField.style.height = `${messageField.scrollHeight}px`;
}

/**
 * Follows the end of the reply, unless the reader has scrolled away from it.
 * @param {ExchangeView} view
 */
function drawAndFollow(view) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
  view.draw();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

/**
 * Returns a function that asks for the view to be drawn: at most once a frame, and for a quarter of the time.
 * @param {ExchangeView} view
 */
function pacedDrawing(view) {
  let pending = false;
  return () => {
    if (pending) return;
    pending = true;
    requestAnimationFrame(() => {
      const began = performance.now();
      drawAndFollow(view);
      setTimeout(() => {
        pending = false;
      }, 3 * (performance.now() - began));
    });
  };
}

/** @param {string} question */
async function ask(question) {
  const exchange = new Exchange(question), view = new ExchangeView(exchange), controller = new AbortController();
  views.push(view);
  welcome.hidden = true;
  conversation.append(view.element);
  view.draw();
  scroller.scrollTop = scroller.scrollHeight;
  focusComposer();
  setWriting(controller);
  announce("The model is replying.");
  await receive(view, controller.signal);
  exchange.running = false;
  setWriting(undefined);
  drawAndFollow(view);
  const calls = exchange.calls.map(({ name }) => `Tool call: ${name}.`);
  announce(controller.signal.aborted ? "Stopped." : [exchange.content, ...calls].join(" "));
  if (!modelName && exchange.usage) await introduce();
}

/**
 * @param {ExchangeView} view
 * @param {AbortSignal} signal
 */
async function receive(view, signal) {
  const drawSoon = pacedDrawing(view);
  try {
    const { system, ...options } = currentSettings();
    const messages = messagesOf(system, views.map(({ exchange }) => exchange));
    for await (const chunk of streamChat({ model: modelName, messages, ...options }, signal)) {
      view.exchange.take(chunk);
      drawSoon();
    }
  } catch (error) {
    if (signal.aborted) view.exchange.finish = "stopped";
    else view.exchange.error = /** @type {Error} */ (error).message;
  }
}

/** @param {number} kept how many exchanges stay */
function rewind(kept) {
  for (const { element } of views.splice(kept)) element.remove();
  welcome.hidden = views.length > 0;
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

/** @type {Record<string, (view: ExchangeView, button: HTMLElement) => unknown>} What the buttons in an exchange do. */
const ACTIONS = {
  "copy-code": (_, button) => copyWithFeedback(button, button.closest(".card")?.querySelector("code")?.textContent ?? ""),
  "copy-reply": ({ exchange }, button) => copyWithFeedback(button, exchange.content),
  regenerate({ exchange }) {
    rewind(views.length - 1);
    return ask(exchange.question);
  },
  edit({ exchange }) {
    rewind(views.length - 1);
    setDraft([exchange.question, messageField.value].filter(Boolean).join("\n\n"));
    messageField.focus();
  },
  "send-results"(view) {
    view.exchange.results = view.typedResults();
    view.draw();
    return ask("");
  },
};

/** Names the model, or says why there is nothing to chat with. */
async function introduce() {
  const title = byId("welcome-title", HTMLElement), text = byId("welcome-text", HTMLElement);
  try {
    const model = await fetchModel();
    byId("model", HTMLElement).textContent = modelName = model.id;
    document.title = `${modelName} · Verbatim`;
    text.textContent = `${modelName}, with room for ${model.context_length.toLocaleString("en")} tokens.`;
    const refusal = await fetchChatRefusal();
    if (!refusal) return;
    title.textContent = "This model does not chat";
    text.textContent = `${refusal}. Send requests to ${/can only rerank/.test(refusal) ? "/v1/rerank" : "/v1/embeddings"}, or start the server with a chat model.`;
    for (const id of ["composer", "keys", "new-chat", "open-settings"]) byId(id, HTMLElement).hidden = true;
  } catch (error) {
    text.textContent = /** @type {Error} */ (error).message;
  }
}

conversation.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.action) return;
  const view = views.find(({ element }) => element.contains(target));
  if (view) ACTIONS[target.dataset.action](view, target);
});
composer.addEventListener("submit", (event) => {
  event.preventDefault();
  const question = messageField.value;
  if (writing || question.trim() === "") return;
  setDraft("");
  ask(question);
});
messageField.addEventListener("input", fitComposer);

/** @type {(event: KeyboardEvent) => boolean} Safari ends a composition before its last key, and marks that by code 229. */
const forInputMethod = (event) => event.isComposing || event.keyCode === 229;

messageField.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || forInputMethod(event) || touchOnly.matches) return;
  event.preventDefault();
  composer.requestSubmit();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !forInputMethod(event) && !document.querySelector("dialog[open]")) writing?.abort();
});
stopButton.addEventListener("click", () => writing?.abort());
byId("new-chat", HTMLButtonElement).addEventListener("click", () => {
  writing?.abort();
  rewind(0);
  focusComposer();
});
introduce();
