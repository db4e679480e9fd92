// Requests to the server that sent the page.
import { ROOT_PATH } from "./browser.js";
import { askForKey, keyHeaders } from "./key.js";

/**
 * @typedef {{index: number, id?: string, function?: {name?: string, arguments?: string}}} CallDelta
 * @typedef {{content?: string, reasoning_content?: string, reasoning?: string, tool_calls?: CallDelta[]}} Delta
 * @typedef {{prompt_tokens: number, completion_tokens: number, prompt_tokens_details?: {cached_tokens: number}}} Usage
 * @typedef {{choices: {delta: Delta, finish_reason: string | null}[], usage?: Usage | null, error?: {message: string}}} Chunk
 * @typedef {{id: string, context_length: number, kind?: string, architecture?: {input_modalities?: string[]}}} Model
 */

export const MAX_REQUEST_MIB = 32;

/**
 * Returns a successful response, asking for a key as often as the server wants one.
 * @param {string} route
 * @param {{body?: object, signal?: AbortSignal, mayAskForKey?: boolean}} options
 * @returns {Promise<Response>}
 */
async function request(route, options) {
  const { body, signal, mayAskForKey = true } = options;
  const url = location.origin + ROOT_PATH + route;
  const headers = { "Content-Type": "application/json", ...keyHeaders() };
  const response = await fetch(url, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (response.ok) return response;
  const error = await response.json().then((answer) => answer?.error, () => undefined);
  if (response.status === 401 && mayAskForKey && (await askForKey())) return request(route, options);
  throw new Error(error?.message || `The server answered with status ${response.status}.`);
}

/**
 * @param {boolean} mayAskForKey
 * @returns {Promise<Model[]>}
 */
export async function fetchModels(mayAskForKey) {
  const response = await request("v1/models", { mayAskForKey });
  return (await response.json()).data;
}

/**
 * Yields the chunks of a chat completion. It throws on an error event, and on a stream that just ends.
 * @param {object} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(body, signal) {
  const response = await request("v1/chat/completions", { body: { ...body, stream: true, stream_options: { include_usage: true } }, signal });
  for await (const line of linesOf(response)) {
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    if (data === "[DONE]") return;
    /** @type {Chunk} */
    const chunk = JSON.parse(data);
    if (chunk.error) throw new Error(chunk.error.message);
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
