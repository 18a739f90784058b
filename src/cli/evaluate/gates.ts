import { count, percent } from "../../analysis/report/text.js";
import type { Metadata } from "../../records/metadata.js";

export interface Gates {
  minReward?: number;
  /** From 0 to 1; default 0. */
  maxErrorRate?: number;
}

/** A mean of rewards such as 0.7 can fall short of 0.7 by rounding alone. */
const ROUNDING = 1e-12;

/** Why a finished run does not pass, in sentences. */
export function failedGates(metadata: Metadata, { minReward, maxErrorRate = 0 }: Gates): string[] {
  const { num_errors: errors, num_rollouts: rollouts, avg_reward: reward } = metadata;
  const failures: string[] = [];
  if (errors / rollouts > maxErrorRate) {
    const share = `${count(errors)} of ${count(rollouts)} rollouts (${percent(errors, rollouts)})`;
    failures.push(`${share} ended in an error, and --max-error-rate is ${maxErrorRate}. Add -R to run them again.`);
  }
  if (minReward === undefined) return failures;
  if (reward === null) failures.push(`No rollout has a reward, so --min-reward ${minReward} is not met.`);
  else if (reward < minReward - ROUNDING * Math.abs(minReward))
    failures.push(`The mean reward ${Number(reward.toPrecision(12))} is under --min-reward ${minReward}.`);
  return failures;
}
