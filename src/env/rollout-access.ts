import type { JsonObject } from "../core/json.js";
import type { UserNotice } from "../records/call.js";
import type { DatasetRow } from "../records/input.js";
import type { Message, ToolDefinition } from "../records/messages.js";
import type { StoredStep, Warning } from "../records/result.js";

export interface AgentCalls {
  /** How often the agent has asked for the policy's reply, whether or not it got one. */
  readonly count: number;
  /** Whether the rollout would fail for a model call if the agent ended now. */
  readonly hasFailed: boolean;
}

/**
 * The parts of a rollout that an author's hook has no need of, but that rollpool's own hooks use when they stand in
 * for an environment in another process. One installed copy may use another's, so the key names the version.
 */
export interface RolloutAccess {
  /** A rollout that is being scored again has a row with no prompt. */
  readonly row: DatasetRow;
  /** The policy's name. It is empty in a call that only scores. */
  readonly model: string;
  /** The policy's sampling arguments: the call's own, over the environment's. */
  readonly sampling: JsonObject;
  /** The keys of the state that the run saves. */
  readonly stateColumns: readonly string[];
  /** The model calls to the policy so far. */
  readonly steps: readonly StoredStep[];
  /** Undefined until an agent has begun to play. */
  readonly agentCalls: AgentCalls | undefined;
  /** Undefined until the episode has ended. */
  readonly stopCondition: string | undefined;
  /** The state columns of a saved rollout that is scored without running any hook. Undefined for any other rollout. */
  readonly savedState: JsonObject | undefined;
  /** Whether the policy is the environment's own `baseline`. */
  readonly isScripted: boolean;
  /** The time so far that did not count against the rollout's limit, such as waits for a server that was down. */
  readonly excusedMs: number;
  /** Waits without that time counting against the rollout's limit. */
  excuse<T>(wait: Promise<T>): Promise<T>;
  /** Adds a warning to the result. */
  warn(warning: Warning): void;
  /** Tells the user something while the call goes on. */
  notify(notice: UserNotice): void;
  /** Calls `listener` if the rollout fails, times out or is cancelled. Returns a function that stops listening. */
  onAbort(listener: (reason: Error) => void): () => void;
  /** Reports that this rollout's code kept a shared process to itself. The other rollouts get that time back. */
  blockedOthers(ms: number): void;
  /** Replaces the prompt. It does nothing after the first model call, whose record refers to the prompt. */
  setPrompt(prompt: Message[]): void;
  /** Replaces the tools that the policy is offered. Only `setup` may call it. */
  offerTools(tools: ToolDefinition[]): void;
  /** Throws if this is a saved rollout that is scored without running any hook. `needed` is what the rubric reads. */
  requireLiveEpisode(needed: string): void;
  /** Gives each of an agent's model calls its own reward, or none. */
  setStepRewards(rewards: readonly (number | null)[]): void;
  /** Records the completion and the stop condition of an agent that keeps a transcript of its own. */
  endAgent(completion: readonly Message[], stopCondition: string): void;
}

export const ROLLOUT_ACCESS = Symbol.for("rollpool.rollout.1");

export function accessOf(context: object): RolloutAccess {
  const access: RolloutAccess | undefined = Reflect.get(context, ROLLOUT_ACCESS);
  if (access) return access;
  throw new Error("This environment needs a newer copy of rollpool than the one that runs it.");
}
