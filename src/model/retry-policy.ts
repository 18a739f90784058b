// Where a retry is decided. Everything here is a pure function, so property tests drive it without servers or clocks.
//
// A call is tried in rounds. Before a round's last try, it finds out whether the server answers anything else. If it
// does and the call fails again, the request is at fault. If it does not, the server is out, and a caller that waits
// for outages begins another round.
import type { Failure } from "./outcome.js";

export interface RetryRules {
  maxRetries: number;
  /** Whether a call that is turned away gets more tries than `maxRetries`. */
  waitsWhenBusy: boolean;
  /** How long a server may answer nothing. Null where the caller has asked not to wait. */
  outageTimeoutMs: number | null;
}

export interface RetryState {
  /** Failures in this round. */
  failuresInRound: number;
  /** Waits so far, in all rounds. The back-off grows with them. */
  waits: number;
  /** Tries that got no bytes in time. */
  silentTries: number;
  /** Whether the try that is under way is its round's last. */
  isLastTry: boolean;
  /** Whether an earlier round has shown that the server answers nothing. */
  isOutage: boolean;
}

export const FIRST_TRY: RetryState = {
  failuresInRound: 0,
  waits: 0,
  silentTries: 0,
  isLastTry: false,
  isOutage: false,
};

/** What is known when a try has failed. */
export interface Observation {
  failure: Failure;
  /** Whether the server has answered another request since this one's previous failure. Undefined if nobody has asked. */
  answersOthers: boolean | undefined;
  /** Since this call first failed. */
  failingForMs: number;
  /** Since the server last answered anything, but no longer than `failingForMs`. */
  silentForMs: number;
  /** Whether other tries, of this call or of others, have also got no bytes since the server's last answer. */
  isSilenceRepeated: boolean;
  /** False if the server has never answered, and so may be at a wrong URL. */
  isKnownUp: boolean;
}

export type Decision =
  /** `isExcused` says that the wait is the server's doing, and does not count against the rollout's time. */
  | { action: "retry"; waitMs: number; isExcused: boolean; state: RetryState }
  /** Find out whether the server answers others, and then decide again. */
  | { action: "probe" }
  | { action: "give_up"; blame: "request" | "server" };

const NEW_ROUND = { failuresInRound: 0, isLastTry: false, isOutage: true };

const FIRST_WAIT_MS = 400;
const MAX_BACKOFF_MS = 60_000;
/** A call that is waiting for its server backs off only this far, so that it notices soon when the server is back. */
const MAX_DOUBLINGS_WHILE_WAITING = 3;
const MAX_HINT_MS = 60_000;
const BUSY_RETRIES = 12;
const BUSY_PATIENCE_MS = 120_000;
const LOADING_PATIENCE_MS = 600_000;
const STARTUP_PATIENCE_MS = 3000;

/** `random` is from 0 to 1. */
export function decideRetry(rules: RetryRules, state: RetryState, seen: Observation, random: number): Decision {
  const { failure } = seen;
  if (!isRetryable(failure)) return blameFor(seen);

  const patienceMs = patienceFor(rules, seen);
  const hasPatienceLeft = seen.silentForMs < patienceMs;
  const isWaiting = patienceMs > 0 && (state.isOutage || isServerWide(failure));
  const retry = (changes: Partial<RetryState>): Decision => ({
    action: "retry",
    waitMs: retryWaitMs(
      isWaiting ? Math.min(state.waits, MAX_DOUBLINGS_WHILE_WAITING) : state.failuresInRound,
      Math.min(failure.retryAfterMs ?? 0, Math.max(MAX_HINT_MS, patienceMs)),
      random,
    ),
    isExcused: isWaiting,
    state: {
      ...state,
      waits: state.waits + 1,
      silentTries: state.silentTries + (failure.silentMs === undefined ? 0 : 1),
      ...changes,
    },
  });

  // These say nothing about the request, so they use up none of its retries.
  if (isWaiting && (failure.kind === "unreachable" || failure.loading)) {
    return hasPatienceLeft ? retry({ isLastTry: false }) : { action: "give_up", blame: "server" };
  }
  // A probe tells an outage from one bad request: before giving up on a server, and when it seems to hang.
  const seemsToHang = patienceMs > 0 && failure.silentMs !== undefined && seen.isSilenceRepeated;
  if (seemsToHang || (isWaiting && !hasPatienceLeft)) {
    if (seen.answersOthers === undefined) return { action: "probe" };
    if (!seen.answersOthers && !hasPatienceLeft) return { action: "give_up", blame: "server" };
    if (!seen.answersOthers) return retry({ ...NEW_ROUND, silentTries: 0 });
  }
  // A small probe may fit under a limit on tokens while this request must wait, so only time can blame it.
  if (isWaiting && failure.rateLimited) {
    const isSingledOut = seen.failingForMs >= patienceMs && state.failuresInRound >= BUSY_RETRIES;
    if (isSingledOut) return { action: "give_up", blame: "request" };
    return retry({ failuresInRound: state.failuresInRound + 1, isLastTry: false });
  }

  const allowed = isWaiting && failure.overloaded ? Math.max(rules.maxRetries, BUSY_RETRIES) : rules.maxRetries;
  if (!state.isLastTry && allowed > 0) {
    const failuresInRound = state.failuresInRound + 1;
    return retry({ failuresInRound, isLastTry: failuresInRound >= allowed });
  }
  const verdict = blameFor(seen);
  const beginsAnotherRound = verdict.action === "give_up" && verdict.blame === "server" && hasPatienceLeft;
  return beginsAnotherRound ? retry(NEW_ROUND) : verdict;
}

/** The longer of the server's hint and an exponential back-off. Each has jitter, so that calls do not return together. */
export function retryWaitMs(doublings: number, hintMs: number, random: number): number {
  const backoffMs = Math.min(FIRST_WAIT_MS * 2 ** doublings, MAX_BACKOFF_MS) * (0.5 + random / 2);
  const hintJitterMs = Math.min(hintMs / 5, 1000) * random;
  return Math.max(backoffMs, hintMs + hintJitterMs);
}

function isRetryable({ kind }: Failure): boolean {
  return kind === "transient" || kind === "unreachable";
}

/** Whether the failure itself says that the trouble is the server's. */
export function isServerWide({ kind, overloaded, loading }: Failure): boolean {
  return kind === "unreachable" || overloaded === true || loading === true;
}

/** How long the server may answer nothing before this call gives up. With 0, only `maxRetries` counts. */
function patienceFor({ maxRetries, waitsWhenBusy, outageTimeoutMs }: RetryRules, seen: Observation): number {
  const { failure, isKnownUp } = seen;
  if (outageTimeoutMs !== null) {
    const isThere = isKnownUp || failure.rateLimited || failure.loading;
    return isThere ? outageTimeoutMs : Math.min(outageTimeoutMs, STARTUP_PATIENCE_MS);
  }
  // A large model takes minutes to load, and the retries would be spent in seconds.
  if (failure.loading) return maxRetries > 0 ? LOADING_PATIENCE_MS : 0;
  return failure.overloaded && waitsWhenBusy ? BUSY_PATIENCE_MS : 0;
}

function blameFor({ failure: { kind }, answersOthers }: Observation): Decision {
  if (kind === "auth" || kind === "quota" || kind === "unreachable") return { action: "give_up", blame: "server" };
  const isInDoubt = kind === "transient" || kind === "forbidden" || kind === "missing";
  if (!isInDoubt) return { action: "give_up", blame: "request" };
  if (answersOthers === undefined) return { action: "probe" };
  return { action: "give_up", blame: answersOthers ? "request" : "server" };
}
