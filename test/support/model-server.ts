import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export interface Received {
  body: { model: string; messages: { role: string; content: string }[] } & Record<string, unknown>;
  headers: IncomingHttpHeaders;
  url: string;
  /** The content of the last message. */
  last: string;
  /** Whether the client hung up before it was answered. */
  dropped: boolean;
}

/** Text becomes a reply, an object is sent as the JSON body, and undefined means that `response` was used. */
export type Handler = (request: Received, response: ServerResponse) => unknown;

export function completion(message: string | object, choice: object = {}, rest: object = {}) {
  const fields = typeof message === "string" ? { content: message } : message;
  return {
    id: "chatcmpl-1",
    object: "chat.completion",
    choices: [{ index: 0, message: { role: "assistant", ...fields }, finish_reason: "stop", ...choice }],
    usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 },
    ...rest,
  };
}

export function toolCall(name: string, args: unknown = {}, id = "call_1") {
  const call = { id, type: "function", function: { name, arguments: JSON.stringify(args) } };
  return completion({ content: null, tool_calls: [call] }, { finish_reason: "tool_calls" });
}

export function send(response: ServerResponse, status: number, body: unknown, headers: object = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

/** A real OpenAI-compatible server on loopback, closed when the test ends. By default it echoes the last message. */
export async function startModel(handler: Handler = ({ last }) => last) {
  const requests: Received[] = [];
  const load = { now: 0, peak: 0 };
  const server = createServer(async (request, response) => {
    const chunks = await request.toArray().catch(() => undefined);
    if (!chunks) return;
    const body = JSON.parse(Buffer.concat(chunks).toString());
    const last = body.messages.at(-1)?.content;
    const received = { body, headers: request.headers, url: request.url ?? "", last, dropped: false };
    requests.push(received);
    load.peak = Math.max(load.peak, ++load.now);
    response.on("close", () => {
      load.now--;
      received.dropped = !response.writableEnded;
    });
    const reply = await handler(received, response);
    if (reply !== undefined) send(response, 200, typeof reply === "string" ? completion(reply) : reply);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  const close = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections());
  onTestFinished(close);
  const { port } = server.address() as AddressInfo;
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  /** Listens at the same address again, after `close`. */
  const restart = () => once(server.listen({ host: "127.0.0.1", port, backlog: 4096 }), "listening");
  return { baseUrl, requests, load, close, restart, options: { client: { baseUrl }, model: "stand-in" } };
}
