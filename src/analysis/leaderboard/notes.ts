import { entryOf } from "../../core/maps.js";
import { unstartedEntries } from "../../store/matrix.js";
import { environmentNotes } from "../compare/settings.js";
import { count, counted, listOf } from "../report/text.js";
import type { Entrant } from "./entrants.js";
import type { ScoredRun } from "./scored-run.js";
import type { Leaderboard, LeaderboardRow } from "./shapes.js";

type Figures = Pick<Leaderboard, "sources" | "rows">;

/** Returns a sentence for each thing that the figures leave out, and for each way in which they were not made alike. */
export function leaderboardNotes({ sources, rows }: Figures, entrants: readonly Entrant[]): string[] {
  const unscored = sources.filter((_, at) => rows.every(({ cells }) => (cells[at]?.mean ?? null) === null));
  return [
    ...(unscored.length > 0 ? [`No row has a reward in ${listOf(unscored)}, which the means leave out.`] : []),
    ...rows.flatMap((row) => rowNotes(row, sources, new Set(unscored))),
    ...unlikeRuns(entrants),
  ];
}

/** Names the entries that a matrix among the paths lists, and has no run for. */
export function absentEntries(paths: readonly string[]): string[] {
  return paths.flatMap(unstartedEntries).map((name) => `${name} has no row, because its run saved nothing.`);
}

function rowNotes(row: LeaderboardRow, sources: readonly string[], unscored: ReadonlySet<string>): string[] {
  const cells = sources.flatMap((source, at) => (unscored.has(source) ? [] : { source, cell: row.cells[at] }));
  const missing = cells.flatMap(({ source, cell }) => ((cell?.mean ?? null) === null ? source : []));
  const partial = cells.flatMap(({ source, cell }) =>
    cell?.partial && cell.mean !== null ? `${source} (${count(cell.num_scored)} scored)` : [],
  );
  return [
    ...row.runs.map((run) => !run.finished && `${row.label} is not finished in ${run.dir}.`),
    missing.length > 0 && `${row.label} has no mean, because it has no reward in ${listOf(missing)}.`,
    partial.length > 0 &&
      `${row.label} lacks examples that another row has, in ${listOf(partial)}. Its gaps use only those that both have.`,
    row.num_errors > 0 && `Left out of the means: ${counted(row.num_errors, "rollout")} that failed for ${row.label}.`,
  ].filter((note) => note !== false);
}

/** Runs that share a column should have been scored alike. */
function unlikeRuns(entrants: readonly Entrant[]): string[] {
  const bySource = new Map<string | null, ScoredRun[]>();
  for (const run of entrants.flatMap(({ runs }) => runs)) {
    for (const source of new Set(run.groups.map((group) => group.source)))
      entryOf(bySource, source, () => []).push(run);
  }
  const sourcesByNote = new Map<string, string[]>();
  for (const [source, runs] of bySource) {
    for (const note of environmentNotes(runs.map((run) => run.metadata))) {
      entryOf(sourcesByNote, note, () => []).push(source ?? "");
    }
  }
  return Array.from(sourcesByNote, ([note, sources]) => `${note} This affects ${listOf(sources)}.`);
}
