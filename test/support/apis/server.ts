// A loopback server for each of the four built-in APIs. test/providers/official-sdks.test.ts holds them to the real formats.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { send } from "../model-server.js";
import { anthropic } from "./anthropic.js";
import type { Answer, Api, Body } from "./api.js";
import { chat } from "./chat.js";
import { google } from "./google.js";
import { responses } from "./responses.js";

export { anthropic, chat, google, responses };
export const packagedApis = [anthropic, responses, google];
export const apis = [chat, ...packagedApis];

export interface ApiRequest {
  body: Body;
  headers: IncomingHttpHeaders;
  url: string;
  /** The text of the last message. */
  last: string;
  isStreamed: boolean;
  /** How many requests came before it. */
  index: number;
}

/** Text or an answer is sent in the API's form, and undefined means that `response` was used. */
export type ApiHandler = (request: ApiRequest, response: ServerResponse) => string | Answer | undefined;

export function sendEvents(response: ServerResponse, events: (object | string)[]) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    if (typeof event === "object" && "type" in event) response.write(`event: ${event.type}\n`);
    response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  }
  response.end();
}

/** It is closed when the test ends. By default it echoes the last message. */
export async function startApi(api: Api, handler: ApiHandler = ({ last }) => last) {
  const requests: ApiRequest[] = [];
  const server = createServer(async (request, response) => {
    const chunks = await request.toArray().catch(() => undefined);
    if (!chunks) return;
    const { headers, url = "" } = request;
    if (!api.path.test(url.split("?")[0])) return send(response, 404, api.error(404, `There is no ${url}.`));
    const body = JSON.parse(Buffer.concat(chunks).toString());
    const isStreamed = body.stream === true || url.includes(":streamGenerateContent");
    const received = { body, headers, url, last: api.lastText(body), isStreamed, index: requests.length };
    requests.push(received);
    const returned = handler(received, response);
    if (returned === undefined) return;
    const answer = typeof returned === "string" ? { text: returned } : returned;
    if (isStreamed) sendEvents(response, api.events(answer, body));
    else send(response, 200, api.reply(answer, body));
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  onTestFinished(() => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections()));
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = { provider: api.provider, baseUrl: origin + api.version };
  return { origin, baseUrl: client.baseUrl, requests, client, options: { client, model: "stand-in" } };
}
