// What the drivers that score an earlier run's rollout again take from its result.

import { RollpoolError } from "../../core/errors.js";
import { savedStopCondition } from "../../records/earlier-rollouts.js";
import { episodeCalls, withSavedEpisode } from "../../records/other-calls.js";
import type { StoredResult, StoredStep, Warning } from "../../records/result.js";
import { POLICY_NOT_CALLED, REQUEST_REFUSED, STATE_MISSING } from "../../records/summary.js";
import { isRefusalWarning } from "../policy-refusal.js";
import type { DrivenRollout } from "./driver.js";

/** Gives a rollout the saved prompt and trajectory, and returns the saved stop condition. Throws if there is none. */
export function restoreStart(rollout: DrivenRollout, saved: StoredResult): string {
  const stopCondition = restoreSteps(rollout, saved);
  rollout.episode.setPrompt(saved.prompt);
  return stopCondition;
}

/** As `restoreStart`, but leaves the prompt alone. */
export function restoreSteps({ trajectory }: DrivenRollout, saved: StoredResult): string {
  const stopCondition = savedStopCondition(saved);
  if (stopCondition === undefined) throw new RollpoolError(saved.error?.code ?? "INTERNAL", saved.error?.message ?? "");
  trajectory.restore(stepsOf(saved));
  return stopCondition;
}

/** A step with no reward of its own was given the rollout's old reward, which is taken off again here. */
function stepsOf({ trajectory, before_scoring }: StoredResult): StoredStep[] {
  const rewarded = new Set(before_scoring?.rewarded_steps);
  return trajectory.map((step, index) => ({ ...step, reward: rewarded.has(index) ? step.reward : null }));
}

function isAboutThePolicy(warning: Warning): boolean {
  return warning.code === POLICY_NOT_CALLED || warning.code === REQUEST_REFUSED || isRefusalWarning(warning);
}

/**
 * Joins the new scores to the saved record of how the completion was made.
 * A rollout that could not be restored also keeps its saved state, so that it can still be scored again later.
 */
export function withSaved(fresh: StoredResult, saved: StoredResult, wasRestored: boolean): StoredResult {
  const { prompt, completion, tools, seed, is_truncated, policy_version } = saved;
  const token_usage = { ...fresh.token_usage, policy: saved.token_usage.policy };
  // An agent that is played again is refused again, and the saved warnings already say so.
  const freshWarnings = fresh.warnings.filter(({ code }) => code !== REQUEST_REFUSED);
  const warnings = [...freshWarnings, ...saved.warnings.filter(isAboutThePolicy)];
  const hooksCalledAgain = wasRestored && episodeCalls(fresh.other_calls).length > 0;
  const other_calls = hooksCalledAgain ? fresh.other_calls : withSavedEpisode(fresh.other_calls, saved.other_calls);
  const played = { prompt, completion, tools, seed, is_truncated, policy_version };
  const joined = { ...fresh, ...played, other_calls, token_usage, warnings };
  if (wasRestored) return joined;

  const stop_condition = savedStopCondition(saved);
  const newWarnings = warnings.filter(({ code }) => code !== STATE_MISSING);
  const stateWarnings = saved.warnings.filter(({ code }) => code === STATE_MISSING);
  return {
    ...joined,
    ...(stop_condition === undefined && { error: saved.error, stop_condition: saved.stop_condition }),
    warnings: [...newWarnings, ...stateWarnings],
    trajectory: stepsOf(saved),
    state: saved.state,
    before_scoring: stop_condition === undefined ? saved.before_scoring : { ...saved.before_scoring, stop_condition },
  };
}
