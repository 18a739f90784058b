import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { type Limit, limiterFor } from "./limits.js";
import type { Server } from "./server.js";
import { promptTokensOf, REPLY_TOKENS, replyTo } from "./uneven-rows.js";

interface Traffic {
  requests: number;
  refused: number;
  /** From the first request to the latest reply. */
  activeMs: number;
}

export interface LimitedServer extends Omit<Server, "received"> {
  traffic: Readonly<Traffic>;
  /** Resolves when the first request arrives. */
  firstRequest: Promise<unknown>;
}

/** Starts a model with a limit, which answers `unevenRow`s. It has so little to do that it needs no process of its own. */
export async function startLimitedServer(limit: Limit, delayScale: number): Promise<LimitedServer> {
  const admit = limiterFor(limit);
  const traffic: Traffic = { requests: 0, refused: 0, activeMs: 0 };
  let firstAtMs: number | undefined;
  let inFlight = 0;

  function answer(body: string, response: ServerResponse): void {
    const { messages }: { messages: { content: string }[] } = JSON.parse(body);
    const question = messages.at(-1)?.content ?? "";
    const prompt_tokens = promptTokensOf(question);
    const usage = { prompt_tokens, completion_tokens: REPLY_TOKENS, total_tokens: prompt_tokens + REPLY_TOKENS };
    const atMs = performance.now();
    firstAtMs ??= atMs;
    const startedAtMs = firstAtMs;
    traffic.requests++;

    const refusal = admit({ atMs, tokens: usage.total_tokens, inFlight });
    if (refusal) {
      traffic.refused++;
      sendJson(response, 429, { error: { message: refusal.message, code: "rate_limit_exceeded" } }, refusal.headers);
      return;
    }
    const { content, delayMs } = replyTo(question);
    const choice = { index: 0, message: { role: "assistant", content }, finish_reason: "stop" };
    inFlight++;
    setTimeout(() => {
      inFlight--;
      traffic.activeMs = performance.now() - startedAtMs;
      sendJson(response, 200, { object: "chat.completion", choices: [choice], usage });
    }, delayMs * delayScale);
  }

  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    text(request).then(
      (body) => answer(body, response),
      () => response.destroy(),
    );
  });
  await once(server.listen({ host: "127.0.0.1", port: 0 }), "listening");
  const address = server.address();
  if (typeof address !== "object" || !address) throw new Error("The model server did not start.");
  return {
    baseUrl: `http://127.0.0.1:${address.port}/v1`,
    traffic,
    firstRequest: once(server, "request"),
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

function sendJson(response: ServerResponse, status: number, body: object, headers: object = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}
