// These replies have the shapes that llama-server b9222 sends, which lack some of OpenAI's fields.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { SCRIPTED } from "../conformance/suite.js";
import { send } from "../support/model-server.js";

const CALL = { type: "function_call", status: "completed", call_id: "fc_1", name: "add", arguments: '{"a":1,"b":2}' };
const CONTENT = [{ type: "output_text", annotations: [], text: "3" }];
const MESSAGE = { type: "message", status: "completed", id: "msg_1", role: "assistant", content: CONTENT };

function responseOf(item: object) {
  const usage = { input_tokens: 5, output_tokens: 2, total_tokens: 7 };
  return { id: "resp_1", created_at: 1, model: "m", status: "completed", output: [item], usage };
}

function eventsOf(item: typeof CALL | typeof MESSAGE) {
  const isCall = "call_id" in item;
  const events = [
    { type: "response.created", response: { id: "resp_1", status: "in_progress" } },
    { type: "response.output_item.added", item: { ...item, ...(isCall ? { arguments: "" } : { content: [] }) } },
    isCall
      ? { type: "response.function_call_arguments.delta", item_id: item.call_id, delta: item.arguments }
      : { type: "response.output_text.delta", item_id: item.id, delta: "3" },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: responseOf(item) },
  ];
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
}

test.each([false, true])("tools work through llama.cpp's Responses API (stream: %s)", async (stream) => {
  const server = createServer(async (request, response) => {
    const { input }: { input: { role?: string; type?: string }[] } = JSON.parse(await text(request));
    const item = input.at(-1)?.role === "user" ? CALL : MESSAGE;
    if (input.some(({ role, type }) => role === "assistant" && !type)) {
      send(response, 400, { error: { message: "Cannot determine type of 'item'" } });
    } else if (stream) {
      send(response, 200, eventsOf(item), { "content-type": "text/event-stream" });
    } else {
      send(response, 200, responseOf(item));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const fewShot = [
    { role: "user", content: "Hello." },
    { role: "assistant", content: "Hello." },
  ];
  await using env = await loadEnvironment(SCRIPTED, { kind: "tool", fewShot });

  const options = { client: { provider: "responses", baseUrl }, model: "m", samplingArgs: { stream } };
  expect(await env.runRollout({ question: "q", answer: "3" }, options)).toMatchObject({
    error: null,
    reward: 1,
    completion: [{ tool_calls: [{ id: "fc_1" }] }, { content: '{"sum":3}' }, { content: "3" }],
  });
});
