// What a chat consists of, and the messages that the server gets for it.

/** @import { Usage } from "./server.js" */
/**
 * @typedef {{texts: string[], pictures: string[]}} Input
 * What the user gives: one text and the ids of pictures, or a result for each call of the reply before.
 * @typedef {Input & {kind: "prompt", id: string, parent: string}} Prompt Input that was sent. It never changes.
 * @typedef {Input & {kind: "draft", id: string}} Draft
 * @typedef {{kind: "picture", id: string, name: string, url: string}} Picture
 * @typedef {{id: string, name: string, arguments: string}} Call
 * @typedef {Prompt | Reply} Message
 * @typedef {Message | Draft | Picture} Item
 */
/**
 * @typedef {object} Reply Only the tab that receives it changes it.
 * @property {"reply"} kind
 * @property {string} id
 * @property {string} parent
 * @property {string} model
 * @property {string} content
 * @property {string} reasoning
 * @property {Call[]} calls
 * @property {string} finish the server's reason, or "stopped", or "" while there is none
 * @property {string} error
 * @property {Usage} [usage]
 * @property {number} [tokensPerSecond] after the first token, as the browser saw it
 */

/**
 * Returns the calls that the next prompt must answer. Those of a reply that broke off may be cut, and are not sent.
 * @param {Message | undefined} message
 */
export function callsToAnswer(message) {
  return message?.kind === "reply" && message.finish === "tool_calls" ? message.calls : [];
}

/**
 * Returns the messages of a request, one for one.
 * @param {string} system
 * @param {Message[]} path
 * @param {(input: Input) => Picture[]} picturesOf
 */
export function requestMessages(system, path, picturesOf) {
  /** @type {(message: Message, at: number) => object | object[]} */
  const translate = (message, at) => {
    if (message.kind === "reply") return assistantMessage(message);
    const calls = callsToAnswer(path[at - 1]);
    if (calls.length === 0) return userMessage(message.texts[0], picturesOf(message));
    return calls.map(({ id }, i) => ({ role: "tool", tool_call_id: id, content: message.texts[i] ?? "" }));
  };
  return [...(system ? [{ role: "system", content: system }] : []), ...path.flatMap(translate)];
}

/** @type {(text: string, pictures: Picture[]) => object} */
function userMessage(text, pictures) {
  if (pictures.length === 0) return { role: "user", content: text };
  const parts = pictures.map(({ url }) => ({ type: "image_url", image_url: { url } }));
  return { role: "user", content: text ? [...parts, { type: "text", text }] : parts };
}

/** @type {(reply: Reply) => object} */
function assistantMessage(reply) {
  const calls = callsToAnswer(reply).map(({ id, ...call }) => ({ id, type: "function", function: call }));
  return {
    role: "assistant",
    content: reply.content,
    reasoning_content: reply.reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
}
