import type { Leaderboard, RowGaps } from "../../leaderboard/shapes.js";

/**
 * The two runs whose comparison explains a gap. The higher row's is A, so that the examples which got worse are those
 * that make the gap. There are none if a row was joined from several runs.
 */
export function comparedRuns({ rows }: Leaderboard, gap: RowGaps): string[] {
  const runs = [gap.a, gap.b].flatMap((place) => rows[place]?.runs ?? []);
  return runs.length === 2 ? runs.map(({ dir }) => dir) : [];
}
