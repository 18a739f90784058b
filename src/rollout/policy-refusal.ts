// The errors from a server that end the policy's rollout with a stop condition, and so leave it to be scored.

import { RollpoolError } from "../core/errors.js";
import { ModelCallError } from "../model/model-error.js";
import { CONTENT_FILTER } from "../records/finish-reason.js";
import type { Warning } from "../records/result.js";
import type { ReplyLimit } from "./policy-turn.js";

const TOO_LONG_WARNING = "PROMPT_TOO_LONG";
const FILTER_WARNING = "CONTENT_FILTER";

export interface PolicyRefusal {
  limit: ReplyLimit;
  /** Keeps the server's words, for the record and the run's summary. */
  warning?: Warning;
}

/** Undefined for an error that fails the rollout. `hasReplied` says whether the policy has had a turn in it. */
export function readRefusal(error: unknown, hasReplied: boolean): PolicyRefusal | undefined {
  if (!RollpoolError.is(error)) return undefined;
  // A caller's own client may throw CONTEXT_OVERFLOW too.
  const { kind, detail } = error instanceof ModelCallError ? error : { kind: undefined, detail: error.message };
  const warn = (code: string): Warning =>
    hasReplied
      ? { code, name: "later prompt", message: detail }
      : { code, name: "first prompt", message: `Scored with no reply from the model. ${detail}` };

  if (error.code === "CONTEXT_OVERFLOW") return { limit: "prompt_too_long", warning: warn(TOO_LONG_WARNING) };
  // Some APIs report a filter with an error, and others with a finish reason. A score must not depend on which.
  if (kind === "filtered") return { limit: CONTENT_FILTER, warning: warn(FILTER_WARNING) };
  return kind === "cut_off" ? { limit: "max_tokens_reached" } : undefined;
}

export function isRefusalWarning({ code }: Warning): boolean {
  return code === TOO_LONG_WARNING || code === FILTER_WARNING;
}
