// A slice is the groups of one source, or of one value of a breakdown. It gives a cell for each row, and their gaps.

import { entryOf } from "../../core/maps.js";
import { interval95 } from "../../store/statistics/interval.js";
import { Mean, NumberList, standardError } from "../../store/statistics/numbers.js";
import { differenceOf } from "../compare/pairs.js";
import { pairedPValue } from "../compare/significance.js";
import type { Entrant, PlacedGroup } from "./entrants.js";
import type { Cell, Counts, Gap } from "./shapes.js";

/** A gap before it is corrected for the others of its family. */
export type LoneGap = Omit<Gap, "p_adjusted" | "clear">;

export class Slice {
  readonly #groups = new Map<Entrant, PlacedGroup[]>();
  /** The examples that any row has a reward for. */
  readonly #scored = new Set<number>();

  add(entrant: Entrant, group: PlacedGroup): void {
    entryOf(this.#groups, entrant, () => []).push(group);
    if (group.scored > 0) this.#scored.add(group.example);
  }

  /** Whether any row has a reward here. */
  get isScored(): boolean {
    return this.#scored.size > 0;
  }

  /** The figures are those of the run's own summary, where each group is an example. */
  cellOf(entrant: Entrant): Cell | null {
    const groups = this.#groups.get(entrant);
    if (!groups) return null;
    const reward = new Mean();
    const means = new NumberList();
    const examples = new Set<number>();
    for (const { rewardSum, scored, example } of groups) {
      if (scored === 0) continue;
      reward.add(rewardSum / scored);
      means.push(rewardSum / scored);
      examples.add(example);
    }
    const counts = countsOf(groups);
    const mean = reward.value;
    const stderr = mean === null ? null : standardError(means.sorted(), mean);
    const interval = interval95(mean, stderr, counts.num_scored);
    return { mean, stderr, interval, partial: examples.size < this.#scored.size, ...counts };
  }

  /** `a` minus `b`. */
  gapOf(a: Entrant, b: Entrant): LoneGap {
    const examples = [...this.#scored];
    const paired = differenceOf([{ source: null, a: examples, b: examples }], b.rewards, a.rewards);
    const { difference, stderr, interval, num_pairs } = paired;
    return { difference, stderr, interval, num_pairs, p_value: pairedPValue(paired) };
  }
}

export function slicesOf<K>(entrants: readonly Entrant[], keyOf: (group: PlacedGroup) => K): Map<K, Slice> {
  const slices = new Map<K, Slice>();
  for (const entrant of entrants) {
    for (const group of entrant.groups) entryOf(slices, keyOf(group), () => new Slice()).add(entrant, group);
  }
  return slices;
}

export function countsOf(groups: readonly PlacedGroup[]): Counts {
  const counts = { num_examples: groups.length, num_scored: 0, num_rollouts: 0, num_errors: 0, num_truncated: 0 };
  for (const { scored, rollouts, errors, truncated } of groups) {
    if (scored > 0) counts.num_scored++;
    counts.num_rollouts += rollouts;
    counts.num_errors += errors;
    counts.num_truncated += truncated;
  }
  return counts;
}
