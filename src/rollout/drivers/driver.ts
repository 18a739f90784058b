// The contract between a rollout and the ways of playing its episode. Each sibling file implements one way.

import type { Abort } from "../../core/abort.js";
import type { ToolDefinition } from "../../records/messages.js";
import type { StoredResult, Warning } from "../../records/result.js";
import type { Clock } from "../clock.js";
import type { Episode } from "../episode.js";
import type { GroupScope, RolloutIdentity } from "../group-scope.js";
import type { RolloutModels } from "../rollout-models.js";
import type { Trajectory } from "../trajectory.js";

/** One way of playing an episode. The rollout keeps the deadline, scores the episode and cleans up after it. */
export interface Driver {
  /** Whether this driver runs the environment's hooks. If it does, the rollout runs `cleanup` afterwards. */
  readonly runsHooks: boolean;
  /**
   * Sets the episode up, takes it to its end, and resolves to its `stop_condition`.
   * Reaching a limit is a stop condition. Rejecting fails the rollout, which then has no reward.
   */
  drive(rollout: DrivenRollout): Promise<string>;
  /** Changes the result before it is stored. `hasEnded` says whether `drive` reached a stop condition. */
  amendResult?(result: StoredResult, hasEnded: boolean): StoredResult;
}

/** The parts of a rollout that a driver may use. */
export interface DrivenRollout {
  readonly group: GroupScope;
  readonly identity: RolloutIdentity;
  readonly episode: Episode;
  readonly models: RolloutModels;
  readonly trajectory: Trajectory;
  readonly clock: Clock;
  /** Aborts when the rollout fails, times out or is cancelled. */
  readonly abort: Abort;
  /** The environment's tools, or those that were last recorded. */
  readonly tools: ToolDefinition[] | null;
  /** Runs the `setup` and `opening` hooks. Returns undefined if the environment has neither. */
  setUp(): Promise<void> | undefined;
  /** Runs the environment's code, and records a span of this name for it. */
  runHook<T>(name: string, hook: () => Promise<T>): Promise<T>;
  /** Records the tools that the policy was offered, in place of the environment's own. */
  recordTools(tools: ToolDefinition[]): void;
  /** Records why the server refused the latest model call to the policy. Undefined says that it did not. */
  recordRefusal(warning: Warning | undefined): void;
}
