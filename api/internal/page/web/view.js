// How the open chat looks. A part that is absent is an empty text, so that the others keep their places and nodes.
import { byId } from "./browser.js";
import { openChat } from "./library.js";
import { MarkdownStream } from "./markdown.js";
import { callsToAnswer } from "./messages.js";
import { currentModel } from "./models.js";
import { systemPrompt } from "./settings.js";
import { actionButton, branch, render } from "./tree.js";

/** @import { Call, Message, Prompt, Reply } from "./messages.js" */
/** @import { Tree } from "./tree.js" */

/** @type {Record<string, string | undefined>} */
const ENDINGS = { "": "Unfinished", stopped: "Stopped", length: "Cut off at the token limit" };
const conversation = byId("conversation", HTMLElement);
/** @type {WeakMap<Reply, {content: MarkdownStream, reasoning: MarkdownStream}>} */
const parsers = new WeakMap();

/** Returns a field for each call that waits for its result. */
export function resultFields() {
  return [...conversation.querySelectorAll("textarea")];
}

export function drawConversation() {
  const system = systemPrompt();
  byId("system-shown", HTMLElement).hidden = !system;
  render(byId("system-shown", HTMLElement), [branch("b", ["System prompt: "]), system]);

  const { path } = openChat;
  render(conversation, path.flatMap((message, at) => {
    if (message.kind === "reply") return [];
    const reply = /** @type {Reply | undefined} */ (path[at + 1]);
    return exchangeTree(message, reply, at + 2 >= path.length);
  }));
  const { texts } = openChat.draft(openChat.resultsPlace);
  resultFields().forEach((field, i) => {
    const text = texts[i] ?? "";
    if (field.value !== text) field.value = text;
  });
}

/** @type {(prompt: Prompt, reply: Reply | undefined, isLast: boolean) => Tree} */
function exchangeTree(prompt, reply, isLast) {
  const { failure, writing } = openChat;
  const error = failure?.promptId === prompt.id ? failure.text : reply?.error;
  const running = reply !== undefined && reply === writing?.reply;
  return branch("article", [
    promptTree(prompt),
    branch("div", [
      reply ? replyTree(reply, running, isLast) : "",
      error ? branch("p", [error], { class: "error", role: "alert" }) : "",
      branch("div", [
        branch("span", [reply ? figuresOf(reply) : "Not answered, so not sent with your next message"], { class: "figures" }),
        reply ? versionsTree(reply, "reply") : "",
        reply?.content ? actionButton("copy-reply", "Copy", { "data-id": reply.id }) : "",
        isLast && !openChat.edited ? changeButton("regenerate", error || !reply ? "Try again" : "Regenerate", prompt.id) : "",
      ], { class: "controls" }),
    ], { class: "reply", role: "group", "aria-label": "Model", "aria-busy": String(running) }),
  ], { class: reply ? "exchange" : "exchange unanswered" });
}

/**
 * Returns a button that changes the path, which it cannot while a reply is written. Unlike a disabled one, it keeps the focus.
 * @type {(action: string, label: string, id: string | undefined, attributes?: Record<string, string>) => Tree}
 */
function changeButton(action, label, id, attributes = {}) {
  return actionButton(action, label, { ...attributes, "data-id": id ?? "", "aria-disabled": String(!id || Boolean(openChat.writing)) });
}

/** @type {(message: Message, noun: string) => Tree} */
function versionsTree(message, noun) {
  const versions = openChat.childrenOf(message.parent);
  const at = versions.indexOf(message);
  if (versions.length < 2) return "";
  return branch("span", [
    changeButton("show-version", "‹", versions[at - 1]?.id, { "aria-label": `Previous version of the ${noun}` }),
    `${at + 1}/${versions.length}`,
    changeButton("show-version", "›", versions[at + 1]?.id, { "aria-label": `Next version of the ${noun}` }),
  ], { class: "versions" });
}

/** @type {(prompt: Prompt) => Tree} */
function promptTree(prompt) {
  const calls = callsToAnswer(openChat.message(prompt.parent));
  const bubble = (/** @type {Tree[]} */ children) => branch("div", children, { class: "question", dir: "auto" });
  const results = calls.map(({ name }, i) => bubble([branch("small", [`Result of ${name}`]), prompt.texts[i] ?? ""]));
  const pictures = openChat.picturesOf(prompt).map(({ name, url }) => branch("img", [], { src: url, alt: name }));
  return branch("div", [
    branch("div", pictures, { class: "pictures" }),
    ...(calls.length > 0 ? results : [prompt.texts[0] && bubble([prompt.texts[0]])]),
    branch("div", [versionsTree(prompt, "message"), changeButton("edit", "Edit", prompt.id)], { class: "controls" }),
  ], { class: "prompt", role: "group", "aria-label": "You" });
}

/** @type {(reply: Reply, running: boolean, isLast: boolean) => Tree} */
function replyTree(reply, running, isLast) {
  const { reasoning, content, calls } = reply;
  const parser = parsers.get(reply) ?? { content: new MarkdownStream(), reasoning: new MarkdownStream() };
  parsers.set(reply, parser);
  const thinking = running && !content && calls.length === 0;
  const cut = !running && callsToAnswer(reply).length === 0;
  const takesResults = isLast && openChat.openCalls.length > 0;
  return branch("div", [
    reasoning && branch("details", [
      branch("summary", [thinking ? "Thinking…" : "Reasoning"]),
      branch("div", parser.reasoning.parse(reasoning), { class: "markdown" }),
    ], { class: "reasoning" }),
    branch("div", parser.content.parse(content), { class: "markdown answer" }),
    branch("div", calls.map((call) => callCard(call, cut, takesResults))),
    takesResults ? actionButton("send-results", "Send results", { class: "primary" }) : "",
  ]);
}

/** @type {(call: Call, cut: boolean, takesResult: boolean) => Tree} */
function callCard(call, cut, takesResult) {
  const title = branch("span", ["Tool call ", branch("b", [call.name]), cut ? " · unfinished, so not sent" : ""]);
  return branch("div", [
    branch("div", [title], { class: "card-title" }),
    branch("pre", [call.arguments]),
    takesResult ? branch("label", [`Result of ${call.name}`, branch("textarea", [], { rows: "2" })]) : "",
  ], { class: "card call" });
}

/** @type {(reply: Reply) => string} */
function figuresOf({ model, finish, usage, tokensPerSecond }) {
  const count = (/** @type {number} */ n) => n.toLocaleString("en");
  return [
    ENDINGS[finish],
    model !== currentModel()?.id && model,
    usage && `${count(usage.completion_tokens)} ${usage.completion_tokens === 1 ? "token" : "tokens"}`,
    tokensPerSecond && `${tokensPerSecond.toFixed(1)} tokens/s`,
    usage && `${count(usage.prompt_tokens_details?.cached_tokens ?? 0)} of ${count(usage.prompt_tokens)} prompt tokens cached`,
  ].filter(Boolean).join(" · ");
}

conversation.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) openChat.type(openChat.resultsPlace, resultFields().indexOf(target), target.value);
});
