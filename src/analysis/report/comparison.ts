// Turns a comparison into sentences and table cells, which the terminal and the Markdown report each lay out.

import type { Interval } from "../../store/statistics/interval.js";
import { areLabels } from "../../store/statistics/label-sources.js";
import type { ComparedRun, Comparison, Difference, MovedExample, Place, Significance } from "../compare/comparison.js";
import { count, counted, figure, listOf, oneLine, signed, table } from "./text.js";

/** An environment may name any number of metrics or sources. `--json` has them all. */
const MAX_ROWS = 40;
/** A breakdown was asked for, so it gets more room: enough for MMLU's subjects and BBH's tasks together. */
const MAX_VALUES = 100;
export const MOVED_EACH_WAY = 5;

/** The first row is the heading. */
export interface Table {
  rows: string[][];
  /** The columns that hold figures, which are aligned to the right. */
  right: number[];
}

/** Makes text from a model, an environment or a user safe to show, on one line. */
export type Quote = (text: string, maxLength?: number) => string;

export function range(interval: Interval | null, show = figure): string {
  return interval ? `${show(interval.low)} to ${show(interval.high)}` : "none";
}

export function capped(rows: string[][]): string[][] {
  return rows.length > MAX_ROWS ? [...rows.slice(0, MAX_ROWS), [`and ${count(rows.length - MAX_ROWS)} more`]] : rows;
}

/** The rows of a breakdown. Of too many values to read, only those that weigh most are kept, in their order. */
export function valueRows<T>(
  values: readonly T[],
  weightOf: (one: T) => number,
  rowOf: (one: T) => string[],
): string[][] {
  if (values.length <= MAX_VALUES) return values.map(rowOf);
  const heaviest = new Set(values.toSorted((x, y) => weightOf(y) - weightOf(x)).slice(0, MAX_ROWS));
  const rest = `and ${count(values.length - MAX_ROWS)} more`;
  return [...values.filter((one) => heaviest.has(one)).map(rowOf), [rest]];
}

/** Names a value of a breakdown. */
export function valueLabel(value: string | null, quote: Quote): string {
  if (value === null) return "(none)";
  return value.trim() === "" ? "(empty)" : quote(value, 60);
}

export function metricLabel(name: string, hidden: boolean, quote: Quote): string {
  return `${quote(name, 60)}${hidden ? " (hidden)" : ""}`;
}

export function sizeOf(run: Pick<ComparedRun, "num_examples" | "num_rollouts" | "num_errors">): string {
  return `${counted(run.num_examples, "example")}, ${counted(run.num_rollouts, "rollout")}, ${counted(run.num_errors, "error")}`;
}

export function conclusion(comparison: Comparison, quote: Quote = oneLine): string[] {
  const { regressed_sources: regressed, unchecked_sources: unchecked } = comparison.gate;
  const names = (sources: readonly string[]): string => listOf(sources.map((name) => quote(name, 60)));
  const [verdict = "", ...counts] = overallConclusion(comparison);
  // With one source, the verdict has said it all.
  const hasSeveral = Object.keys(comparison.sources).length > 1;
  return [
    verdict,
    ...(regressed.length > 0 && hasSeveral ? [`B is clearly worse in ${names(regressed)}.`] : []),
    ...(unchecked.length > 0 ? [`B has too few rewards to compare in ${names(unchecked)}.`] : []),
    ...counts,
  ];
}

function overallConclusion({ difference, stderr, interval, num_pairs, num_better, num_worse }: Comparison): string[] {
  if (difference === null) return ["The rewards cannot be compared: no example has a reward in both runs."];
  const size = `${signed(difference)} over ${counted(num_pairs, "pair")}`;
  if (!interval) return [`Too few pairs to tell: B minus A is ${size}.`];
  return [
    `${verdictOf(interval)}: ${size} (standard error ${figure(stderr)}, 95% interval ${range(interval, signed)}).`,
    `Examples: ${count(num_better)} better, ${count(num_worse)} worse, ${count(num_pairs - num_better - num_worse)} the same.`,
  ];
}

function verdictOf({ low, high }: Interval): string {
  if (low > 0) return "B is better";
  return high < 0 ? "B is worse" : "No clear difference";
}

export function comparisonTables(comparison: Comparison, quote: Quote, everyMove = false): Table[] {
  const { sources, metrics, moved, breakdown } = comparison;
  const row = (name: string, one: Difference): string[] => [
    name,
    figure(one.mean_a),
    figure(one.mean_b),
    signed(one.difference),
    figure(one.stderr),
    range(one.interval, signed),
    count(one.num_pairs),
  ];
  const testedRow = (name: string, one: Difference & Significance): string[] => [...row(name, one), ...clearMark(one)];
  // Of sources that are only labels, just those with a clear change are worth a line.
  const hasLabels = areLabels(Object.keys(sources).length, comparison.num_pairs);
  const listed = Object.entries(sources).filter(([, one]) => one.clear || !hasLabels);
  const sourceRow = ([name, one]: (typeof listed)[number]): string[] => testedRow(`Reward in ${quote(name, 60)}`, one);
  const bySource = valueRows(listed, ([, one]) => weightOf(one), sourceRow);
  const byMetric = Object.entries(metrics)
    .filter(([, one]) => one.num_pairs > 0)
    .map(([name, one]) => row(metricLabel(name, one.hidden, quote), one));
  const heading = ["", "A", "B", "B - A", "Std. error", "95% interval", "Pairs"];
  const figures = [heading, row("Reward", comparison), ...bySource, ...capped(byMetric)];
  const byValue = breakdown && [
    [`By ${quote(breakdown.by, 60)}`, ...heading.slice(1)],
    ...valueRows(breakdown.values, weightOf, (one) => testedRow(valueLabel(one.value, quote), one)),
  ];
  return [
    ...(comparison.num_pairs + byMetric.length > 0 ? [figureTable(figures)] : []),
    ...(byValue ? [figureTable(byValue)] : []),
    ...(moved.length > 0 ? [movedTable(moved, quote, everyMove ? moved.length : MOVED_EACH_WAY)] : []),
  ];
}

function clearMark({ clear, difference }: Difference & Significance): string[] {
  if (!clear) return [];
  return [(difference ?? 0) < 0 ? "clearly worse" : "clearly better"];
}

/** A table that must be cut keeps the clear losses, then the clear gains, and then the largest of the rest. */
function weightOf({ clear, difference, num_pairs }: Difference & Significance): number {
  if (!clear) return num_pairs;
  return (difference ?? 0) < 0 ? Number.MAX_SAFE_INTEGER : Number.MAX_SAFE_INTEGER - 1;
}

/** Adds a heading for the marks, if any row has one. */
function figureTable([heading = [], ...rows]: string[][]): Table {
  const hasMarks = rows.some((cells) => cells.length > heading.length);
  return { rows: [hasMarks ? [...heading, "Corrected test"] : heading, ...rows], right: [1, 2, 3, 4, 5, 6] };
}

function movedTable(moved: readonly MovedExample[], quote: Quote, most: number): Table {
  const largest = (sign: number) => moved.filter((one) => Math.sign(one.difference) === sign).slice(0, most);
  const rows = [...largest(-1), ...largest(1)].map(({ a, b, difference, prompt }) => [
    whereIs(a, b, quote),
    figure(a.reward),
    figure(b.reward),
    signed(difference),
    quote(prompt ?? "", 60),
  ]);
  return { rows: [["Moved most", "A", "B", "B - A", "Prompt"], ...rows], right: [1, 2, 3] };
}

function whereIs(a: Place, b: Place, quote: Quote): string {
  return [
    ...(b.source === null ? [] : [quote(b.source, 20)]),
    ...(b.example_id === b.row ? [] : [`id ${quote(String(b.example_id), 24)}`]),
    a.row === b.row ? `row ${b.row}` : `row ${a.row} in A and ${b.row} in B`,
  ].join(", ");
}

export function remarks({ findings, notes }: Pick<Comparison, "findings" | "notes">): string[] {
  return [
    ...findings.map(({ message }) => `Warning: ${oneLine(message, 600)}`),
    ...notes.map((note) => `Note: ${oneLine(note, 600)}`),
  ];
}

/** With `everyMove`, it lists all the moved examples that the comparison holds. */
export function renderComparison(comparison: Comparison, everyMove = false): string {
  const runs = Object.entries({ A: comparison.a, B: comparison.b }).map(([name, run]) => [
    name,
    oneLine(run.dir, 200),
    `${oneLine(run.env_id)} with ${oneLine(run.model ?? "no model")}`,
    sizeOf(run),
  ]);
  const tables = comparisonTables(comparison, oneLine, everyMove).map(({ rows, right }) => table(rows, right));
  return paragraphs([table(runs), conclusion(comparison), ...tables, remarks(comparison)]);
}

export function paragraphs(blocks: readonly (readonly string[])[]): string {
  return blocks.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
}
