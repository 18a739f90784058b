import { RollpoolError } from "../../../core/errors.js";
import { isObject, tryParseJson } from "../../../core/json.js";
import { preview } from "../../../core/validation.js";

/** What a verifier wrote. `reward.txt` has the one key `reward`. */
export type Rewards = ReadonlyMap<string, number>;

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Returns the rewards, or the end of a sentence that says what is wrong with them. */
export function readRewards(json: string | undefined, text: string | undefined): Rewards | string {
  if (json !== undefined) {
    const parsed = tryParseJson(json);
    const entries = isObject(parsed) ? Object.entries(parsed) : [];
    const areNumbers = entries.every(([, value]) => typeof value === "boolean" || Number.isFinite(value));
    if (entries.length > 0 && areNumbers) return new Map(entries.map(([key, value]) => [key, Number(value)]));
    return `wrote ${preview(json)} to reward.json, and not an object of finite numbers`;
  }
  if (text === undefined) return "left neither reward.json nor reward.txt in /logs/verifier";
  if (DECIMAL.test(text.trim()) && Number.isFinite(Number(text))) return new Map([["reward", Number(text)]]);
  return `wrote ${preview(text)} to reward.txt, and not a finite number`;
}

export function meetsMinimum(rewards: Rewards, minimum: Record<string, number>): boolean {
  return Object.entries(minimum).every(([key, least]) => (rewards.get(key) ?? Number.NEGATIVE_INFINITY) >= least);
}

/** Joins the rewards of the steps that ran. In a mean, a key that a step lacks counts as 0. */
export function joinSteps(steps: readonly Rewards[], strategy: "mean" | "final"): Rewards {
  const counted = strategy === "final" ? steps.slice(-1) : steps;
  const keys = new Set(counted.flatMap((rewards) => [...rewards.keys()]));
  return new Map(Array.from(keys, (key) => [key, mean(counted.map((rewards) => rewards.get(key) ?? 0))]));
}

/** A rollout has one reward. There are no rewards at all if the agent destroyed its sandbox. */
export function mainReward(rewards: Rewards, key: string | undefined): number {
  if (rewards.size === 0) return 0;
  const named = rewards.get(key ?? "reward");
  if (named !== undefined) return named;
  if (key === undefined) return mean([...rewards.values()]);
  const keys = [...rewards.keys()].join(", ");
  throw new RollpoolError("REWARD_FAILED", `The verifier gave no "${key}" (rewardKey). It gave: ${keys}.`);
}

function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
