// All chats, and the one that is open. The address names that one, so reloading and going back find it.
import { newId, recall, remember } from "./browser.js";
import { Chat } from "./chat.js";
import { followEnd } from "./follow.js";
import { notify } from "./notice.js";
import { redraw } from "./redraw.js";
import { onChangeElsewhere, readSummaries } from "./store.js";

/** @type {Map<string, Chat>} */
const chatsById = new Map();
/** Until the library has loaded, this is a blank that takes no input. */
export let openChat = new Chat("");

/** @param {string} id */
export function chatWithId(id) {
  const chat = chatsById.get(id) ?? new Chat(id);
  chatsById.set(id, chat);
  return chat;
}

/** Returns the chats that hold anything, the last changed first. */
export function listedChats() {
  return [...chatsById.values()].filter(({ summary }) => summary.title).sort((a, b) => b.summary.changedAt - a.summary.changedAt);
}

/** Returns why a chat is not saved, if one is not. */
export function storeError() {
  return [openChat, ...listedChats()].find((chat) => chat.storeError)?.storeError;
}

/** @param {Chat} chat */
function show(chat) {
  openChat = chat;
  remember("sessionStorage", "chat", chat.id);
  notify("");
  redraw();
  followEnd();
}

export function startChat() {
  const chat = chatWithId(newId());
  history.pushState(null, "", `#${chat.id}`);
  chat.load();
  show(chat);
}

/** @param {Chat} chat */
export async function deleteChat(chat) {
  if (chat === openChat) startChat();
  chat.writing?.controller.abort();
  await chat.delete();
  // There may be room now.
  for (const other of listedChats()) {
    if (other.storeError && !other.deleted) other.save();
  }
  redraw();
}

async function openAddressedChat() {
  if (!location.hash) history.replaceState(null, "", `#${recall("sessionStorage", "chat") || newId()}`);
  const { hash } = location;
  const chat = chatWithId(hash.slice(1));
  await chat.load();
  if (location.hash === hash) show(chat);
}

export async function loadLibrary() {
  onChangeElsewhere((change) => {
    chatWithId(change.chatId).merge(change);
    redraw();
  });
  // If the store fails, loading the open chat fails too, and reports it.
  for (const [id, summary] of await readSummaries().catch(() => [])) chatWithId(id).summary = summary;
  addEventListener("hashchange", openAddressedChat);
  await openAddressedChat();
}
