// The error for a model call that has failed for good. Its code says whether it costs a rollout or stops the run.
import { type ErrorCode, RollpoolError } from "../core/errors.js";
import { redactText, redactUrls } from "../core/redact.js";
import { hint, type MessageText, option, words } from "../core/wording.js";
import { type ModelRoute, routeSecrets } from "../records/call.js";
import type { Failure, FailureKind } from "./failures/failure.js";

const STOPS_THE_RUN: ReadonlySet<string> = new Set([
  "MODEL_AUTH",
  "MODEL_QUOTA",
  "MODEL_NOT_FOUND",
  "MODEL_UNAVAILABLE",
]);
/** What OpenSSL says when a plain HTTP server answers its handshake. */
const NOT_TLS = /SSL routines:.*(wrong version number|packet length too long)/;
/** A server that was waited for this long had answered before, so its URL is not in doubt. */
const LONG_WAIT_MS = 30_000;

interface Explanation {
  code: ErrorCode;
  /** Continues "The model ...". */
  what: string;
  advice?: MessageText;
}

/** Keeps what the server said, since a full context or a content filter ends the policy's rollout without failing it. */
export class ModelCallError extends RollpoolError {
  readonly #failure: { kind: FailureKind; detail: string };

  constructor(code: ErrorCode, message: MessageText, failure: { kind: FailureKind; detail: string }) {
    super(code, message);
    this.#failure = failure;
  }

  get kind(): FailureKind {
    return this.#failure.kind;
  }

  /** The status and the server's words, with any key hidden. */
  get detail(): string {
    return this.#failure.detail;
  }
}

export function stopsTheRun(error: unknown): error is RollpoolError {
  return RollpoolError.is(error) && STOPS_THE_RUN.has(error.code);
}

export function modelError(route: ModelRoute, failure: Failure): RollpoolError {
  const explanation = explain(route, failure);
  const where = route.base_url ? ` at ${redactUrls(route.base_url)}` : "";
  const attempts = failure.verdict?.attempts ?? 1;
  const tries = attempts > 1 ? ` (${attempts} attempts)` : "";
  const detail = redactText(failure.detail, routeSecrets(route)).replace(/[.:\s]+$/, "");
  const advice = failure.wayOut ?? explanation.advice;
  const sentence = `The model "${route.model}"${where} ${explanation.what}${tries}: ${detail}.`;
  const message = advice ? words`${sentence} ${advice}` : sentence;
  return new ModelCallError(explanation.code, message, { kind: failure.kind, detail });
}

function explain(route: ModelRoute, failure: Failure): Explanation {
  const { kind } = failure;
  if (kind === "overflow") return { code: "CONTEXT_OVERFLOW", what: "has no room for this prompt" };
  if (kind === "quota")
    return { code: "MODEL_QUOTA", what: "has no quota left", advice: "Add credit, or use another key." };
  if (kind === "untrusted") return { code: "MODEL_UNAVAILABLE", what: "has a certificate that is not trusted" };
  if (kind === "cut_off") return { code: "MODEL_ERROR", what: "ran out of tokens" };
  if (kind === "filtered") return { code: "MODEL_ERROR", what: "was blocked by a content filter" };
  if (kind === "rejected" || kind === "renamed") return { code: "MODEL_ERROR", what: "rejected the request" };
  if (failure.verdict?.blame === "request") return { code: "MODEL_ERROR", what: "failed on this request" };
  if (kind === "auth" || kind === "forbidden")
    return { code: "MODEL_AUTH", what: "refused the key", advice: keyAdvice(route) };
  if (kind === "missing") {
    const aboutBaseline = route.model === "baseline" ? hint("scripted-policy") : "";
    const advice = words`Check the model's name, and the base URL, which often ends in /v1.${aboutBaseline}`;
    return { code: "MODEL_NOT_FOUND", what: "was not found", advice };
  }
  if (NOT_TLS.test(failure.detail)) {
    return { code: "MODEL_UNAVAILABLE", what: "does not speak TLS", advice: "Try http:// in the base URL." };
  }
  const what = kind === "unreachable" ? "cannot be reached" : "is not answering";
  return { code: "MODEL_UNAVAILABLE", what, advice: outageAdvice(failure) };
}

function outageAdvice({ verdict }: Failure): MessageText {
  const silentForMs = verdict?.silentForMs ?? 0;
  if (silentForMs < LONG_WAIT_MS) return "Check the base URL and that the server is up, or allow more retries.";
  return words`It answered nothing for ${Math.round(silentForMs / 1000)} s. To wait longer, raise ${option("outageTimeoutMs")}.`;
}

/** For a key that was given by value, so that there is no variable to name. */
export const CLIENT_KEY_ADVICE = "Check the client's key.";

export function keyAdvice(route: ModelRoute): string {
  if (route.via === "relay" && route.key_advice) return route.key_advice;
  if (route.via === "relay" || route.api_key_var === null) return CLIENT_KEY_ADVICE;
  const { api_key, api_key_var } = route;
  return api_key === null ? `No key was sent: set ${api_key_var}.` : `Check the key in ${api_key_var}.`;
}
