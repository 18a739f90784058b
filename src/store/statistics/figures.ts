import type { Figures } from "../../records/metadata.js";
import type { Summary } from "../../records/summary.js";
import { ExactSum, Mean, NumberList, passAtK, standardError } from "./numbers.js";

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
      pass_at_k: this.#passAtK(),
    };
  }

  /** Each rate is taken over the groups that have at least k rollouts. */
  #passAtK(): Record<string, number> {
    const largest = Math.max(0, ...this.#passes.keys());
    const rates: Record<string, number> = {};
    for (const k of reportedKs(largest)) {
      const sum = new ExactSum();
      let groups = 0;
      for (const [size, byPassed] of this.#passes) {
        if (size < k) continue;
        for (const [passed, count] of byPassed) {
          sum.add(count * passAtK(size, passed, k));
          groups += count;
        }
      }
      rates[k] = sum.value / groups;
    }
    return rates;
  }
}

/** pass@k is reported for 1, 2, 4 and so on, and for the size of the largest group. */
function* reportedKs(largestGroup: number): Generator<number> {
  for (let k = 1; k < largestGroup; k *= 2) yield k;
  if (largestGroup > 0) yield largestGroup;
}

/** Returns the map's value for `key`, which is made and stored first if there is none. */
export function entryOf<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  const known = map.get(key);
  if (known !== undefined) return known;
  const made = make();
  map.set(key, made);
  return made;
}

export function increment<K>(counts: Map<K, number>, key: K): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}
