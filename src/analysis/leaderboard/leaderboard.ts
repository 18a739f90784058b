import { byValue, Column, type Value } from "../breakdown/column.js";
import { averageOf } from "../compare/significance.js";
import { withoutMergedShards } from "../view/shards.js";
import { type Entrant, entrantsOf } from "./entrants.js";
import { gapsInSlices, type Rivals, rivalsOf, rowGapsOf } from "./gaps.js";
import { absentEntries, leaderboardNotes } from "./notes.js";
import { leftOutFeeds, runDirsOf } from "./run-dirs.js";
import { readScoredRun, type ScoredRun } from "./scored-run.js";
import type { Leaderboard, LeaderboardBreakdown, LeaderboardRow, RowGaps, Score } from "./shapes.js";
import { countsOf, type Slice, slicesOf } from "./slices.js";

export interface LeaderboardOptions {
  /** `task` or a key of `info`, to break the figures down by. */
  by?: string | undefined;
}

/** Runs that have been ranked, and can be broken down by any column without being ranked again. */
export interface Ranking<Board extends Leaderboard = Leaderboard> {
  /** Without a column it has no breakdown. Ask for one column at a time, since the runs hold that column's values. */
  boardBy(by: string | undefined): Promise<Board>;
}

/** Ranks the models of any runs, finished or not. A path may also be a folder that holds runs. */
export async function leaderboardOf(paths: readonly string[], { by }: LeaderboardOptions = {}): Promise<Leaderboard> {
  return (await rankingOf(paths)).boardBy(by);
}

/** `nameOf` says what to call a run's folder in the result. */
export async function rankingOf(paths: readonly string[], nameOf = (dir: string): string => dir): Promise<Ranking> {
  const all: ScoredRun[] = [];
  for (const dir of runDirsOf(paths)) all.push({ ...(await readScoredRun(dir)), name: nameOf(dir) });
  const { views: runs, notes: merges } = withoutMergedShards(
    all.map((run) => ({ ...run, status: run.finished ? ("finished" as const) : ("stopped" as const) })),
    false,
  );
  const unranked = entrantsOf(runs);
  const bySource = [...slicesOf(unranked, (group) => group.source)].sort(([x], [y]) => byValue(x, y));
  const sources = bySource.map(([source]) => source);
  const slices = bySource.map(([, slice]) => slice);
  const ranked = unranked.map((entrant) => ({ entrant, row: rowOf(entrant, slices) }));
  ranked.sort((x, y) => byMean(x.row.overall, y.row.overall));
  const entrants = ranked.map(({ entrant }) => entrant);
  const rivals = rivalsOf(entrants);
  const gaps = rowGapsOf(rivals, slices);
  const rows = withRanks(
    ranked.map(({ row }) => row),
    gaps,
  );
  const notes = [
    ...absentEntries(paths),
    ...leftOutFeeds(paths),
    ...merges,
    ...leaderboardNotes({ sources, rows }, entrants),
  ];
  const breakdownBy = async (by: string): Promise<LeaderboardBreakdown> => {
    const column = new Column(by);
    for (const run of all) await run.readValues(column);
    column.requireFound();
    return breakdownOf(by, entrants, rivals);
  };
  return {
    boardBy: async (by) => ({ sources, rows, gaps, breakdown: by === undefined ? null : await breakdownBy(by), notes }),
  };
}

function rowOf(entrant: Entrant, sources: readonly Slice[]): LeaderboardRow {
  const { label, model, runs, groups } = entrant;
  const cells = sources.map((slice) => slice.cellOf(entrant));
  const costs = runs.map((run) => run.metadata.cost_usd);
  return {
    label,
    model,
    runs: runs.map(({ name: dir, finished, metadata: { run_id, env_id } }) => ({ dir, run_id, env_id, finished })),
    rank: null,
    overall: meanOverSources(cells.filter((_, at) => sources[at]?.isScored)),
    cells,
    ...countsOf(groups),
    cost_usd: costs.reduce((sum, cost) => (sum === null || cost === null ? null : sum + cost), 0),
  };
}

/** A mean over fewer sources could not be set beside the others, so a row that lacks a source has none. */
function meanOverSources(cells: LeaderboardRow["cells"]): Score {
  const parts = cells.flatMap((cell) =>
    cell === null || cell.mean === null ? [] : { mean: cell.mean, stderr: cell.stderr, count: cell.num_scored },
  );
  if (parts.length === 0 || parts.length < cells.length) {
    return { mean: null, stderr: null, interval: null, partial: true };
  }
  const { mean, stderr, interval } = averageOf(parts);
  return { mean, stderr, interval, partial: cells.some((cell) => cell?.partial) };
}

function byMean({ mean: x }: Score, { mean: y }: Score): number {
  return x === null || y === null ? Number(x === null) - Number(y === null) : y - x;
}

function withRanks(rows: readonly LeaderboardRow[], gaps: readonly RowGaps[]): LeaderboardRow[] {
  const hasMean = (place: number): boolean => typeof rows[place]?.overall.mean === "number";
  const losers = gaps
    .filter(({ a, b, overall }) => overall.clear && hasMean(a) && hasMean(b))
    .map(({ a, b, overall }) => ((overall.difference ?? 0) > 0 ? b : a));
  return rows.map((row, place) => {
    return { ...row, rank: hasMean(place) ? 1 + losers.filter((loser) => loser === place).length : null };
  });
}

function breakdownOf(by: string, entrants: readonly Entrant[], rivals: readonly Rivals[]): LeaderboardBreakdown {
  // A run that was kept without its results takes each example's value from the other runs.
  const known = new Map<number, Value>();
  for (const { groups } of entrants) {
    for (const { example, value } of groups) {
      if (value !== undefined) known.set(example, value);
    }
  }
  const slices = slicesOf(entrants, ({ value, example }) =>
    value === undefined ? (known.get(example) ?? null) : value,
  );
  const sorted = [...slices].sort(([x], [y]) => byValue(x, y));
  const gaps = gapsInSlices(
    rivals,
    sorted.map(([, slice]) => slice),
  );
  const values = sorted.map(([value, slice], at) => {
    return { value, cells: entrants.map((entrant) => slice.cellOf(entrant)), gaps: gaps[at] ?? [] };
  });
  return { by, values };
}
