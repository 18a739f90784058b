import { entryOf } from "../../core/maps.js";
import type { Figures } from "../../records/metadata.js";
import type { Summary } from "../../records/summary.js";
import { Mean, NumberList, standardError } from "./numbers.js";
import { passRatesOf } from "./pass-rates.js";

/** The headline figures of a run or of one source. Each group counts as one example. */
export class FigureTally {
  examples = 0;
  rollouts = 0;
  errors = 0;
  readonly reward = new Mean();
  readonly #passThreshold: number;
  readonly #rewardWithErrors = new Mean();
  readonly #exampleMeans = new NumberList();
  readonly #metrics = new Map<string, Mean>();
  /** Complete groups, counted by their size and then by how many of them passed. */
  readonly #passes = new Map<number, Map<number, number>>();

  constructor(passThreshold: number) {
    this.#passThreshold = passThreshold;
  }

  add(group: readonly Summary[]): void {
    let sum = 0;
    let scored = 0;
    let failed = 0;
    let passed = 0;
    for (const { reward, error_code, metrics } of group) {
      if (error_code !== null) failed++;
      if (reward !== null) {
        sum += reward;
        scored++;
        if (reward >= this.#passThreshold) passed++;
      }
      for (const name of Object.keys(metrics)) {
        const mean = entryOf(this.#metrics, name, () => new Mean());
        const value = metrics[name];
        if (error_code === null && typeof value === "number") mean.add(value);
      }
    }
    this.examples++;
    this.rollouts += group.length;
    this.errors += failed;
    if (scored + failed > 0) this.#rewardWithErrors.add(sum / (scored + failed));
    if (scored === 0) return;
    this.reward.add(sum / scored);
    this.#exampleMeans.push(sum / scored);
    if (scored === group.length) {
      const groupsByPassed = entryOf(this.#passes, scored, () => new Map());
      increment(groupsByPassed, passed);
    }
  }

  figures(): Figures {
    const mean = this.reward.value;
    return {
      num_examples: this.examples,
      num_rollouts: this.rollouts,
      num_errors: this.errors,
      avg_reward: mean,
      stderr: mean === null ? null : standardError(this.#exampleMeans.sorted(), mean),
      avg_reward_errors_as_zero: this.#rewardWithErrors.value,
      avg_metrics: Object.fromEntries(Array.from(this.#metrics, ([name, metric]) => [name, metric.value])),
      ...passRatesOf(this.#passes),
    };
  }
}

export function increment<K>(counts: Map<K, number>, key: K): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}
