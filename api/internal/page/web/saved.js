// A chat's items in memory, kept in step with the store. Memory comes first, so a failing store stops nothing.
import { redraw } from "./redraw.js";
import { readItems, writeChange } from "./store.js";

/** @import { Item } from "./messages.js" */
/** @import { Change, Summary } from "./store.js" */

export class SavedChat {
  /** @type {Summary} */
  summary = { title: "", changedAt: 0, model: "", anchor: "", editing: "" };
  /** A deleted chat has left the store but not the memory. Saving it brings it back. */
  deleted = false;
  /** @type {unknown} Why the store last failed, until it succeeds. */
  storeError;
  /** @type {Map<string, Item>} */
  #items = new Map();
  /** @type {Map<string, symbol>} A token for each item's last change, until the store has confirmed that change. */
  #unsaved = new Map();
  /** @type {Promise<void> | undefined} */
  #loading;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  load() {
    this.#loading ??= readItems(this.id).then((stored) => {
      this.#items = new Map([...stored.map((item) => /** @type {const} */ ([item.id, item])), ...this.#items]);
    }, (error) => {
      this.storeError = error;
    });
    return this.#loading;
  }

  items() {
    return [...this.#items.values()];
  }

  /** @param {string} id */
  get(id) {
    return this.#items.get(id);
  }

  /**
   * @param {string} id
   * @param {Item | undefined} item undefined removes it
   */
  set(id, item) {
    this.#hold(id, item);
    this.#unsaved.set(id, Symbol());
    this.summary.changedAt = Date.now();
  }

  /** Writes all that the store has not confirmed, so that it never holds a message without the ones before it. */
  async save() {
    if (this.deleted) {
      for (const id of this.#items.keys()) this.#unsaved.set(id, Symbol());
      this.deleted = false;
    }
    const written = [...this.#unsaved];
    if (!(await this.#write(this.summary, written.map(([id]) => [id, this.get(id)])))) return;
    for (const [id, token] of written) {
      if (this.#unsaved.get(id) === token) this.#unsaved.delete(id);
    }
  }

  async delete() {
    await this.load();
    this.deleted = true;
    await this.#write(undefined, []);
  }

  /**
   * Takes what another tab has saved. A chat that this tab has opened stays at the version that it shows.
   * @param {Change} change
   */
  merge({ summary, items }) {
    this.deleted = !summary;
    if (!this.#loading) {
      this.summary = summary ?? { ...this.summary, title: "" }; // nothing is here to bring back
      return;
    }
    if (summary) this.summary = { ...this.summary, title: summary.title, changedAt: summary.changedAt };
    for (const [id, item] of items) {
      if (!this.#unsaved.has(id)) this.#hold(id, item);
    }
  }

  /** @type {(id: string, item: Item | undefined) => void} */
  #hold(id, item) {
    if (item) this.#items.set(id, item);
    else this.#items.delete(id);
  }

  /** @type {(summary: Summary | undefined, items: Change["items"]) => Promise<boolean>} */
  async #write(summary, items) {
    const formerError = this.storeError;
    try {
      await writeChange({ chatId: this.id, summary, items });
      this.storeError = undefined;
    } catch (error) {
      this.storeError = error ?? new Error("The write was aborted.");
    }
    if (this.storeError !== formerError) redraw();
    return !this.storeError;
  }
}
