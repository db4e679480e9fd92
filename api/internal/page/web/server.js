// Requests to the server that sent the page.
import { askForKey, keyHeaders } from "./key.js";

/**
 * @typedef {{index: number, id?: string, function?: {name?: string, arguments?: string}}} CallDelta
 * @typedef {{content?: string, reasoning_content?: string, reasoning?: string, tool_calls?: CallDelta[]}} Delta
 * @typedef {{prompt_tokens: number, completion_tokens: number, prompt_tokens_details?: {cached_tokens: number}}} Usage
 * @typedef {{choices: {delta: Delta, finish_reason: string | null}[], usage?: Usage | null, error?: {message: string}}} Chunk
 */

/** An error that the server reported, with the request's field at fault. */
class Refusal extends Error {
  /** @param {{message: string, param?: string | null}} error */
  constructor({ message, param }) {
    super(message);
    this.param = param;
  }
}

/**
 * Returns a successful response, asking for a key as often as the server wants one.
 * @param {string} route
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
async function request(route, body, signal) {
  // The page is the server's root, under whatever prefix a proxy gives it, with or without a final slash.
  const url = location.origin + location.pathname.replace(/\/?$/, "/") + route;
  const headers = { "Content-Type": "application/json", ...keyHeaders() };
  const response = await fetch(url, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (response.ok) return response;
  const error = await response.json().then((answer) => answer?.error, () => undefined);
  if (response.status === 401 && (await askForKey())) return request(route, body, signal);
  throw new Refusal(error?.message ? error : { message: `The server answered with status ${response.status}.` });
}

/**
 * Returns the first model that chats, or else the first.
 * @returns {Promise<{id: string, context_length: number, kind?: string}>}
 */
export async function fetchModel() {
  /** @type {{id: string, context_length: number, kind?: string}[]} */
  const models = (await (await request("v1/models")).json()).data;
  return models.find(({ kind }) => kind === "generative") ?? models[0];
}

/** Returns the server's reason why its model cannot chat, or "" if it can. Nothing is generated. */
export async function fetchChatRefusal() {
  try {
    await request("apply-template", { messages: [{ role: "user", content: "Hello" }] });
    return "";
  } catch (error) {
    return error instanceof Refusal && error.param === "model" ? error.message.replace(/^model: /, "") : "";
  }
}

/**
 * Yields the chunks of a chat completion. It throws on an error event, and on a stream that just ends.
 * @param {object} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(body, signal) {
  const response = await request("v1/chat/completions", { ...body, stream: true, stream_options: { include_usage: true } }, signal);
  for await (const line of linesOf(response)) {
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    if (data === "[DONE]") return;
    /** @type {Chunk} */
    const chunk = JSON.parse(data);
    if (chunk.error) throw new Refusal(chunk.error);
    yield chunk;
  }
  throw new Error("The connection was lost before the reply ended.");
}

/**
 * Yields whole lines until the body ends or breaks.
 * @param {Response} response
 */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const read = await reader?.read().catch(() => undefined);
    if (!read || read.done) return;
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
}
