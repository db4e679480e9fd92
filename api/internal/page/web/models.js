// The server's models: the picker, and the greeting that names one or says why there is none to chat with.
import { byId, recall, remember } from "./browser.js";
import { openChat } from "./library.js";
import { redraw } from "./redraw.js";
import { fetchModels } from "./server.js";
import { branch, render } from "./tree.js";

/** @import { Model } from "./server.js" */

/** @type {Record<string, string | undefined>} */
const ROUTES = { embedding: "/v1/embeddings", reranking: "/v1/rerank" };
const picker = byId("model", HTMLSelectElement);
/** @type {Model[]} */
let offeredModels = [];
let listingError = "";

/** @type {(model: Model) => boolean} A model whose file is unreadable has no kind, and a request tells why. */
const mayChat = ({ kind = "generative" }) => kind === "generative";

/** Returns the open chat's model if the server has it, or else the last one picked, or else the first that chats. */
export function currentModel() {
  const models = offeredModels.filter(mayChat);
  const named = (/** @type {string} */ name) => models.find(({ id }) => id === name);
  return named(openChat.summary.model) ?? named(recall("localStorage", "model")) ?? models.find(({ kind }) => kind) ?? models.at(0);
}

export function modelSees() {
  return currentModel()?.architecture?.input_modalities?.includes("image") ?? false;
}

export function noModelChats() {
  return offeredModels.length > 0 && !currentModel();
}

/** @param {boolean} mayAskForKey */
export async function refreshModels(mayAskForKey) {
  try {
    offeredModels = await fetchModels(mayAskForKey);
    listingError = offeredModels.length > 0 ? "" : "The server has no models.";
  } catch (error) {
    listingError = /** @type {Error} */ (error).message;
  }
  redraw();
}

export function drawModels() {
  const name = (currentModel() ?? offeredModels.at(0))?.id;
  render(picker, offeredModels.map((model) => {
    const { id, kind } = model;
    return mayChat(model) ? branch("option", [id], { value: id }) : branch("option", [`${id} (${kind})`], { value: id, disabled: "" });
  }));
  if (name && picker.value !== name) picker.value = name;
  picker.hidden = !name;
  const title = name ? `${name} · Verbatim` : "Verbatim";
  if (document.title !== title) document.title = title;

  const [heading, text] = greeting();
  byId("welcome", HTMLElement).hidden = openChat.childrenOf("").length > 0 && !noModelChats();
  render(byId("welcome-title", HTMLElement), [heading]);
  render(byId("welcome-text", HTMLElement), [text]);
}

function greeting() {
  if (noModelChats()) {
    const routes = new Set(offeredModels.map(({ kind = "" }) => ROUTES[kind]));
    const heading = offeredModels.length === 1 ? "This model does not chat" : "These models do not chat";
    return [heading, `Send requests to ${[...routes].join(" or ")}, or start the server with a chat model.`];
  }
  const model = currentModel();
  if (!model) return ["Ask anything", listingError];
  const room = model.context_length > 0 ? `, with room for ${model.context_length.toLocaleString("en")} tokens` : "";
  return ["Ask anything", `${model.id}${room}.${modelSees() ? " It sees pictures." : ""}`];
}

picker.addEventListener("change", () => {
  remember("localStorage", "model", picker.value);
  openChat.summary.model = picker.value;
  if (openChat.summary.title) openChat.commit();
  else redraw();
});
addEventListener("focus", () => refreshModels(false));
