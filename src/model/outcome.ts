import { isObject, type Json, type JsonObject, tryParseJson } from "../core/json.js";
import type { Exchange } from "../records/call.js";
import { isFiltered } from "../records/finish-reason.js";
import { type ModelReply, readFinishReason, readReply } from "./reply.js";
import { joinChunks, parseEvents } from "./stream.js";

export type FailureKind =
  | "transient" // worth another try
  | "unreachable" // nothing is listening, whatever the request
  | "overflow"
  | "renamed" // the model wants max_completion_tokens
  | "auth"
  | "quota"
  | "forbidden" // the key, or this one prompt
  | "missing" // the URL or the model, or this one prompt
  | "rejected"; // this request

export interface Failure {
  kind: FailureKind;
  detail: string;
  retryAfterMs?: number;
  /** The server says that it has too much to do. */
  overloaded?: boolean;
  /** It said so with 429, which no request is at fault for by itself. */
  rateLimited?: boolean;
  /** No bytes came in time. */
  silent?: boolean;
  /** The server is up, and says that its model is not ready yet. */
  loading?: boolean;
  /** What the user can do about it, where the server's words mislead. */
  wayOut?: string;
  /** What the caller knew of the server when it admitted this try, and how long the try waited for that. */
  admission?: { isKnownUp: boolean; msSinceAnswer: number | null; waitedMs: number };
  /** Set once the call has been given up. */
  verdict?: { blame: "request" | "server"; attempts: number; silentForMs: number };
}
export type Outcome = { kind: "reply"; reply: ModelReply } | Failure;

const OVERFLOW =
  /context_length_exceeded|maximum context length|max_tokens must be at least 1|longer than the (model's context|maximum model) length|exceed_context_size_error|exceeds the available context size|exceeds the context window|prompt is too long/i;
const NO_QUOTA = /insufficient_quota|billing_hard_limit|insufficient (credits|balance)|credit balance is too low/i;
const NOT_LISTENING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|EMFILE|ENFILE|UND_ERR_CONNECT_TIMEOUT)$/;
/**
 * llama.cpp, when the requests in its slots together outgrow one shared context. Each may fit alone, so it is no overflow.
 * Nor is it waited out like overload: all of them fail at once, and would meet again.
 */
const CROWDED = /^Context size has been exceeded/;
const CROWDED_WAY_OUT =
  "The server's slots share one context: lower the concurrency, or start llama-server with --parallel, which gives each its own.";
const LOADING = /^Loading model/;
const OVERLOADED = new Set([408, 429, 503, 504, 529]);
const MAX_DETAIL_LENGTH = 1000;

/** Decides what one exchange with a server means. */
export function readOutcome(exchange: Exclude<Exchange, { kind: "threw" }>, turn: number): Outcome {
  if (exchange.kind === "unreachable") {
    const { code, message } = exchange;
    const hint = code === "EMFILE" ? ". Too many files are open: raise `ulimit -n`, or lower the concurrency" : "";
    return { kind: NOT_LISTENING.test(code ?? "") ? "unreachable" : "transient", detail: message + hint };
  }
  const { status, headers } = exchange;
  const body = tryParseJson(exchange.body) ?? readStream(exchange.body, headers);
  if (status >= 300 && status < 400) {
    return { kind: "missing", detail: `HTTP ${status}, a redirect to ${headers.location}, which is not followed` };
  }
  if (status >= 400) return readError(status, body ?? exchange.body, headers);
  if (!isObject(body)) return transient(`the reply is not a JSON object: ${exchange.body.slice(0, 200)}`);

  const choice = Array.isArray(body.choices) && isObject(body.choices[0]) ? body.choices[0] : undefined;
  if (body.error || body.object === "error") return readError(status, body, headers);
  if (choice?.error) return readError(status, choice, headers);
  if (choice && isFiltered(readFinishReason(choice))) {
    return { kind: "reply", reply: readReply(body, choice, isObject(choice.message) ? choice.message : {}, turn) };
  }
  if (!choice || !isObject(choice.message)) return transient("the reply has no choices with a message");
  if (choice.finish_reason === "abort" || choice.finish_reason === "error") {
    return transient(`the server gave up on the reply (finish_reason "${choice.finish_reason}")`);
  }
  return { kind: "reply", reply: readReply(body, choice, choice.message, turn) };
}

function transient(detail: string): Failure {
  return { kind: "transient", detail };
}

function readStream(text: string, headers: Record<string, string>): JsonObject | undefined {
  if (!headers["content-type"]?.includes("event-stream") && !/^\s*(data)?:/.test(text)) return undefined;
  const events = parseEvents(text);
  return events && joinChunks(events.chunks, events.done);
}

function readError(httpStatus: number, sent: Json, headers: Record<string, string>): Failure {
  const body = Array.isArray(sent) ? (sent[0] ?? null) : sent;
  const error = isObject(body) ? body.error || body : body;
  const fields = isObject(error) ? error : {};
  const said = fields.message ?? fields.detail ?? error;
  const message = (typeof said === "string" ? said : JSON.stringify(said)).trim().slice(0, MAX_DETAIL_LENGTH);
  // An error inside a 200 carries its real status as its code, if at all.
  const inner = Number(fields.code ?? fields.status);
  const status = httpStatus >= 400 ? httpStatus : inner >= 400 && inner < 600 ? inner : 500;
  const labels = [fields.code, fields.type].filter((label) => typeof label === "string").join(" ");
  const loading = status === 503 && LOADING.test(message);
  const crowded = status === 500 && CROWDED.test(message);
  return {
    kind: classify(status, `${labels} ${message}`),
    detail: `HTTP ${httpStatus}${httpStatus < 400 ? " with an error" : ""}${message ? `: ${message}` : ""}`,
    retryAfterMs: retryAfterMs(headers),
    overloaded: OVERLOADED.has(status) && !loading,
    rateLimited: status === 429,
    loading,
    wayOut: crowded ? CROWDED_WAY_OUT : undefined,
  };
}

function classify(status: number, text: string): FailureKind {
  if (status === 401) return "auth";
  if (status === 402 || NO_QUOTA.test(text)) return "quota";
  if (status !== 429 && OVERFLOW.test(text)) return "overflow";
  if (status === 400 && /max_completion_tokens/.test(text) && /unsupported|not supported/i.test(text)) return "renamed";
  if (status === 403) return "forbidden";
  if (status === 404 || status === 405) return "missing";
  return status >= 500 || status === 408 || status === 409 || status === 429 ? "transient" : "rejected";
}

function retryAfterMs(headers: Record<string, string>): number | undefined {
  const { "retry-after-ms": milliseconds, "retry-after": after } = headers;
  const hints = [Number(milliseconds), Number(after) * 1000, Date.parse(after ?? "") - Date.now()];
  return hints.find((hint) => Number.isFinite(hint));
}
