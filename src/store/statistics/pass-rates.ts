import type { Figures } from "../../records/metadata.js";
import { ExactSum, passAllK, passAtK } from "./numbers.js";

/** Complete groups, counted by their size and then by how many of them passed. */
export type PassCounts = ReadonlyMap<number, ReadonlyMap<number, number>>;

type PassRates = Pick<Figures, "pass_at_k" | "pass_all_k" | "pass_examples">;

/** pass^k is published for every k up to a small number of trials, as tau-bench does. */
const EVERY_K_UP_TO = 8;

/** Each rate is taken over the groups that have at least k rollouts. */
export function passRatesOf(counts: PassCounts): PassRates {
  const largest = Math.max(0, ...counts.keys());
  const rates: PassRates = { pass_at_k: {}, pass_all_k: {}, pass_examples: {} };
  for (let k = 1; k <= largest; k++) {
    const isOnLadder = k === largest || Number.isInteger(Math.log2(k));
    if (!isOnLadder && k > EVERY_K_UP_TO) continue;
    const examples = sumOver(counts, k, () => 1);
    rates.pass_examples[k] = examples;
    rates.pass_all_k[k] = sumOver(counts, k, passAllK) / examples;
    if (isOnLadder) rates.pass_at_k[k] = sumOver(counts, k, passAtK) / examples;
  }
  return rates;
}

function sumOver(counts: PassCounts, k: number, estimate: typeof passAtK): number {
  const sum = new ExactSum();
  for (const [size, byPassed] of counts) {
    if (size < k) continue;
    for (const [passed, groups] of byPassed) sum.add(groups * estimate(size, passed, k));
  }
  return sum.value;
}
