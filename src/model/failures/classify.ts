// Decides what a server's error means: by its status and code first, and then by the server's own words.

import type { Json } from "../../core/json.js";
import { cutBeforeRedacting } from "../../core/redact.js";
import { hasBrokenArguments } from "../broken-arguments.js";
import type { RequestBody } from "../request-body.js";
import { type ErrorBody, readErrorBody } from "./error-body.js";
import type { Failure, FailureKind } from "./failure.js";
import { lastingLimit } from "./rate-limits.js";
import { contextBelowLimit, roomLeft } from "./room.js";
import { type Place, ServerWords } from "./server-words.js";
import { waitInBody, waitInHeaders, waitUntilReset } from "./waits.js";
import { codesOf, GATEWAY_LABELS, MEANINGS, type Meaning, phrasesOf } from "./wordings.js";

export interface ErrorAnswer {
  status: number;
  headers: Record<string, string>;
  body: Json;
}

type Classification = Omit<Failure, "detail">;

const MAX_DETAIL_LENGTH = 1000;
const OVERLOADED = new Set([408, 429, 503, 504, 529]);
/** This comes before a code deeper in an error, such as a provider's that a gateway passes on, or Google's `reason`. */
const BEFORE_INNER_CODE = /["'](?:code|type|reason)\\*["']\s*:\s*\\*["']/;
const LOADING = /^Loading model/;
/**
 * llama.cpp says this when the requests in its slots together outgrow one shared context. Each may fit alone, so it is no
 * overflow. Nor is it waited out like overload: all of them fail at once, and would meet again.
 */
const CROWDED = /^Context size has been exceeded/;
const CROWDED_WAY_OUT =
  "The server's slots share one context: lower the concurrency, or start llama-server with --parallel, which gives each its own.";

export function classifyError({ status, headers, body }: ErrorAnswer, request: RequestBody): Failure {
  const error = readErrorBody(status, body);
  const said = cutBeforeRedacting(error.shown, MAX_DETAIL_LENGTH);
  return {
    ...classify(error, headers, request),
    detail: `HTTP ${status}${status < 400 ? " with an error" : ""}${said ? `: ${said}` : ""}`,
  };
}

function classify(error: ErrorBody, headers: Record<string, string>, request: RequestBody): Classification {
  const { status } = error;
  if (status === 401) return { kind: "auth" };
  if (status === 402) return { kind: "quota" };

  const words = new ServerWords(error, request);
  if (status === 429) return classifyRateLimit(error, words, headers);

  const meaning = meaningOf(error, words, MEANINGS);
  if (meaning && meaning !== "overflow") return { kind: meaning };
  const room = roomLeft(words, request);
  if (meaning || room !== undefined) return { kind: "overflow", room };

  if (status === 400 && wantsMaxCompletionTokens(error, words)) return { kind: "renamed" };
  // llama.cpp answers a history with broken tool arguments with 500, however often it is sent.
  const kind = status === 500 && hasBrokenArguments(request) ? "rejected" : kindOfStatus(status);
  if (kind !== "transient") return { kind, room: contextBelowLimit(words) };

  const loading = status === 503 && LOADING.test(error.message);
  return {
    kind,
    retryAfterMs: waitInHeaders(headers) ?? waitInBody(words),
    overloaded: OVERLOADED.has(status) && !loading,
    loading,
    wayOut: status === 500 && CROWDED.test(error.message) ? CROWDED_WAY_OUT : undefined,
  };
}

function classifyRateLimit(error: ErrorBody, words: ServerWords, headers: Record<string, string>): Classification {
  // A limit on tokens a minute is often worded like a full context, so only a quota is looked for.
  if (meaningOf(error, words, ["quota"])) return { kind: "quota" };
  const bodyWaitMs = waitInBody(words);
  const retryAfterMs = waitInHeaders(headers) ?? bodyWaitMs ?? waitUntilReset(headers);
  return lastingLimit(words, bodyWaitMs) ?? { kind: "transient", retryAfterMs, overloaded: true, rateLimited: true };
}

function kindOfStatus(status: number): FailureKind {
  if (status === 403) return "forbidden";
  if (status === 404 || status === 405) return "missing";
  return status >= 500 || status === 408 || status === 409 ? "transient" : "rejected";
}

function meaningOf(error: ErrorBody, words: ServerWords, meanings: readonly Meaning[]): Meaning | undefined {
  const hasInnerCode = (code: string): boolean =>
    error.text.includes(code) && words.says(new RegExp(`(?<=${BEFORE_INNER_CODE.source})${code}\\b`), "anywhere");
  const hasCode = (meaning: Meaning): boolean =>
    codesOf(meaning).some((code) => error.codes.includes(code) || hasInnerCode(code));
  const hasPhrase = (meaning: Meaning): boolean =>
    phrasesOf(meaning).some((phrase) => words.says(phrase, placeOf(meaning, error.status)));
  const hasLabel = (meaning: Meaning): boolean => {
    const label = GATEWAY_LABELS[meaning];
    if (!label || !words.says(label, "unquoted")) return false;
    // Any phrase that is there was not the server's own, and may be all that the gateway went by.
    return !phrasesOf(meaning).some((phrase) => new RegExp(phrase, "i").test(error.message));
  };
  return meanings.find(hasCode) ?? meanings.find(hasPhrase) ?? meanings.find(hasLabel);
}

/** Words that would stop the whole run must open the message, unless the status too is about the account. */
function placeOf(meaning: Meaning, status: number): Place {
  const stopsTheRun = meaning === "auth" || meaning === "quota";
  return stopsTheRun && status !== 403 && status !== 429 ? "opening" : "unquoted";
}

function wantsMaxCompletionTokens({ message }: ErrorBody, words: ServerWords): boolean {
  const namesIt = words.says(/(?:use \W{0,3})?max_completion_tokens(?:\W{0,3} instead)?/, "anywhere");
  return namesIt && /unsupported|not supported/i.test(message);
}
