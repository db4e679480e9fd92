// How an exchange looks.
import { MarkdownStream } from "./markdown.js";
import { branch, patch } from "./tree.js";

/** @import { Call, Exchange } from "./exchange.js" */
/** @import { Tree } from "./tree.js" */

/** @type {Record<string, string | undefined>} */
const ENDINGS = { stopped: "Stopped", length: "Cut off: the context is full" };

export class ExchangeView {
  element = document.createElement("article");
  #content = new MarkdownStream();
  #reasoning = new MarkdownStream();
  /** @type {Tree[]} */
  #shown = [];

  /** @param {Exchange} exchange */
  constructor(exchange) {
    this.exchange = exchange;
    this.element.className = "exchange";
  }

  /** A part that is absent is an empty text, so that the others keep their places and their nodes. */
  draw() {
    const { exchange } = this, { question, reasoning, content, calls, error, running } = exchange;
    const thinking = running && !content && calls.length === 0;
    const reply = [
      reasoning && branch("details", [
        branch("summary", [thinking ? "Thinking…" : "Reasoning"]),
        branch("div", this.#reasoning.parse(reasoning), { class: "markdown" }),
      ], { class: "reasoning" }),
      branch("div", this.#content.parse(content), { class: "markdown answer" }),
      branch("div", calls.map((call) => callCard(call, exchange))),
      exchange.finish === "tool_calls" && !exchange.results ? actionButton("send-results", "Send results", "primary if-last") : "",
      error && branch("p", [error], { class: "error", role: "alert" }),
      replyEnd(exchange),
    ];
    const trees = [
      question && branch("div", [question], { class: "question", dir: "auto", role: "group", "aria-label": "You" }),
      branch("div", reply, { class: "reply", role: "group", "aria-label": "Model", "aria-busy": String(running) }),
    ];
    patch(this.element, this.#shown, trees);
    this.#shown = trees;
  }

  /** Returns what the user has typed for each call. */
  typedResults() {
    return [...this.element.querySelectorAll("textarea")].map(({ value }) => value);
  }
}

/** @type {(action: string, label: string, classes?: string) => Tree} */
const actionButton = (action, label, classes = "") => branch("button", [label], { type: "button", class: classes, "data-action": action });

/** @type {(call: Call, exchange: Exchange) => Tree} */
function callCard(call, { finish, results }) {
  const result = branch("textarea", [], results ? { rows: "2", readonly: "" } : { rows: "2" });
  return branch("div", [
    branch("div", [branch("span", ["Tool call ", branch("b", [call.name])])], { class: "card-title" }),
    branch("pre", [call.arguments]),
    finish === "tool_calls" ? branch("label", [`Result of ${call.name}`, result], results ? {} : { class: "if-last" }) : "",
  ], { class: "card call" });
}

/** @type {(exchange: Exchange) => Tree} */
function replyEnd(exchange) {
  return branch("div", [
    branch("span", [figuresOf(exchange)], { class: "figures" }),
    exchange.content && actionButton("copy-reply", "Copy"),
    exchange.question && actionButton("edit", "Edit message", "if-last"),
    actionButton("regenerate", exchange.error ? "Try again" : "Regenerate", "if-last"),
  ], { class: "reply-end" });
}

/** @type {(exchange: Exchange) => string} */
function figuresOf({ finish, usage, tokensPerSecond }) {
  const count = (/** @type {number} */ n) => n.toLocaleString("en");
  return [
    ENDINGS[finish],
    usage && `${count(usage.completion_tokens)} ${usage.completion_tokens === 1 ? "token" : "tokens"}`,
    tokensPerSecond && `${tokensPerSecond.toFixed(1)} tokens/s`,
    usage && `${count(usage.prompt_tokens_details?.cached_tokens ?? 0)} of ${count(usage.prompt_tokens)} prompt tokens cached`,
  ].filter(Boolean).join(" · ");
}
