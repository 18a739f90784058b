// The seam between a trial and a program that plays its steps inside the sandbox. agents/ implements it.
import type { RunContext } from "../../records/context.js";
import type { Sandbox, SandboxSettings } from "../../sandbox/contract.js";
import type { AgentEndpoint } from "../definition.js";

/** Gets ready for one rollout, before its sandbox starts. That time does not count against the rollout's limit. */
export type OpenStepAgent = (context: RunContext) => Promise<StepAgent>;

export interface StepAgent {
  /** Changes how the agent's sandbox starts, as with read-only mounts or an image built on `settings.image`. */
  adjust(settings: SandboxSettings): SandboxSettings | Promise<SandboxSettings>;
  /**
   * Plays one step, and resolves to how the program ended. The step is then graded, as it is after a rejection with
   * `SANDBOX_DESTROYED`. Any other rejection fails the rollout.
   */
  play(step: AgentStep): Promise<"ended" | "timed_out">;
  /** Runs once, after the sandbox has stopped, however the rollout ended. */
  close(): Promise<void>;
}

export interface AgentStep {
  sandbox: Sandbox;
  /** Counted from 0. */
  index: number;
  instruction: string;
  /** Undefined for the image's own. */
  user: string | undefined;
  cwd: string;
  timeoutMs: number;
  signal: AbortSignal;
  model: string;
  endpoint(): Promise<AgentEndpoint>;
}
