import type { RolloutResult } from "../../records/result.js";
import { passAtK } from "../statistics/numbers.js";

/** The figures of the exported rollouts as verifiers counts them: over rollouts and not examples, with a failure as 0. */
export class ClassicFigures {
  readonly #threshold: number;
  readonly #groups = new Map<string, { firstRow: number; size: number; passed: number }>();
  readonly #metrics = new Map<string, { sum: number; count: number }>();
  readonly #sums = { rollouts: 0, reward: 0, errors: 0, withUsage: 0, input: 0, output: 0 };

  constructor(threshold: number) {
    this.#threshold = threshold;
  }

  /** Counts a rollout, and returns the first row of its group. In a run of `generate`, each input of a group has a row of its own. */
  add({ group_id, row, reward, error, metrics, token_usage: { policy } }: RolloutResult): number {
    const { firstRow = row, size = 0, passed = 0 } = this.#groups.get(group_id) ?? {};
    const passes = (reward ?? 0) >= this.#threshold;
    this.#groups.set(group_id, { firstRow, size: size + 1, passed: passes ? passed + 1 : passed });
    for (const [name, value] of Object.entries(metrics)) {
      const { sum = 0, count = 0 } = this.#metrics.get(name) ?? {};
      if (value !== null) this.#metrics.set(name, { sum: sum + value, count: count + 1 });
    }
    const sums = this.#sums;
    sums.rollouts++;
    sums.reward += reward ?? 0;
    if (error) sums.errors++;
    if (!policy) return firstRow;
    sums.withUsage++;
    sums.input += policy.prompt_tokens ?? 0;
    sums.output += policy.completion_tokens ?? 0;
    return firstRow;
  }

  get figures(): object {
    const groups = [...this.#groups.values()];
    const { rollouts, reward, errors, withUsage, input, output } = this.#sums;
    // Readers of verifiers' files divide by the group size, so it cannot be null when the groups differ in size.
    const smallest = groups.reduce((least, { size }) => Math.min(least, size), groups[0]?.size ?? 1);
    const ks = smallest > 1 ? Array.from({ length: Math.floor(Math.log2(smallest)) + 1 }, (_, at) => 2 ** at) : [];
    const byK = (chance: (size: number, passed: number, k: number) => number): object => {
      const meanAt = (k: number): number =>
        groups.reduce((sum, { size, passed }) => sum + chance(size, passed, k), 0) / groups.length;
      return Object.fromEntries(ks.map((k) => [k, meanAt(k)]));
    };
    return {
      num_examples: groups.length,
      rollouts_per_example: smallest,
      avg_reward: reward / (rollouts || 1),
      avg_metrics: Object.fromEntries(Array.from(this.#metrics, ([name, { sum, count }]) => [name, sum / count])),
      avg_error: errors / (rollouts || 1),
      pass_at_k: byK(passAtK),
      pass_all_k: byK((size, passed, k) => 1 - passAtK(size, size - passed, k)),
      usage: withUsage > 0 ? { input_tokens: input / withUsage, output_tokens: output / withUsage } : null,
    };
  }
}
