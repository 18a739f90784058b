// The one shape of a model call. A model API is a `Send`, and each wrapper turns one `Send` into another.
import type { Abort } from "../core/abort.js";
import type { Outcome } from "./outcome.js";
import type { ModelReply } from "./reply.js";
import type { ReplyCache } from "./reply-cache.js";
import type { RequestBody } from "./request-body.js";
import type { RetryState } from "./retry-policy.js";
import type { SentCall } from "./saved/call-keys.js";
import type { RolloutReplies } from "./saved/rollout-replies.js";

export type { RequestBody };

/** The rollout that a model call belongs to. All of a rollout's calls carry the same object. */
export interface CallOwner {
  /** Awaits something that the server, and not the rollout, is to blame for. The time is not counted against it. */
  excuse<T>(wait: Promise<T>): Promise<T>;
  /** Runs the environment's own code. If that blocks the event loop, the time counts against this rollout. */
  charge<T>(code: () => T): T;
}

export interface CallContext {
  abort: Abort;
  owner: CallOwner;
  /** Given where replies are cached. `onKey` is told under which key, and whether a reply was found there. */
  cache?: { replies: ReplyCache; onKey(key: string, isHit: boolean): void };
  /** Given where the rollout could be run again. */
  saved?: { replies: RolloutReplies; call: SentCall };
  /** Given in a feed. */
  policyVersion?: () => number;
  /** Given on every try but the first. */
  retry?: RetryState;
  /** Whether this is the small request that finds out if the server answers anything. */
  isProbe?: boolean;
  /** Is given the reply to a probe, which was paid for too. */
  onProbeReply?: (reply: ModelReply) => void;
  /** Called whenever part of a reply arrives. */
  onBytes?: () => void;
}

/** A failure is an outcome. It rejects only on abort, for a broken limit, or with what a caller's own client threw. */
export type Send = (request: RequestBody, context: CallContext) => Promise<Outcome>;

export type Wrapper = (next: Send) => Send;

/** The first wrapper is the outermost. Those that are `false` are left out. */
export function wrap(send: Send, wrappers: readonly (Wrapper | false)[]): Send {
  return wrappers.reduceRight((next, wrapper) => (wrapper ? wrapper(next) : next), send);
}
