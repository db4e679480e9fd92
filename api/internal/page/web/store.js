// The chats in the browser's database. Each item is a record of its own, so tabs that add to one chat overwrite
// nothing, and each change is passed on to the other tabs.
import { ROOT_PATH } from "./browser.js";

/** @import { Item } from "./messages.js" */
/**
 * @typedef {object} Summary What the list needs of a chat, and where the user left it.
 * @property {string} title
 * @property {number} changedAt
 * @property {string} model
 * @property {string} anchor the id of a message that is shown
 * @property {string} editing the id of the prompt that is being edited, or ""
 */
/**
 * @typedef {object} Change
 * @property {string} chatId
 * @property {Summary} [summary] without one, the whole chat is deleted
 * @property {[string, Item | undefined][]} items by their ids; undefined deletes one
 */

// Servers behind one proxy share an origin, but not their chats.
const STORE_NAME = `verbatim ${ROOT_PATH}`;
const otherTabs = new BroadcastChannel(STORE_NAME);
/** @type {Promise<IDBDatabase> | undefined} */
let connection;

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const resultOf = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/** @type {(chatId: string) => IDBKeyRange} An array sorts after every string. */
const keysOfChat = (chatId) => IDBKeyRange.bound([chatId], [chatId, []]);

async function connect() {
  const opening = indexedDB.open(STORE_NAME, 1);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore("summaries");
    opening.result.createObjectStore("items");
  };
  const database = await resultOf(opening);
  database.onversionchange = () => database.close();
  return database;
}

/** @param {IDBTransactionMode} mode */
async function begin(mode) {
  try {
    connection ??= connect();
    return (await connection).transaction(["summaries", "items"], mode);
  } catch (error) {
    connection = undefined; // so that the next use tries again
    throw error;
  }
}

/** @returns {Promise<[string, Summary][]>} by the ids of their chats */
export async function readSummaries() {
  const summaries = (await begin("readonly")).objectStore("summaries");
  const [ids, values] = await Promise.all([resultOf(summaries.getAllKeys()), resultOf(summaries.getAll())]);
  return ids.map((id, i) => [String(id), values[i]]);
}

/**
 * @param {string} chatId
 * @returns {Promise<Item[]>}
 */
export async function readItems(chatId) {
  const items = (await begin("readonly")).objectStore("items");
  return resultOf(items.getAll(keysOfChat(chatId)));
}

/**
 * Writes all of a change or nothing.
 * @param {Change} change
 */
export async function writeChange(change) {
  const { chatId, summary } = change;
  const transaction = await begin("readwrite");
  const summaries = transaction.objectStore("summaries");
  const items = transaction.objectStore("items");
  for (const [id, item] of change.items) {
    if (item) items.put(item, [chatId, id]);
    else items.delete([chatId, id]);
  }
  if (summary) {
    summaries.put(summary, chatId);
  } else {
    summaries.delete(chatId);
    items.delete(keysOfChat(chatId));
  }
  transaction.commit(); // now, since the page may be closing
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  otherTabs.postMessage(change);
}

/** @param {(change: Change) => void} listener gets what other tabs have written */
export function onChangeElsewhere(listener) {
  otherTabs.addEventListener("message", ({ data }) => listener(data));
}
