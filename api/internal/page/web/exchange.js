// The state of a conversation, and the messages that it makes.

/** @import { Chunk, Delta, Usage } from "./server.js" */
/** @typedef {{id: string, name: string, arguments: string}} Call */
/** @typedef {{role: string, content: string, [field: string]: unknown}} Message */

/** One request, and the reply to it so far. */
export class Exchange {
  content = "";
  reasoning = "";
  /** @type {Call[]} */
  calls = [];
  /** @type {string[] | undefined} What the user gave as the calls' results, once they are sent. */
  results;
  /** @type {Usage | undefined} */
  usage;
  /** The server's finish reason, or "stopped". */
  finish = "";
  error = "";
  running = true;
  #firstAt = 0;
  #lastAt = 0;

  /** @param {string} question is empty where the reply follows the results of calls */
  constructor(question) {
    this.question = question;
  }

  /** @param {Chunk} chunk */
  take({ choices: [choice], usage }) {
    this.usage = usage ?? this.usage;
    if (!choice) return;
    this.finish = choice.finish_reason ?? "";
    this.#lastAt = performance.now();
    if (this.#append(choice.delta)) this.#firstAt ||= this.#lastAt;
  }

  /**
   * Tells whether the delta held anything, as a keep-alive does not.
   * @param {Delta} delta
   */
  #append({ content, reasoning_content, reasoning = reasoning_content, tool_calls }) {
    this.content += content ?? "";
    this.reasoning += reasoning ?? "";
    for (const { index, id = "", function: part } of tool_calls ?? []) {
      this.calls[index] ??= { id, name: part?.name ?? "", arguments: "" };
      this.calls[index].arguments += part?.arguments ?? "";
    }
    return Boolean(content || reasoning || tool_calls);
  }

  /** The rate after the first token, as the browser saw it; 0 where the reply came in one burst. */
  get tokensPerSecond() {
    const seconds = this.#firstAt && (this.#lastAt - this.#firstAt) / 1000;
    return this.usage && seconds >= 0.1 ? (this.usage.completion_tokens - 1) / seconds : 0;
  }

  /**
   * The reply as history. Calls without results are left out, since templates reject them.
   * @returns {Message[]}
   */
  replyMessages() {
    const { content, results } = this;
    const message = { role: "assistant", content, reasoning_content: this.reasoning || undefined };
    if (!results) return content ? [message] : [];
    return [
      { ...message, tool_calls: this.calls.map(({ id, ...call }) => ({ id, type: "function", function: call })) },
      ...this.calls.map(({ id }, i) => ({ role: "tool", tool_call_id: id, content: results[i] })),
    ];
  }
}

/**
 * Questions that got no reply are joined to the next, since many templates want the roles to alternate.
 * @param {string} system
 * @param {Exchange[]} exchanges
 */
export function messagesOf(system, exchanges) {
  /** @type {Message[]} */
  const messages = system ? [{ role: "system", content: system }] : [];
  for (const exchange of exchanges) {
    const last = messages.at(-1);
    if (exchange.question && last?.role === "user") last.content += `\n\n${exchange.question}`;
    else if (exchange.question) messages.push({ role: "user", content: exchange.question });
    messages.push(...exchange.replyMessages());
  }
  return messages;
}
