// Chooses what `rollpool compare` shows for the paths that it is given.

import { join } from "node:path";
import { compareRuns } from "../../analysis/compare/compare.js";
import { trendsOf } from "../../analysis/compare/trends.js";
import { leaderboardOf } from "../../analysis/leaderboard/leaderboard.js";
import { renderLeaderboard } from "../../analysis/leaderboard/render.js";
import { runsBelow } from "../../analysis/leaderboard/run-dirs.js";
import { MOVED_EACH_WAY, renderComparison } from "../../analysis/report/comparison.js";
import { isFile } from "../../core/is-file.js";
import { NOT_COMPARED, refuseFeed } from "../../store/feed/refuse.js";
import { INDEX, RESULTS } from "../../store/files.js";
import { loadRun, type SavedRun } from "../../store/load-run.js";
import { requireRunHeader } from "../../store/resume.js";
import { renderTrends } from "../print/trends.js";
import { print, printJson } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { compareEntries, isForEntries } from "./entries.js";
import type { CompareFlags } from "./flags.js";
import { logGate, STATUS_OF_GATE } from "./gate.js";

/** Runs `rollpool compare`, and returns its exit status. */
export async function compare(paths: readonly string[], flags: CompareFlags): Promise<number> {
  const [a = "", b] = paths;
  const isPair = b !== undefined && paths.length === 2 && !flags.leaderboard;
  if (isPair && isForEntries(a, b, flags)) return compareEntries(a, b, flags);
  const folder = paths.find((path) => runsBelow(path).length > 0);
  const onlyRanks = flags.leaderboard === true || folder !== undefined;
  if (!onlyRanks && b === undefined) {
    requireRunHeader(a);
    throw new UsageError("missing required argument 'b'. Give a second run, or a folder of runs.");
  }
  if (isPair && !onlyRanks) return comparePair(a, b, flags);
  if (flags.failOnRegression || flags.moved !== undefined) {
    const name = flags.failOnRegression ? "--fail-on-regression" : "--moved";
    if (flags.leaderboard) throw new UsageError(`${name} is for a comparison of two runs. Leave out --leaderboard.`);
    const got = folder === undefined ? paths.length : `${folder}, a folder of runs such as ${runsBelow(folder)[0]}`;
    throw new UsageError(`${name} takes two runs (got ${got}). Give the old run or matrix, then the new.`);
  }
  await (onlyRanks ? showLeaderboard(paths, flags) : showTrends(paths, flags));
  return 0;
}

async function comparePair(a: string, b: string, { json, failOnRegression, by, moved }: CompareFlags): Promise<number> {
  const comparison = await compareRuns(a, b, { by, moved });
  const { num_pairs, metrics, gate } = comparison;
  const leaderboard = comparison.a.model === comparison.b.model ? null : await leaderboardOf([a, b]);
  if (json) printJson({ ...comparison, leaderboard });
  else print(renderComparison(comparison, moved !== undefined));
  const hasMore = moved === undefined && Math.max(comparison.num_worse, comparison.num_better) > MOVED_EACH_WAY;
  if (!json && hasMore) print("\nAdd --moved all to list every example that moved.");
  // The comparison has already said what the leaderboard's notes would.
  if (!json && leaderboard) print(`\n${renderLeaderboard({ ...leaderboard, notes: [] })}`);
  if (num_pairs === 0 && Object.values(metrics).every((metric) => metric.num_pairs === 0))
    throw new UsageError("Nothing could be compared: no example has a score in both runs. Run both on the same rows.");
  if (!failOnRegression) return 0;
  logGate(gate);
  return STATUS_OF_GATE[gate.status];
}

async function showLeaderboard(paths: readonly string[], { json, by }: CompareFlags): Promise<void> {
  const leaderboard = await leaderboardOf(paths, { by });
  if (json) printJson({ leaderboard });
  else print(renderLeaderboard(leaderboard));
}

async function showTrends(dirs: readonly string[], { json, by }: CompareFlags): Promise<void> {
  const runs: SavedRun[] = [];
  for (const dir of dirs) {
    const run = await loadRun(dir);
    refuseFeed(dir, run.metadata, NOT_COMPARED);
    runs.push(run);
  }
  const headers = runs.map((run) => run.metadata);
  const trends = trendsOf(headers);
  for (const [at, run] of runs.entries()) if (!run.finished) trends.notes.push(`${dirs[at]} is not finished.`);
  const areRivals = new Set(headers.map(({ model, env_id }) => JSON.stringify([model, env_id]))).size > 1;
  // A trend needs only each run's metadata, which may be all that was kept.
  const bare = dirs.find((dir, at) => runs[at]?.finished && !isFile(join(dir, INDEX)) && !isFile(join(dir, RESULTS)));
  if (areRivals && bare !== undefined) trends.notes.push(`There is no leaderboard, because ${bare} has no ${INDEX}.`);
  const isRanked = by !== undefined || (areRivals && bare === undefined);
  const leaderboard = isRanked ? await leaderboardOf(dirs, { by }) : null;
  if (json) printJson({ ...trends, leaderboard });
  else print([renderTrends(trends, dirs), ...(leaderboard ? [renderLeaderboard(leaderboard)] : [])].join("\n\n"));
}
