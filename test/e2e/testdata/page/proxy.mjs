// A reverse proxy that serves the server under /llm and /other, and slows its streams to a real model's pace.
import { EventEmitter, once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const MILLISECONDS_PER_EVENT = 20;

/**
 * Returns the proxy's origin, and events that has "abandoned" whenever the browser hangs up on a stream.
 * @param {string} url the server's
 */
export async function startProxy(url) {
  const events = new EventEmitter();
  const proxy = http.createServer((request, response) => {
    const { method, headers } = request;
    const path = /^\/(?:llm|other)\/?(.*)/.exec(request.url ?? "")?.[1];
    if (path === undefined) return void response.writeHead(404).end();
    request.pipe(http.request(`${url}/${path}`, { method, headers }, async (reply) => {
      response.writeHead(Number(reply.statusCode), reply.headers);
      if (!reply.headers["content-type"]?.startsWith("text/event-stream")) reply.pipe(response);
      else if (!(await trickle(reply, response))) events.emit("abandoned");
    }));
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());
  return { origin: `http://127.0.0.1:${port}`, events };
}

/**
 * Takes a stream as fast as it comes and passes it on slowly. Tells whether the browser stayed to the end.
 * @param {http.IncomingMessage} reply
 * @param {http.ServerResponse} response
 */
async function trickle(reply, response) {
  /** @type {string[]} */
  const waiting = [];
  reply.setEncoding("utf8").on("data", (/** @type {string} */ text) => waiting.push(...text.split(/(?<=\n\n)/)));
  while (!response.destroyed && (waiting.length > 0 || !reply.readableEnded)) {
    response.write(waiting.shift() ?? "");
    await sleep(MILLISECONDS_PER_EVENT);
  }
  const stayed = !response.destroyed;
  reply.destroy();
  response.end();
  return stayed;
}
