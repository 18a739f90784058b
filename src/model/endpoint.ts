import type { Abort } from "../core/abort.js";
import { type ErrorCode, RollpoolError } from "../core/errors.js";
import { redactText, redactUrls } from "../core/redact.js";
import { hint, type MessageText, words } from "../core/wording.js";
import { type Exchange, type ModelRoute, routeSecrets } from "../records/call.js";
import { type Failure, type FailureKind, type Outcome, readOutcome } from "./outcome.js";
import type { ModelReply } from "./reply.js";

export type Transport = (body: string, abort: Abort) => Promise<Exchange>;
export type RequestBody<M = unknown> = { messages: readonly M[] } & Record<string, unknown>;

/** What a worker has learnt about one model at one URL. It outlives a call. */
export interface EndpointMemory {
  wantsMaxCompletionTokens: boolean;
  /** Counts requests, so that "later" needs no clock. */
  sent: number;
  newestAnswered: number;
  answered: number;
}

export function newMemory(): EndpointMemory {
  return { wantsMaxCompletionTokens: false, sent: 0, newestAnswered: 0, answered: 0 };
}

const FIRST_WAIT_MS = 400;
/** Extra tries of a call that is turned away: in all, and in a row while nothing else is answered. */
const PATIENCE = { times: 200, inVain: 20 };
const MAX_WAIT_MS = 60_000;
const MAX_LOADING_MS = 600_000;
/** Failures that may be the server's, or only this request's. */
const IN_DOUBT: ReadonlySet<FailureKind> = new Set(["transient", "forbidden", "missing"]);
/** What OpenSSL says when a plain HTTP server answers its handshake. */
const NOT_TLS = /SSL routines:.*(wrong version number|packet length too long)/;
const STOPS_THE_RUN: ReadonlySet<string> = new Set([
  "MODEL_AUTH",
  "MODEL_QUOTA",
  "MODEL_NOT_FOUND",
  "MODEL_UNAVAILABLE",
]);

export function stopsTheRun(error: unknown): error is RollpoolError {
  return RollpoolError.is(error) && STOPS_THE_RUN.has(error.code);
}

/** Exponential with jitter, or the server's own hint; never sooner than that hint unless it is past the cap. */
export function retryWaitMs(retry: number, hintMs: number | undefined, random: number): number {
  if (hintMs === undefined) return Math.min(FIRST_WAIT_MS * 2 ** retry, MAX_WAIT_MS) * (0.5 + random / 2);
  return Math.min(Math.max(hintMs, 0), MAX_WAIT_MS) * (1 + random / 5) + random * 20;
}

/** One model at one server: retries, and the decision whether a failure is the row's or the whole run's. */
export class Endpoint {
  readonly model: string;
  readonly #route: ModelRoute;
  readonly #send: Transport;
  readonly #memory: EndpointMemory;
  /** Given where the caller adapts its concurrency. */
  readonly #onOverload: (() => void) | undefined;

  constructor(route: ModelRoute, send: Transport, memory: EndpointMemory, onOverload?: () => void) {
    this.#onOverload = onOverload;
    this.model = route.model;
    this.#route = route;
    this.#send = send;
    this.#memory = memory;
  }

  async complete(request: RequestBody, abort: Abort): Promise<ModelReply> {
    const memory = this.#memory;
    let answersOthers = false;
    let waitedForLoadMs = 0;
    const turnedAway = { times: 0, inVain: 0, answered: memory.answered };
    for (let retry = 0, sentAtLastFailure = Number.POSITIVE_INFINITY; ; ) {
      const wasRenamed = memory.wantsMaxCompletionTokens;
      const outcome = await this.#attempt(request, abort);
      if (outcome.kind === "reply") return outcome.reply;
      if (outcome.kind === "renamed" && !wasRenamed && "max_tokens" in request) {
        memory.wantsMaxCompletionTokens = true;
        continue;
      }
      if (outcome.loading && this.#route.max_retries > 0 && waitedForLoadMs < MAX_LOADING_MS) {
        // A large model takes minutes to load, and the retries would be spent in seconds.
        const waitMs = retryWaitMs(waitedForLoadMs > 0 ? 2 : 0, undefined, Math.random());
        waitedForLoadMs += waitMs;
        await abort.sleep(waitMs);
        continue;
      }
      if (this.#onOverload && outcome.kind === "transient" && outcome.overloaded) {
        // Until the caller has found the server's capacity, being turned away says nothing of this request.
        if (turnedAway.times++ === 0) this.#onOverload();
        turnedAway.inVain = memory.answered > turnedAway.answered ? 0 : turnedAway.inVain + 1;
        turnedAway.answered = memory.answered;
        if (turnedAway.inVain < PATIENCE.inVain && turnedAway.times < PATIENCE.times) {
          // It keeps its slot while it waits, so it waits long only for a server that is answering nothing.
          const doublings = Math.min(turnedAway.times - 1, 1 + turnedAway.inVain, 4);
          await abort.sleep(retryWaitMs(doublings, outcome.retryAfterMs, Math.random()));
          continue;
        }
      }
      const retryable = outcome.kind === "transient" || outcome.kind === "unreachable";
      if (retryable && retry < this.#route.max_retries) {
        sentAtLastFailure = memory.sent;
        await abort.sleep(retryWaitMs(retry++, outcome.retryAfterMs, Math.random()));
        // Asked before the last try and not after it, so that an outage that ends just then blames no request.
        if (retry === this.#route.max_retries)
          answersOthers = memory.newestAnswered > sentAtLastFailure || (await this.#answersAnything(abort));
        continue;
      }
      answersOthers ||= memory.newestAnswered > sentAtLastFailure;
      const askedBefore = retryable && retry > 0;
      if (!answersOthers && !askedBefore && IN_DOUBT.has(outcome.kind))
        answersOthers = await this.#answersAnything(abort);
      throw this.#verdict(outcome, retry + 1, answersOthers);
    }
  }

  async #attempt(request: RequestBody, abort: Abort): Promise<Outcome> {
    const memory = this.#memory;
    const renamed = memory.wantsMaxCompletionTokens && "max_tokens" in request;
    const body = renamed ? { ...request, max_tokens: undefined, max_completion_tokens: request.max_tokens } : request;
    const serial = ++memory.sent;
    const exchange = await this.#send(JSON.stringify(body), abort);
    abort.throwIfAborted();
    if (exchange.kind === "threw") throw new RollpoolError(exchange.code, exchange.message);
    const outcome = readOutcome(exchange, request.messages.length);
    if (outcome.kind !== "reply") return outcome;
    memory.newestAnswered = Math.max(memory.newestAnswered, serial);
    memory.answered++;
    return outcome;
  }

  #verdict(failure: Failure, attempts: number, answersOthers: boolean): RollpoolError {
    const { kind } = failure;
    const tries = attempts > 1 ? ` (${attempts} attempts)` : "";
    const fail = (code: ErrorCode, what: string, wayOut: MessageText = ""): RollpoolError => {
      const where = this.#route.base_url ? ` at ${redactUrls(this.#route.base_url)}` : "";
      const detail = redactText(failure.detail, routeSecrets(this.#route)).replace(/[.:\s]+$/, "");
      const advice = failure.wayOut ? ` ${failure.wayOut}` : wayOut;
      return new RollpoolError(code, words`The model "${this.model}"${where} ${what}${tries}: ${detail}.${advice}`);
    };
    if (kind === "overflow") return fail("CONTEXT_OVERFLOW", "has no room for this prompt");
    if (kind === "quota") return fail("MODEL_QUOTA", "has no quota left", " Add credit, or use another key.");
    if (kind === "rejected" || kind === "renamed") return fail("MODEL_ERROR", "rejected the request");
    if (answersOthers && IN_DOUBT.has(kind)) return fail("MODEL_ERROR", "failed on this request");
    if (kind === "auth" || kind === "forbidden")
      return fail("MODEL_AUTH", "refused the key", ` ${keyAdvice(this.#route)}`);
    if (kind === "missing") {
      return fail(
        "MODEL_NOT_FOUND",
        "was not found",
        words` Check the model's name, and the base URL, which often ends in /v1.${this.model === "baseline" ? hint("scripted-policy") : ""}`,
      );
    }
    if (NOT_TLS.test(failure.detail))
      return fail("MODEL_UNAVAILABLE", "does not speak TLS", " Try http:// in the base URL.");
    const what = kind === "unreachable" ? "cannot be reached" : "is not answering";
    return fail("MODEL_UNAVAILABLE", what, " Check the base URL and that the server is up, or allow more retries.");
  }

  /** Without this, a bad row that runs last or alone would look like an outage, on every resume too. */
  async #answersAnything(abort: Abort): Promise<boolean> {
    const probe = { model: this.model, messages: [{ role: "user", content: "ping" }], max_tokens: 1 };
    try {
      const { kind } = await this.#attempt(probe, abort);
      return kind === "reply" || kind === "rejected" || kind === "renamed";
    } catch {
      // A caller's cache or test double may throw on a prompt that it does not know, which is no fault of the row.
      abort.throwIfAborted();
      return false;
    }
  }
}

export function keyAdvice(route: ModelRoute): string {
  if (route.via === "relay" && route.key_advice) return route.key_advice;
  if (route.via === "relay" || route.api_key_var === null) return "Check the client's key.";
  const { api_key, api_key_var } = route;
  return api_key === null ? `No key was sent: set ${api_key_var}.` : `Check the key in ${api_key_var}.`;
}
