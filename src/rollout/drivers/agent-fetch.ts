import { messageOf, textProperty } from "../../core/errors.js";
import { isObject, tryParseJson } from "../../core/json.js";
import type { ChatCompletion } from "../../records/context.js";

/** `new OpenAI(clientOptions)` is an SDK instance whose calls go to the policy, and are recorded. */
export interface ClientOptions {
  baseURL: string;
  apiKey: string;
  maxRetries: number;
  timeout: number;
  fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
}

type Complete = (body: unknown) => Promise<ChatCompletion>;

export function clientOptionsFor(complete: Complete): ClientOptions {
  return {
    // A name that never resolves: a client that leaves out our `fetch` reaches nobody.
    baseURL: "http://policy.invalid/v1",
    apiKey: "unused",
    // Retries and the deadline are the rollout's.
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    fetch: (input, init) => answer(new Request(input, init), complete),
  };
}

async function answer(request: Request, complete: Complete): Promise<Response> {
  const { pathname } = new URL(request.url);
  if (request.method !== "POST" || !pathname.endsWith("/chat/completions"))
    return refusal(404, "unknown_url", `An AgentEnv serves only chat completions, and not ${pathname}.`);
  const body = tryParseJson(await request.text());
  const { stream, stream_options, ...rest } = isObject(body) ? body : {};
  let reply: ChatCompletion;
  try {
    reply = await complete(rest);
  } catch (thrown) {
    const code = textProperty(thrown, "code");
    return refusal(400, code === "CONTEXT_OVERFLOW" ? "context_length_exceeded" : code, messageOf(thrown));
  }
  request.signal.throwIfAborted();
  const head = { id: "chatcmpl-rollpool", created: Math.floor(Date.now() / 1000), model: rest.model };
  const [{ message, ...choice }] = reply.choices;
  const finish_reason = choice.finish_reason ?? (message.tool_calls ? "tool_calls" : "stop");
  if (!stream) {
    const choices = [{ index: 0, ...choice, message, finish_reason }];
    return Response.json({ ...head, object: "chat.completion", ...reply, choices });
  }
  const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ index, ...call })) };
  const chunks: object[] = [{ choices: [{ index: 0, delta, finish_reason }] }];
  if (isObject(stream_options) && stream_options.include_usage) chunks.push({ choices: [], usage: reply.usage });
  const events = chunks.map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
  const text = [...events, "[DONE]"].map((event) => `data: ${event}\n\n`).join("");
  return new Response(text, { headers: { "content-type": "text/event-stream" } });
}

function refusal(status: number, code: string | null, message: string): Response {
  return Response.json({ error: { message, type: "invalid_request_error", code } }, { status });
}
