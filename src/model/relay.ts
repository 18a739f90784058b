import { causeOf, messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { isObject, type Json, parseJson } from "../core/json.js";
import { checkSize, type Limits, tooLarge } from "../core/limits.js";
import { redactText } from "../core/redact.js";
import type { Exchange } from "../records/call.js";
import type { ChatClient } from "./client.js";
import { isConnectionCode } from "./failures/connection.js";
import { WAIT_HEADERS } from "./failures/waits.js";
import { readOutcome } from "./outcome.js";
import { joinChunks } from "./stream.js";

/** Calls a caller's own client, and reports what came of it as if it had come over HTTP. Never rejects. */
export async function callClient(
  client: ChatClient,
  body: string,
  signal: AbortSignal,
  limits: Limits,
): Promise<Exchange> {
  // The SDK never removes its listener, so it gets a signal that lives only as long as this call.
  const controller = new AbortController();
  const forward = (): void => controller.abort(signal.reason);
  signal.addEventListener("abort", forward);
  const secrets = [textProperty(client, "apiKey") ?? ""];
  try {
    // Retries are counted in one place, the same for every kind of client.
    const options = { signal: controller.signal, maxRetries: 0 };
    const reply = await client.chat.completions.create(JSON.parse(body), options);
    const text = JSON.stringify(isAsyncIterable(reply) ? await collect(reply, limits) : reply) ?? "null";
    checkSize(text, "The model's reply", limits, "maxReplyBytes");
    checkSize(text, "The model's reply", limits, "maxFrameBytes");
    return { kind: "reply", status: 200, headers: {}, body: hideKeys(text, secrets) };
  } catch (thrown) {
    return describeThrow(thrown, secrets);
  } finally {
    signal.removeEventListener("abort", forward);
  }
}

/** An error inside a 200 may echo the key, which only this process knows. What a model wrote is left as it is. */
export function hideKeys(body: string, secrets: string[]): string {
  if (!secrets.some((secret) => secret !== "" && body.includes(secret))) return body;
  const outcome = readOutcome({ kind: "reply", status: 200, headers: {}, body }, { messages: [] });
  return outcome.kind === "reply" ? body : redactText(body, secrets);
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return isObject(value) && Symbol.asyncIterator in value;
}

async function collect(stream: AsyncIterable<unknown>, limits: Limits): Promise<Json> {
  const chunks: Json[] = [];
  let size = 0;
  for await (const chunk of stream) {
    const text = JSON.stringify(chunk);
    size += text.length;
    if (size > limits.maxReplyBytes) throw tooLarge("The model's reply", limits, "maxReplyBytes");
    chunks.push(parseJson(text));
  }
  return joinChunks(chunks, false);
}

function describeThrow(thrown: unknown, secrets: string[]): Exchange {
  const message = redactText(messageOf(thrown), secrets);
  if (RollpoolError.is(thrown)) return { kind: "threw", code: thrown.code, message };
  const fields = isObject(thrown) ? thrown : {};
  const status = fields.status ?? fields.statusCode;
  if (typeof status === "number" || isObject(fields.error)) {
    return {
      kind: "reply",
      status: typeof status === "number" ? status : 200,
      headers: waitHeaders(fields.headers),
      body: errorBodyOf(fields, secrets),
    };
  }
  for (let cause = thrown, depth = 0; cause !== undefined && depth < 5; cause = causeOf(cause), depth++) {
    const code = textProperty(cause, "code");
    if (code !== null && isConnectionCode(code)) return { kind: "unreachable", code, message: messageOf(cause) };
  }
  // The SDK throws this for a body that was cut short, which is worth another try.
  if (textProperty(thrown, "name") === "SyntaxError") {
    return { kind: "unreachable", code: null, message: `the reply is not JSON: ${message}` };
  }
  if (fields.constructor?.name.startsWith("APIConnection")) return { kind: "unreachable", code: null, message };
  return { kind: "threw", code: "MODEL_ERROR", message: `The client threw: ${message}` };
}

/** The OpenAI SDK keeps the server's `error` whole. Another client may give only a message and a code. */
function errorBodyOf(thrown: Record<string, unknown>, secrets: string[]): string {
  const summary = {
    message: typeof thrown.error === "string" ? thrown.error : messageOf(thrown).replace(/^\d{3} /, ""),
    code: typeof thrown.code === "number" ? thrown.code : textProperty(thrown, "code"),
    type: textProperty(thrown, "type"),
  };
  const hide = (_: string, value: unknown): unknown => (typeof value === "string" ? redactText(value, secrets) : value);
  try {
    return JSON.stringify({ error: { ...summary, ...(isObject(thrown.error) && thrown.error) } }, hide);
  } catch {
    // A caller's own client may have put something there that JSON cannot hold.
    return JSON.stringify({ error: summary }, hide);
  }
}

function waitHeaders(headers: unknown): Record<string, string> {
  const found: Record<string, string> = {};
  if (!isObject(headers)) return found;
  for (const name of WAIT_HEADERS) {
    const value: unknown = typeof headers.get === "function" ? headers.get(name) : headers[name];
    if (typeof value === "string") found[name] = value;
  }
  return found;
}
