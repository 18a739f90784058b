import type { Abort } from "../core/abort.js";
import type { Limits } from "../core/limits.js";
import type { EnvSpec } from "../env/definition.js";
import type { GroupReplies } from "../model/saved/group-replies.js";
import type { Caller, CallSettings } from "../records/call.js";
import type { Member } from "../records/group-request.js";
import type { CallModels } from "./call-models.js";
import type { EventLoopMonitor } from "./deadline.js";
import type { ExitGate } from "./exit-gate.js";
import type { StrayErrors } from "./strays/stray-errors.js";

/** What tells one rollout of a group from the others. */
export interface RolloutIdentity {
  member: Member;
  /** The rollout's place in its group. */
  index: number;
  seed: number;
}

/** What the rollouts of one group share. */
export interface GroupScope {
  spec: EnvSpec;
  settings: CallSettings;
  caller: Caller;
  models: CallModels;
  limits: Limits;
  /** The models' keys and the credentials among the environment's arguments, which no message may hold. */
  secrets: readonly string[];
  loop: EventLoopMonitor;
  /** Absent where the library is a guest in the process. */
  strays?: StrayErrors;
  /** Present in a worker. */
  exitGate?: ExitGate;
  /** Absent where nothing could run the group again. */
  replies?: GroupReplies;
  /** Present in a feed. */
  policyVersion?: () => number;
  /** Aborted by cancellation, or by a failure that stops the whole run. */
  abort: Abort;
}
