import { messageOf, RollpoolError } from "../../core/errors.js";
import { setOwn } from "../../core/json.js";
import { preview } from "../../core/validation.js";
import type { Warning } from "../../records/result.js";
import type { RewardEntry } from "./rubric.js";

/** One rollout's scores, as they come in. */
export class ScoreSheet {
  readonly #entries: readonly RewardEntry[];
  readonly #scores = new Map<RewardEntry, number | null>();
  readonly warnings: Warning[] = [];
  /** The names of the entries that failed. */
  readonly failed: string[] = [];

  constructor(entries: readonly RewardEntry[]) {
    this.#entries = entries;
  }

  /** Records an entry's score. A value that is no score counts as a failure of the entry. Adding 0 turns -0 into 0. */
  record(entry: RewardEntry, value: unknown): void {
    if (value === null) this.#scores.set(entry, null);
    else if (typeof value === "boolean" || Number.isFinite(value)) this.#scores.set(entry, Number(value) + 0);
    else this.fail(entry, `it returned ${preview(value)}, and not a finite number, a boolean or null.`);
  }

  /** Records that an entry failed. It throws if the entry has a weight. Otherwise the score is null, with a warning. */
  fail(entry: RewardEntry, thrown: unknown): void {
    const { name, weight } = entry;
    const message = messageOf(thrown);
    this.failed.push(name);
    if (weight !== 0) {
      throw new RollpoolError("REWARD_FAILED", `The reward "${name}" failed: ${message}`, { cause: thrown });
    }
    this.#scores.set(entry, null);
    this.warnings.push({ code: "METRIC_FAILED", name, message });
  }

  unscored(): RewardEntry[] {
    return this.#entries.filter((entry) => !this.#scores.has(entry));
  }

  metrics(): Record<string, number | null> {
    const metrics: Record<string, number | null> = {};
    for (const entry of this.#entries) setOwn(metrics, entry.name, this.#scores.get(entry) ?? null);
    return metrics;
  }

  /** The weighted sum, or null if nothing weighted applied. */
  reward(): number | null {
    let reward: number | null = null;
    for (const entry of this.#entries) {
      const score = this.#scores.get(entry) ?? null;
      if (score !== null && entry.weight !== 0) reward = (reward ?? 0) + entry.weight * score;
    }
    if (reward === null || Number.isFinite(reward)) return reward;
    throw new RollpoolError("REWARD_FAILED", "The weighted sum of the rewards is not a finite number.");
  }
}

/** Each reward minus the mean of the scored ones; all null when fewer than two were scored. */
export function advantages(rewards: readonly (number | null)[]): (number | null)[] {
  const scored = rewards.filter((reward) => reward !== null);
  const [first] = scored;
  if (first === undefined || scored.length < 2) return rewards.map(() => null);
  // Summing differences keeps equal rewards at exactly zero advantage.
  const mean = first + scored.reduce((sum, reward) => sum + (reward - first), 0) / scored.length;
  return rewards.map((reward) => (reward === null ? null : reward - mean));
}
