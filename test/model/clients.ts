import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import OpenAI from "openai";
import type { CallOptions } from "rollpool";
import { loadEnvironment } from "rollpool";
import { fromAiSdk } from "rollpool/ai-sdk";
import { onTestFinished } from "vitest";
import { SCRIPTED } from "../conformance/suite.js";
import type { Handler } from "../support/model-server.js";
import { send, startModel } from "../support/model-server.js";

export const KEY = "sk-test-0123456789";

/** The two ways to reach a server, which must come to the same results. */
export const clients = [
  { name: "by settings", connect: (baseUrl: string) => ({ baseUrl, apiKey: KEY }) },
  { name: "through the OpenAI SDK", connect: (baseURL: string) => new OpenAI({ baseURL, apiKey: KEY }) },
];

export const allClients = [
  ...clients,
  {
    name: "through fromAiSdk",
    connect: (baseURL: string) => fromAiSdk(createOpenAICompatible({ name: "local", baseURL, apiKey: KEY })("m")),
  },
];

/** The scripted fixture in this process, and a server that answers with `handler`. */
export async function serve(connect: (url: string) => CallOptions["client"], handler: Handler, args: object = {}) {
  const [env, model] = [await loadEnvironment(SCRIPTED, args), await startModel(handler)];
  onTestFinished(() => env.close());
  const options = { client: connect(model.baseUrl), model: "m" };
  const run = (more: CallOptions = {}) =>
    env.runRollout({ question: "q", score: 1, turns: 2 }, { ...options, ...more });
  return { env, model, options, run };
}

export const failing =
  (status: number, body: unknown, headers: object = { "retry-after-ms": "1" }): Handler =>
  (_, response) =>
    send(response, status, body, headers);

/** Each request gets the next handler, and the last one answers the rest. */
export function inTurn(...handlers: Handler[]): Handler {
  let at = 0;
  return (request, response) => handlers[Math.min(at++, handlers.length - 1)](request, response);
}

export const streaming =
  (chunks: object[], end = "data: [DONE]\n\n"): Handler =>
  (_, response) => {
    const events = chunks.map((chunk) => `: keep-alive\n\ndata: ${JSON.stringify(chunk)}\n\n`);
    send(response, 200, events.join("") + end, { "content-type": "text/event-stream" });
  };

export const delta = (fields: object, choice: object = {}) => ({ choices: [{ index: 0, delta: fields, ...choice }] });
