// The gates that flags set, and what all gates have in common.
import { count, percent } from "../../analysis/report/text.js";
import type { PlanGates } from "../../plan/schema.js";
import type { Figures } from "../../records/metadata.js";
import type { Verdict } from "../../store/gates.js";

export interface Gates {
  minReward?: number;
  /** From 0 to 1; default 0. */
  maxErrorRate?: number;
  baseline?: string;
  failOnRegression?: boolean;
  /** No flag sets this. */
  planGates?: PlanGates;
}

/** A mean of rewards such as 0.7 can fall short of 0.7 by rounding alone. */
const ROUNDING = 1e-12;

export function reaches(mean: number, floor: number): boolean {
  return mean >= floor - ROUNDING * Math.abs(floor);
}

export function meanText(mean: number): string {
  return String(Number(mean.toPrecision(12)));
}

export function shareText(part: number, rollouts: number): string {
  return `${count(part)} of ${count(rollouts)} rollouts (${percent(part, rollouts)})`;
}

export function verdictOf(gate: string, source: string | null, hasPassed: boolean, message: string): Verdict {
  return { gate, source, status: hasPassed ? "passed" : "failed", message };
}

export function errorRateVerdict({ num_errors: errors, num_rollouts: rollouts }: Figures, limit = 0): Verdict {
  const isOver = errors / rollouts > limit;
  const message = `${shareText(errors, rollouts)} ended in an error, and --max-error-rate is ${limit}.`;
  return verdictOf("--max-error-rate", null, !isOver, isOver ? `${message} Add -R to run them again.` : message);
}

export function minRewardVerdict({ avg_reward: reward }: Figures, floor: number): Verdict {
  const gate = "--min-reward";
  if (reward === null) return verdictOf(gate, null, false, `No rollout has a reward, so ${gate} ${floor} is not met.`);
  const isMet = reaches(reward, floor);
  const message = `The mean reward ${meanText(reward)} ${isMet ? "reaches" : "is under"} ${gate} ${floor}.`;
  return verdictOf(gate, null, isMet, message);
}

/** How many gates had each outcome, as in "gates: 7 passed, 1 failed". */
export function gatesSummary(verdicts: readonly Verdict[]): string {
  const counts = (["passed", "failed", "skipped"] as const).flatMap((status) => {
    const matching = verdicts.filter((verdict) => verdict.status === status).length;
    return matching > 0 ? `${count(matching)} ${status}` : [];
  });
  return `gates: ${counts.join(", ")}`;
}
