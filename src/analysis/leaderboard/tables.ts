// Turns a leaderboard into table cells, which the terminal and the Markdown report each lay out.

import { type Quote, range, type Table, valueLabel, valueRows } from "../report/comparison.js";
import { costText } from "../report/cost.js";
import { count, figure, listOf, percent, signed } from "../report/text.js";
import type { Cell, Gap, Leaderboard, LeaderboardRow, RowGaps, Score } from "./shapes.js";

/** With more sources than this, each gets a line of a second table instead of a column. */
const MAX_SOURCE_COLUMNS = 6;
/** With more rows than this, only the gaps between neighbours are listed. */
const MAX_ROWS_FOR_ALL_GAPS = 5;
const MAX_LABEL_LENGTH = 100;

export function leaderboardTables(board: Leaderboard, quote: Quote): Table[] {
  const { sources, rows, gaps, breakdown } = board;
  const tables = [rankingTable(board, quote)];
  if (sources.length > MAX_SOURCE_COLUMNS) {
    const lines = sources.map((source, at) => ({
      name: quote(source, 60),
      cells: rows.map((row) => row.cells[at] ?? null),
      gaps: gaps.flatMap((gap) => gap.sources[at] ?? []),
    }));
    tables.push(sliceTable("Source", lines, board, quote));
  }
  if (gaps.length > 0) tables.push(gapTable(board, quote));
  if (breakdown) {
    const lines = breakdown.values.map((one) => ({ ...one, name: valueLabel(one.value, quote) }));
    tables.push(sliceTable(`By ${quote(breakdown.by, 60)}`, lines, board, quote));
  }
  return tables;
}

/** Says how to read the tables. */
export function legend({ rows, gaps, sources, breakdown }: Leaderboard): string[] {
  const cells = [...rows.flatMap((row) => row.cells), ...(breakdown?.values.flatMap((one) => one.cells) ?? [])];
  return [
    `± gives the 95% interval.${sources.length > 1 ? " The mean counts each source once." : ""}`,
    gaps.length > 0 &&
      "A gap is clear if a paired test gives p < 0.05 after Holm's correction. Only a clear gap lowers a rank.",
    cells.some((cell) => cell?.partial && cell.mean !== null) &&
      "A figure marked * covers fewer examples than the others beside it.",
  ].filter((line) => line !== false);
}

function scoreText({ mean, interval, partial }: Score): string {
  if (mean === null) return "none";
  return `${figure(mean)}${interval ? ` ± ${figure(interval.high - mean)}` : ""}${partial ? "*" : ""}`;
}

export function cellText(cell: Cell | null): string {
  if (cell === null) return "not run";
  return cell.mean === null && cell.num_errors > 0 ? "failed" : scoreText(cell);
}

function rankingTable({ sources, rows }: Leaderboard, quote: Quote): Table {
  const columns = sources.length > MAX_SOURCE_COLUMNS ? [] : sources;
  const hasMean = sources.length !== 1;
  const share = (part: number, row: LeaderboardRow): string =>
    part === 0 ? "0" : `${count(part)} (${percent(part, row.num_rollouts)})`;
  const heading = [
    "Rank",
    "Model",
    ...(hasMean ? ["Mean"] : []),
    ...columns.map((source) => quote(source, 60)),
    "Errors",
    "Truncated",
    "Cost",
  ];
  const lines = rows.map((row) => [
    row.rank === null ? "" : String(row.rank),
    quote(row.label, MAX_LABEL_LENGTH),
    ...(hasMean ? [scoreText(row.overall)] : []),
    ...columns.map((_, at) => cellText(row.cells[at] ?? null)),
    share(row.num_errors, row),
    share(row.num_truncated, row),
    costText(row.cost_usd),
  ]);
  return { rows: [heading, ...lines], right: [...heading.keys()].filter((at) => at !== 1) };
}

export function listedGaps({ rows, gaps }: Leaderboard): RowGaps[] {
  return rows.length <= MAX_ROWS_FOR_ALL_GAPS ? gaps : gaps.filter(({ a, b }) => b === a + 1);
}

export function clearSources(gap: RowGaps, sources: readonly string[], quote: Quote): string {
  const named = gap.sources.flatMap(({ clear, difference }, at) =>
    clear ? `${quote(sources[at] ?? "", 60)} ${signed(difference)}` : [],
  );
  return listOf(named, MAX_SOURCE_COLUMNS);
}

export function pairsText({ overall: { num_pairs, num_sources } }: RowGaps, sources: readonly string[]): string {
  const cover =
    num_sources > 0 && num_sources < sources.length ? ` in ${num_sources} of ${sources.length} sources` : "";
  return `${count(num_pairs)}${cover}`;
}

function gapTable(board: Leaderboard, quote: Quote): Table {
  const { sources, rows } = board;
  const hasAll = rows.length <= MAX_ROWS_FOR_ALL_GAPS;
  const label = (place: number): string => quote(rows[place]?.label ?? "", MAX_LABEL_LENGTH);
  const hasSources = sources.length > 1;
  const lines = listedGaps(board).map((gap) => [
    `${label(gap.a)} over ${label(gap.b)}`,
    signed(gap.overall.difference),
    range(gap.overall.interval, signed),
    pairsText(gap, sources),
    verdictOf(gap.overall),
    ...(hasSources ? [clearSources(gap, sources, quote)] : []),
  ]);
  const heading = [hasAll ? "Gap" : "Gap to the next", "Size", "95% interval", "Pairs", "Verdict"];
  return { rows: [[...heading, ...(hasSources ? ["Clear in"] : [])], ...lines], right: [1, 2, 3] };
}

export function verdictOf({ p_adjusted, clear }: Gap): string {
  if (p_adjusted === null) return "too few pairs";
  const chance = p_adjusted < 0.001 ? "p < 0.001" : `p = ${p_adjusted.toFixed(3)}`;
  return `${clear ? "clear" : "not clear"} (${chance})`;
}

interface Line {
  name: string;
  cells: (Cell | null)[];
  gaps: Gap[];
}

/** Has a line for each source or value, and a column for each model. */
function sliceTable(title: string, lines: Line[], board: Leaderboard, quote: Quote): Table {
  const labels = board.rows.map((row) => quote(row.label, MAX_LABEL_LENGTH));
  const hasGaps = board.gaps.length > 0;
  const clearGaps = (gaps: readonly Gap[]): string[] =>
    board.gaps.flatMap(({ a, b }, at) => {
      const gap = gaps[at];
      if (!gap?.clear) return [];
      return (gap.difference ?? 0) > 0 ? `${labels[a]} over ${labels[b]}` : `${labels[b]} over ${labels[a]}`;
    });
  const sizeOf = ({ cells }: Line): number => Math.max(...cells.map((cell) => cell?.num_examples ?? 0));
  const rows = valueRows(lines, sizeOf, (line) => [
    line.name,
    count(sizeOf(line)),
    ...line.cells.map(cellText),
    ...(hasGaps ? [listOf(clearGaps(line.gaps), 3)] : []),
  ]);
  const heading = [title, "Examples", ...labels, ...(hasGaps ? ["Clear gaps"] : [])];
  return { rows: [heading, ...rows], right: [1, ...labels.map((_, at) => at + 2)] };
}
