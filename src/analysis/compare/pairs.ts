import { entryOf } from "../../core/maps.js";
import { interval95 } from "../../store/statistics/interval.js";
import { Mean, NumberList, standardError } from "../../store/statistics/numbers.js";
import type { Difference } from "./comparison.js";
import type { Examples, MeanColumn, Numbering } from "./examples.js";

/** The numbers, in A and in B, of the paired examples of one of B's sources. */
export interface Pairs {
  source: string | null;
  a: number[];
  b: number[];
}

export interface Pairing {
  pairs: Pairs[];
  /** The number of pairs whose two sources differ. */
  numCrossed: number;
  /** The number of hashes that both runs have left over, under too many sources to tell which belong together. */
  numAmbiguous: number;
}

/**
 * Pairs equal hashes of the same source. A hash that is then left over exactly once in each run is paired too, so that
 * an environment can be compared with a group that holds it.
 */
export function pairUp({ bySource }: Numbering, a: Examples, b: Examples): Pairing {
  const pairs = new Map<string | null, Pairs>();
  const add = (source: string | null, inA: number, inB: number): void => {
    const list = entryOf(pairs, source, (): Pairs => ({ source, a: [], b: [] }));
    list.a.push(inA);
    list.b.push(inB);
  };
  const leftInA = new Map<string, number[]>();
  const leftInB = new Map<string, { source: string | null; example: number }[]>();
  for (const [source, numbers] of bySource) {
    for (const [hash, example] of numbers) {
      const inA = a.has(example);
      const inB = b.has(example);
      if (inA && inB) add(source, example, example);
      // With one source, a hash that is left over has no other source to pair with.
      else if (bySource.size === 1) continue;
      else if (inA) leftInA.set(hash, [example].concat(leftInA.get(hash) ?? []));
      else if (inB) leftInB.set(hash, [{ source, example }].concat(leftInB.get(hash) ?? []));
    }
  }
  let numCrossed = 0;
  let numAmbiguous = 0;
  for (const [hash, [inB, rivalInB]] of leftInB) {
    const [inA, rivalInA] = leftInA.get(hash) ?? [];
    if (inA === undefined || !inB) continue;
    if (rivalInA !== undefined || rivalInB) {
      numAmbiguous++;
    } else {
      add(inB.source, inA, inB.example);
      numCrossed++;
    }
  }
  const sorted = [...pairs.values()].sort((x, y) => ((x.source ?? "") < (y.source ?? "") ? -1 : 1));
  return { pairs: sorted, numCrossed, numAmbiguous };
}

export function eachPair(pairs: readonly Pairs[], visit: (inA: number, inB: number) => void): void {
  for (const { a, b } of pairs) {
    for (const [at, inA] of a.entries()) visit(inA, b[at] ?? -1);
  }
}

/** Means of the same scores in another order differ by rounding, which must not read as a regression. */
const ROUNDING = 1e-13;

export function changeOf(from: number, to: number): number {
  return Math.abs(to - from) <= ROUNDING * Math.max(1, Math.abs(from), Math.abs(to)) ? 0 : to - from;
}

export function differenceOf(
  pairs: readonly Pairs[],
  a: MeanColumn | undefined,
  b: MeanColumn | undefined,
): Difference {
  const meanA = new Mean();
  const meanB = new Mean();
  const meanChange = new Mean();
  const changes = new NumberList();
  eachPair(pairs, (inA, inB) => {
    const from = a?.get(inA);
    const to = b?.get(inB);
    if (from === undefined || to === undefined) return;
    const change = changeOf(from, to);
    meanA.add(from);
    meanB.add(to);
    meanChange.add(change);
    changes.push(change);
  });
  const mean = meanChange.value;
  const sorted = changes.sorted();
  const difference = mean === null ? null : changeOf(0, mean);
  const error = mean === null ? null : standardError(sorted, mean);
  const stderr = error === null ? null : changeOf(0, error);
  const interval = interval95(difference, stderr, sorted.length);
  return { difference, stderr, interval, num_pairs: sorted.length, mean_a: meanA.value, mean_b: meanB.value };
}
