import type { Column, Spread, Table, Target } from "../harness/bench.js";

export interface Results {
  machine: string;
  data: string;
  contestants: Record<string, { version: string; settings: string }>;
  tables: Table[];
  targets: Target[];
}

const HEADINGS: Record<Column, string> = {
  wallS: "Time, s",
  batchesPerS: "Batches/s",
  trialsPerMinute: "Trials/min",
  wholeRolloutsPerS: "Rollouts/s",
  firstResultS: "First result, s",
  rolloutsPerS: "Rollouts/s",
  stepsPerS: "Steps/s",
  refusedPercent: "Requests refused, %",
  failedRollouts: "Failed rollouts",
  callsOverNeeded: "Calls made over calls needed",
  commandMs: "A command, ms",
  callsPerS: "Model calls/s",
  cpuUsPerRollout: "Steady CPU a rollout, µs",
  serverShare: "Share that the server sees",
  arrivalsPerS: "Rollouts/s",
  peakMiB: "Peak memory, MiB",
  resultBytes: "Result, bytes",
  loopDelayMs: "Caller's loop delay (p99), ms",
};

export function figure(value: number): string {
  return value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

function cell(spread: Spread | undefined): string {
  if (!spread) return "";
  const { median, min, max } = spread;
  return figure(min) === figure(max) ? figure(median) : `${figure(median)} (${figure(min)}–${figure(max)})`;
}

function table(rows: string[][]): string {
  const [head = [], ...body] = rows;
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function measuredRow({ measure, value, unit }: Target): string[] {
  return [measure, `${figure(value)}${unit}`];
}

function targetRow(target: Target): string[] {
  const { value, unit, bound } = target;
  const goal = "atLeast" in bound ? `at least ${figure(bound.atLeast)}` : `at most ${figure(bound.atMost)}`;
  const isMet = "atLeast" in bound ? value >= bound.atLeast : value <= bound.atMost;
  return [...measuredRow(target), `${goal}${unit}`, isMet ? "yes" : "**no**"];
}

function report({ machine, data, contestants, tables }: Results, measures: string[][]): string {
  const sections = [`Measured on ${machine}. Data: ${data}.`];
  const described = Object.entries(contestants)
    .filter(([, { settings }]) => settings !== "")
    .map(([name, { version, settings }]) => [name, version, settings]);
  if (described.length > 0) sections.push(table([["Contestant", "Version", "Settings"], ...described]));
  sections.push(table(measures));
  for (const { title, columns, rows } of tables) {
    const head = ["", ...columns.map((column) => HEADINGS[column]), "Runs"];
    const body = rows.map(({ name, runs, values }) => [
      name,
      ...columns.map((column) => cell(values[column])),
      String(runs),
    ]);
    sections.push(`### ${title}`, table([head, ...body]));
  }
  return `${sections.join("\n\n")}\n`;
}

/** The report for whoever runs the benchmark, which sets each measure against its target. */
export function toMarkdown(results: Results): string {
  return report(results, [["Measure", "Measured", "Target", "Met"], ...results.targets.map(targetRow)]);
}

/** The report for the manual, which leaves the targets out because they tell a user nothing about the product. */
export function toManualMarkdown(results: Results): string {
  return report(results, [["Measure", "Measured"], ...results.targets.map(measuredRow)]);
}
