import { averageOf, averagePValue, corrected } from "../compare/significance.js";
import type { Entrant } from "./entrants.js";
import type { Gap, RowGaps } from "./shapes.js";
import type { LoneGap, Slice } from "./slices.js";

/** Two rows, and their places in the leaderboard. */
export interface Rivals {
  a: number;
  b: number;
  first: Entrant;
  second: Entrant;
}

export function rivalsOf(entrants: readonly Entrant[]): Rivals[] {
  return entrants.flatMap((first, a) => entrants.flatMap((second, b) => (a < b ? { a, b, first, second } : [])));
}

/** For each slice, the gap between each two rows. All of them are corrected as one family. */
export function gapsInSlices(rivals: readonly Rivals[], slices: readonly Slice[]): Gap[][] {
  const family = corrected(slices.flatMap((slice) => rivals.map(({ first, second }) => slice.gapOf(first, second))));
  return slices.map((_, at) => family.slice(at * rivals.length, (at + 1) * rivals.length));
}

export function rowGapsOf(rivals: readonly Rivals[], sources: readonly Slice[]): RowGaps[] {
  const bySource = gapsInSlices(rivals, sources);
  const byRivals = rivals.map((_, at) => bySource.flatMap((gaps) => gaps[at] ?? []));
  return corrected(byRivals.map(overallGap)).map((overall, at) => {
    return { a: rivals[at]?.a ?? 0, b: rivals[at]?.b ?? 0, overall, sources: byRivals[at] ?? [] };
  });
}

function overallGap(sources: readonly Gap[]): LoneGap & { num_sources: number } {
  const changes = sources.flatMap(({ difference, stderr, num_pairs }) =>
    difference === null ? [] : { mean: difference, stderr, count: num_pairs },
  );
  const sizes = { num_pairs: changes.reduce((sum, { count }) => sum + count, 0), num_sources: changes.length };
  if (changes.length === 0) return { difference: null, stderr: null, interval: null, p_value: null, ...sizes };
  const { mean, stderr, interval } = averageOf(changes);
  return { difference: mean, stderr, interval, p_value: averagePValue(changes), ...sizes };
}
