// Gets the model's reply to a prompt.
import { newId } from "./browser.js";
import { requestMessages } from "./messages.js";
import { redraw, redrawSoon } from "./redraw.js";
import { streamChat } from "./server.js";
import { requestOptions, systemPrompt } from "./settings.js";

/** @import { Chat } from "./chat.js" */
/** @import { Reply } from "./messages.js" */
/** @import { Delta } from "./server.js" */

const MILLISECONDS_BETWEEN_SAVES = 1000;
/** A reply that comes in a shorter burst has no rate. */
const LEAST_TIMED_SECONDS = 0.1;

/** @type {(reply: Reply) => boolean} */
const saysSomething = ({ content, reasoning, calls }) => content !== "" || reasoning !== "" || calls.length > 0;

/**
 * Adds a reply to a chat. If none comes, the chat stays as it was, and holds the reason.
 * @type {(chat: Chat, promptId: string, model: string) => Promise<Reply>}
 */
export async function fetchReply(chat, promptId, model) {
  /** @type {Reply} */
  const reply = { kind: "reply", id: newId(), parent: promptId, model, content: "", reasoning: "", calls: [], finish: "", error: "" };
  const controller = new AbortController();
  const keep = () => {
    if (saysSomething(reply) && !(chat.deleted && controller.signal.aborted)) chat.add(reply);
  };
  chat.writing = { reply, controller };
  chat.failure = undefined;
  chat.summary.model = model;
  redraw();
  addEventListener("beforeunload", keep);
  document.addEventListener("visibilitychange", keep);
  try {
    const messages = requestMessages(systemPrompt(), chat.path.slice(0, -1), (input) => chat.picturesOf(input));
    await receive(reply, streamChat({ model, messages, ...requestOptions() }, controller.signal), keep);
  } catch (error) {
    if (controller.signal.aborted) reply.finish ||= "stopped";
    else reply.error = /** @type {Error} */ (error).message;
  }
  removeEventListener("beforeunload", keep);
  document.removeEventListener("visibilitychange", keep);
  chat.writing = undefined;
  if (!saysSomething(reply) && !controller.signal.aborted) chat.failure = { promptId, text: reply.error || "The model’s reply was empty." };
  keep();
  redraw();
  return reply;
}

/** @type {(reply: Reply, chunks: ReturnType<typeof streamChat>, keep: () => void) => Promise<void>} */
async function receive(reply, chunks, keep) {
  let firstAt = 0;
  let lastAt = 0;
  let keptAt = -Infinity;
  for await (const { choices: [choice], usage } of chunks) {
    reply.usage = usage ?? reply.usage;
    if (!choice) continue;
    reply.finish = choice.finish_reason ?? reply.finish;
    append(reply, choice.delta);
    if (!saysSomething(reply)) continue; // a keep-alive
    lastAt = performance.now();
    firstAt ||= lastAt;
    redrawSoon();
    if (lastAt - keptAt < MILLISECONDS_BETWEEN_SAVES) continue;
    keptAt = lastAt;
    keep();
  }
  const seconds = (lastAt - firstAt) / 1000;
  if (reply.usage && seconds >= LEAST_TIMED_SECONDS) reply.tokensPerSecond = (reply.usage.completion_tokens - 1) / seconds;
}

/** @type {(reply: Reply, delta: Delta) => void} */
function append(reply, { content, reasoning_content, reasoning = reasoning_content, tool_calls }) {
  reply.content += content ?? "";
  reply.reasoning += reasoning ?? "";
  for (const { index, id = "", function: part } of tool_calls ?? []) {
    reply.calls[index] ??= { id, name: part?.name ?? "", arguments: "" };
    reply.calls[index].arguments += part?.arguments ?? "";
  }
}
