import { messageOf, textProperty } from "../../core/errors.js";
import { isObject, tryParseJson } from "../../core/json.js";
import type { ClientOptions, CompleteChat } from "../../env/definition.js";
import type { ChatCompletion } from "../../records/context.js";

/** Makes SDK options whose `fetch` answers chat completions through `complete`, without a socket. */
export function clientOptionsFor(complete: CompleteChat): ClientOptions {
  return {
    // This name never resolves, so a client that ignores our `fetch` reaches no server.
    baseURL: "http://policy.invalid/v1",
    apiKey: "unused",
    // The rollout retries model calls and keeps the deadline, so the SDK must do neither.
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    fetch: (input, init) => answer(new Request(input, init), complete),
  };
}

async function answer(request: Request, complete: CompleteChat): Promise<Response> {
  const { pathname } = new URL(request.url);
  if (request.method !== "POST" || !pathname.endsWith("/chat/completions")) {
    return errorResponse(404, "unknown_url", `An AgentEnv serves only chat completions, and not ${pathname}.`);
  }
  const body = tryParseJson(await request.text());
  const { stream, stream_options, ...rest } = isObject(body) ? body : {};
  let reply: ChatCompletion;
  try {
    reply = await complete(rest);
  } catch (thrown) {
    const code = textProperty(thrown, "code");
    return errorResponse(400, code === "CONTEXT_OVERFLOW" ? "context_length_exceeded" : code, messageOf(thrown));
  }
  request.signal.throwIfAborted();
  const head = { id: "chatcmpl-rollpool", created: Math.floor(Date.now() / 1000), model: rest.model };
  const [{ message, ...choice }] = reply.choices;
  const finish_reason = choice.finish_reason ?? (message.tool_calls ? "tool_calls" : "stop");
  if (!stream) {
    const choices = [{ index: 0, ...choice, message, finish_reason }];
    return Response.json({ ...head, object: "chat.completion", ...reply, choices });
  }
  // The reply is already whole, so a stream carries it in one chunk.
  const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ index, ...call })) };
  const chunks: object[] = [{ choices: [{ index: 0, delta, finish_reason }] }];
  if (isObject(stream_options) && stream_options.include_usage) chunks.push({ choices: [], usage: reply.usage });
  const events = chunks.map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
  return eventStream([...events, "[DONE]"]);
}

function eventStream(events: readonly string[]): Response {
  const text = events.map((event) => `data: ${event}\n\n`).join("");
  return new Response(text, { headers: { "content-type": "text/event-stream" } });
}

function errorResponse(status: number, code: string | null, message: string): Response {
  return Response.json({ error: { message, type: "invalid_request_error", code } }, { status });
}
