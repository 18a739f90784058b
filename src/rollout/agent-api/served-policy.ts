import type { Abort } from "../../core/abort.js";
import type { Limits } from "../../core/limits.js";
import type { CompleteChat } from "../../env/definition.js";
import type { Warning } from "../../records/result.js";

/** What the request handler needs of a rollout. */
export interface ServedPolicy {
  readonly model: string;
  readonly limits: Limits;
  /** The keys of the run's models, which the agent must not see. */
  secrets: readonly string[];
  /** The rollout's warnings, to which the handler adds. */
  readonly warnings: Warning[];
  /** Aborts when the agent may make no more model calls. */
  readonly abort: Abort;
  readonly complete: CompleteChat;
  /** Counts a request that could not be sent to the policy as a model call that failed. */
  fail(error: unknown): void;
}
