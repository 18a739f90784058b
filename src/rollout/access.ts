import type { JsonObject } from "../core/json.js";
import type { AgentCalls, RolloutAccess } from "../env/rollout-access.js";
import type { UserNotice } from "../records/call.js";
import type { DatasetRow } from "../records/input.js";
import type { Message, ToolDefinition } from "../records/messages.js";
import type { StoredStep, Warning } from "../records/result.js";
import type { DrivenRollout } from "./drivers/driver.js";

type AccessedRollout = DrivenRollout & {
  readonly sheet: { warnings: Warning[] };
  readonly ending: { stopCondition: string } | undefined;
};

/** A view of a rollout that holds nothing of its own, so one can be made whenever a hook asks for it. */
export class Access implements RolloutAccess {
  readonly #rollout: AccessedRollout;

  constructor(rollout: AccessedRollout) {
    this.#rollout = rollout;
  }

  get row(): DatasetRow {
    return this.#rollout.identity.member.row;
  }

  get model(): string {
    return this.#rollout.group.models.policy?.model ?? "";
  }

  get sampling(): JsonObject {
    return this.#rollout.group.models.sampling;
  }

  get stateColumns(): readonly string[] {
    return this.#rollout.group.settings.state_columns;
  }

  get steps(): readonly StoredStep[] {
    return this.#rollout.trajectory.steps;
  }

  get agentCalls(): AgentCalls | undefined {
    return this.#rollout.episode.agentCalls;
  }

  get stopCondition(): string | undefined {
    return this.#rollout.ending?.stopCondition;
  }

  get savedState(): JsonObject | undefined {
    const { savedState } = this.#rollout.episode;
    return savedState && (savedState.values ?? {});
  }

  get isScripted(): boolean {
    return this.#rollout.group.settings.policy === "baseline";
  }

  get excusedMs(): number {
    return this.#rollout.clock.excusedMs;
  }

  excuse<T>(wait: Promise<T>): Promise<T> {
    return this.#rollout.clock.excuse(wait);
  }

  warn(warning: Warning): void {
    this.#rollout.sheet.warnings.push(warning);
  }

  notify({ code, message }: UserNotice): void {
    this.#rollout.group.caller.notify({ kind: "environment", code, message });
  }

  onAbort(listener: (reason: Error) => void): () => void {
    const { abort } = this.#rollout;
    const tell = (): void => abort.reason && listener(abort.reason);
    abort.on(tell);
    return () => abort.off(tell);
  }

  blockedOthers(ms: number): void {
    const { group, clock } = this.#rollout;
    group.loop.hooks.chargeBlockElsewhere(clock, ms);
  }

  setPrompt(prompt: Message[]): void {
    const { episode } = this.#rollout;
    if (episode.turns.taken === 0) episode.setPrompt(prompt);
  }

  offerTools(tools: ToolDefinition[]): void {
    this.#rollout.recordTools(tools);
  }

  requireLiveEpisode(needed: string): void {
    this.#rollout.episode.savedState?.refuse(needed);
  }

  setStepRewards(rewards: readonly (number | null)[]): void {
    const { episode, trajectory } = this.#rollout;
    for (const [index, step] of trajectory.steps.entries()) {
      step.reward = rewards[index] ?? null;
      if (step.reward !== null) episode.addReward(step.reward);
    }
  }

  endAgent(completion: readonly Message[], stopCondition: string): void {
    this.#rollout.episode.endAgent(completion, stopCondition);
  }
}
