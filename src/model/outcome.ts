import { isObject, type JsonObject, tryParseJson } from "../core/json.js";
import { cutBeforeRedacting } from "../core/redact.js";
import type { Exchange } from "../records/call.js";
import { isFiltered } from "../records/finish-reason.js";
import { classifyError, type ErrorAnswer } from "./failures/classify.js";
import { connectionFailure } from "./failures/connection.js";
import { errorIn } from "./failures/error-body.js";
import type { Failure } from "./failures/failure.js";
import { type ModelReply, readFinishReason, readReply } from "./reply.js";
import type { RequestBody } from "./request-body.js";
import { joinChunks, parseEvents } from "./stream.js";

export type { Failure };
export type Outcome = { kind: "reply"; reply: ModelReply } | Failure;

/** With these finish reasons, it was the server that ended the reply, and not the model or a limit. */
const ABANDONED: ReadonlySet<string | null> = new Set(["abort", "error", "insufficient_system_resource"]);

/** Decides what one exchange with a server means. An error's words are read against the `request`, which it may quote. */
export function readOutcome(exchange: Exclude<Exchange, { kind: "threw" }>, request: RequestBody): Outcome {
  if (exchange.kind === "unreachable") return connectionFailure(exchange.code ?? "", exchange.message);
  const { status, headers } = exchange;
  if (status >= 300 && status < 400) {
    return { kind: "missing", detail: `HTTP ${status}, a redirect to ${headers.location}, which is not followed` };
  }
  const body = tryParseJson(exchange.body) ?? readStream(exchange.body, headers);
  if (status >= 400) return readError({ status, headers, body: body ?? exchange.body }, request);
  if (!isObject(body)) return transient(`the reply is not a JSON object: ${cutBeforeRedacting(exchange.body, 200)}`);

  const choice = Array.isArray(body.choices) && isObject(body.choices[0]) ? body.choices[0] : undefined;
  if (body.error || body.object === "error") return readError({ status, headers, body }, request);
  if (choice?.error) return readError({ status, headers, body: choice.error }, request);
  return readChoice(body, choice ?? {}, request);
}

function readChoice(body: JsonObject, choice: JsonObject, request: RequestBody): Outcome {
  const reason = readFinishReason(choice);
  if (ABANDONED.has(reason)) return transient(`the server gave up on the reply (finish_reason "${reason}")`);
  const message = isObject(choice.message) ? choice.message : {};
  // A model that wrote only special tokens has replied, although a stream of them carries no text.
  const isEmpty = Object.keys(message).length === 0 && !(choice.token_ids ?? choice.response_token_ids);
  if (isEmpty && reason !== "length" && !isFiltered(reason))
    return transient("the reply has no choices with a message");
  return { kind: "reply", reply: readReply(body, choice, message, request.messages.length) };
}

function readError(answer: ErrorAnswer, request: RequestBody): Outcome {
  const error = errorIn(answer.body);
  if (!isObject(error) || typeof error.failed_generation !== "string") return classifyError(answer, request);
  // Groq sends a tool call or JSON that the model wrote badly as an error. Other servers send it as the reply's text.
  const choice = { index: 0, message: { role: "assistant", content: error.failed_generation }, finish_reason: "stop" };
  // An error reports no tokens. Counting none keeps the run's cost known, which a limit on cost needs.
  const usage = { prompt_tokens: 0, completion_tokens: 0 };
  return readChoice({ object: "chat.completion", choices: [choice], usage }, choice, request);
}

function transient(detail: string): Failure {
  return { kind: "transient", detail };
}

function readStream(text: string, headers: Record<string, string>): JsonObject | undefined {
  if (!headers["content-type"]?.includes("event-stream") && !/^\s*(data)?:/.test(text)) return undefined;
  const events = parseEvents(text);
  return events && joinChunks(events.chunks, events.done);
}
