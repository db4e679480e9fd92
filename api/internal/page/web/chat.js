// A chat is a tree of messages in which prompts and replies alternate. Editing and regenerating add versions beside
// the old ones, so nothing is overwritten. One path through the tree is both what is shown and what is sent.
import { newId } from "./browser.js";
import { callsToAnswer } from "./messages.js";
import { redraw } from "./redraw.js";
import { SavedChat } from "./saved.js";

/** @import { Input, Message, Picture, Prompt, Reply } from "./messages.js" */

const NEXT_MESSAGE = "next";
const MAX_TITLE_LENGTH = 80;

/** @type {(place: string) => string} */
const draftId = (place) => `draft ${place}`;

export class Chat extends SavedChat {
  /** @type {{reply: Reply, controller: AbortController} | undefined} A reply joins the tree only once it says something. */
  writing;
  /** @type {{promptId: string, text: string} | undefined} Why the last request brought no reply. */
  failure;

  /** @returns {Message[]} */
  get path() {
    if (this.writing) return this.#lineOf(this.writing.reply);
    if (this.edited) return this.#lineOf(this.edited).slice(0, -1);
    const path = this.#lineOf(this.message(this.summary.anchor));
    for (;;) {
      const newest = this.childrenOf(path.at(-1)?.id ?? "").at(-1);
      if (!newest) return path;
      path.push(newest);
    }
  }

  /** The path without a last prompt that got no reply. The next prompt takes the place of that one. */
  get answeredPath() {
    const { path } = this;
    return path.at(-1)?.kind === "prompt" ? path.slice(0, -1) : path;
  }

  get edited() {
    return this.message(this.summary.editing);
  }

  /** The calls whose results the next prompt must give. */
  get openCalls() {
    return this.writing ? [] : callsToAnswer(this.answeredPath.at(-1));
  }

  /** A place names a draft: by the prompt that it edits, by the reply whose calls it answers, or as the next message. */
  get messagePlace() {
    return this.edited && this.openCalls.length === 0 ? this.edited.id : NEXT_MESSAGE;
  }

  get resultsPlace() {
    return (this.edited ?? this.path.at(-1))?.id ?? "";
  }

  /** @param {string} id */
  message(id) {
    const item = this.get(id);
    return item && "parent" in item ? item : undefined;
  }

  /**
   * Returns the versions of what follows a message, oldest first.
   * @param {string} id "" for the start
   */
  childrenOf(id) {
    const children = this.items().filter((item) => "parent" in item).filter(({ parent }) => parent === id);
    return children.sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  /** @type {(input: Input) => Picture[]} */
  picturesOf({ pictures }) {
    return pictures.map((id) => this.get(id)).filter((item) => item?.kind === "picture");
  }

  /**
   * An edit begins as the prompt that it edits.
   * @type {(place: string) => Input}
   */
  draft(place) {
    const item = this.get(draftId(place)) ?? this.get(place);
    return item && "texts" in item ? { texts: item.texts, pictures: item.pictures } : { texts: [""], pictures: [] };
  }

  /** @type {(place: string, index: number, text: string) => void} */
  type(place, index, text) {
    const texts = [...this.draft(place).texts];
    texts[index] = text;
    this.#changeDraft(place, { texts });
    this.commit();
  }

  /** @type {(place: string, picture: Picture) => void} */
  attach(place, picture) {
    this.set(picture.id, picture);
    this.#changeDraft(place, { pictures: [...this.draft(place).pictures, picture.id] });
    this.commit();
  }

  /** @type {(place: string, pictureId: string) => void} */
  detach(place, pictureId) {
    this.#changeDraft(place, { pictures: this.draft(place).pictures.filter((id) => id !== pictureId) });
    const inUse = this.items().some((item) => "pictures" in item && item.pictures.includes(pictureId));
    if (!inUse) this.set(pictureId, undefined);
    this.commit();
  }

  /**
   * Turns a draft into the next prompt.
   * @param {string} place
   */
  submit(place) {
    /** @type {Prompt} */
    const prompt = { kind: "prompt", id: newId(), parent: this.answeredPath.at(-1)?.id ?? "", ...this.draft(place) };
    this.set(draftId(place), undefined);
    this.add(prompt);
    return prompt;
  }

  /**
   * Puts a message in the tree, or notes that it has grown, and shows it.
   * @param {Message} message
   */
  add(message) {
    this.set(message.id, message);
    this.showVersion(message.id);
  }

  /** @param {string} id */
  showVersion(id) {
    this.summary.anchor = id;
    this.edit("");
  }

  /** @param {string} promptId "" ends the edit, whose draft stays for the next time */
  edit(promptId) {
    this.summary.editing = promptId;
    this.commit();
  }

  /** Saves and shows what has changed. */
  commit() {
    const first = this.childrenOf("").at(-1);
    const { texts, pictures } = first?.kind === "prompt" ? first : this.draft(NEXT_MESSAGE);
    this.summary.title = texts[0].trim().slice(0, MAX_TITLE_LENGTH) || (pictures.length > 0 ? "Picture" : "");
    this.save();
    redraw();
  }

  /** @type {(place: string, change: Partial<Input>) => void} */
  #changeDraft(place, change) {
    const id = draftId(place);
    this.set(id, { kind: "draft", id, ...this.draft(place), ...change });
  }

  /**
   * Returns the messages from the first to this one.
   * @param {Message | undefined} last
   */
  #lineOf(last) {
    const line = [];
    for (let message = last; message; message = this.message(message.parent)) line.push(message);
    return line.reverse();
  }
}
