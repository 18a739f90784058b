// The HTML of a report: the page, with what it is to show inside it.
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { listedGaps } from "../leaderboard/tables.js";
import { pageRankingOf } from "./board.js";
import { pageDocument } from "./document.js";
import { columnsToEmbed, embedComparison, embedRun } from "./embed.js";
import { comparedRuns } from "./portable/rivals.js";
import type { BoardView, Embedded, EmbeddedComparison, EmbeddedRun, RunView } from "./portable/shapes.js";
import { listed, RunReader } from "./run-reader.js";
import { mergesOf } from "./shards.js";

/** This keeps a report small enough to attach to a message, and to open at once. */
const MAX_BYTES = 20 * 2 ** 20;
/** A report lists this many examples that got worse, and as many that got better. Its comparisons share them. */
const MAX_MOVED = 5000;

export interface PageOptions {
  /** The most transcripts of each run. */
  maxRollouts: number;
  /** The column that the page opens broken down by. */
  by?: string | undefined;
}

type Page = Embedded & { html: string };

/** The page of one run, and of its comparison with a baseline. */
export async function runPage(dir: string, baseline: string | undefined, options: PageOptions): Promise<Page> {
  const own = new RunReader(basename(resolve(dir)), dir);
  const columns = columnsToEmbed([own], options.by);
  if (baseline === undefined) return pageOf([own], { columns, comparisons: [], boards: [] }, options);
  const name = basename(resolve(baseline));
  const other = new RunReader(name === own.name ? `${name} (baseline)` : name, baseline, { mayLackResults: true });
  const comparisons = [await embedComparison(other, own, columns, MAX_MOVED)];
  return pageOf([own, other], { columns, comparisons, boards: [] }, options);
}

/** The page of several runs, which opens on their leaderboard. Each gap that it lists has its comparison. */
export async function leaderboardPage(
  dirs: readonly string[],
  notes: readonly string[],
  options: PageOptions,
): Promise<Page> {
  const root = commonFolder(dirs);
  const readers = dirs.map(
    (dir) => new RunReader(relative(root, resolve(dir)).replaceAll(sep, "/"), dir, { mayLackResults: true }),
  );
  const runs: { dir: string; view: RunView }[] = [];
  for (const reader of readers) runs.push({ dir: reader.dir, view: await reader.view(Number.POSITIVE_INFINITY) });
  const merged = mergesOf(runs.map(({ view }) => view));
  const wholes = readers.filter(({ name }) => !merged.has(name));
  const columns = columnsToEmbed(wholes, options.by);
  const ranking = await pageRankingOf(runs);
  const board = await ranking.boardBy(undefined);
  const boards = [board];
  for (const by of columns) boards.push(await ranking.boardBy(by));
  const pairs = rivalRuns(board, wholes);
  const comparisons: EmbeddedComparison[] = [];
  for (const [a, b] of pairs) {
    comparisons.push(await embedComparison(a, b, columns, Math.ceil(MAX_MOVED / pairs.length)));
  }
  return pageOf(
    wholes,
    { columns, comparisons, boards: boards.map((one) => ({ ...one, notes: [...notes, ...one.notes] })) },
    options,
  );
}

/** A run is named by its path under this folder, so that names differ and yet do not say where the runs are kept. */
function commonFolder(dirs: readonly string[]): string {
  const parents = dirs.map((dir) => dirname(resolve(dir)));
  let folder = parents[0] ?? "";
  const holdsAll = (): boolean => parents.every((parent) => join(parent, sep).startsWith(join(folder, sep)));
  while (!holdsAll() && dirname(folder) !== folder) folder = dirname(folder);
  return folder;
}

function rivalRuns(board: BoardView, readers: readonly RunReader[]): [RunReader, RunReader][] {
  return listedGaps(board).flatMap((gap): [RunReader, RunReader][] => {
    const [a, b] = comparedRuns(board, gap).map((name) => readers.find((reader) => reader.name === name));
    return a && b ? [[a, b]] : [];
  });
}

async function pageOf(
  readers: readonly RunReader[],
  parts: Pick<Embedded, "columns" | "comparisons" | "boards">,
  { maxRollouts, by }: PageOptions,
): Promise<Page> {
  const budget = { rollouts: maxRollouts, bytes: MAX_BYTES / readers.length };
  const runs: EmbeddedRun[] = [];
  for (const reader of readers) runs.push(await embedRun(reader, { ...parts, budget }));
  const list = { folder: "", runs: runs.map(({ view }) => listed(view)), unreadable: [], notices: [] };
  const embedded = { ...parts, list, runs, by: by ?? null };
  return { ...embedded, html: pageDocument(embedded).html };
}
