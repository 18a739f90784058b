import type { Metadata } from "../../records/metadata.js";
import { runInterval } from "../../store/statistics/interval.js";
import { hasLabelSources } from "../../store/statistics/label-sources.js";
import type { Breakdown } from "../breakdown/breakdown.js";
import { breakdownTable } from "../breakdown/render.js";
import type { Comparison } from "../compare/comparison.js";
import type { Leaderboard } from "../leaderboard/shapes.js";
import { leaderboardTables, legend } from "../leaderboard/tables.js";
import type { BatchPlots } from "../view/portable/shapes.js";
import {
  capped,
  comparisonTables,
  conclusion,
  metricLabel,
  paragraphs,
  range,
  remarks,
  sizeOf,
  type Table,
} from "./comparison.js";
import { costText, roleCosts } from "./cost.js";
import { causesOf, type RowCause } from "./failures.js";
import { code, codeInCell, prose } from "./markdown-text.js";
import { passCell, passLines } from "./pass-rates.js";
import { labelSourcesText } from "./sources.js";
import { count, figure, percent } from "./text.js";
import { runTime } from "./time.js";

interface Extras {
  causes?: readonly RowCause[];
  breakdown?: Breakdown | undefined;
  batches?: BatchPlots | null;
}

/** Describes a run for a pull request. If there is a comparison, this run is its B. */
export function markdownReport(
  metadata: Metadata,
  comparison?: Comparison,
  finished = true,
  extras: Extras = {},
): string {
  const { causes = [], breakdown, batches } = extras;
  const caveat = finished ? [] : ["**This run is not finished.** The figures cover what it has saved so far."];
  const tables = [...runTables(metadata, causes), ...(breakdown ? [breakdownTable(breakdown, codeInCell)] : [])];
  const blocks = [
    ...headline(metadata, finished),
    caveat,
    ...(batches ? feedBlocks(batches) : []),
    ...tables.map(markdownTable),
  ];
  return `${paragraphs(comparison ? [...blocks, ...comparisonBlocks(comparison)] : blocks)}\n`;
}

export function markdownLeaderboard(board: Leaderboard): string {
  const tables = leaderboardTables(board, codeInCell).map(markdownTable);
  const notes = remarks({ findings: [], notes: board.notes }).map((line) => `- ${prose(line)}`);
  return `${paragraphs([["### Leaderboard"], ...tables, legend(board), notes])}\n`;
}

function feedBlocks({ indexes, findings, notes }: BatchPlots): string[][] {
  const cover = `This is a feed's record. Its figures are means over all its batches (${count(indexes.length)}), whatever their weights.`;
  return [
    [cover, ...notes.map((note) => prose(note))],
    findings.map(({ message }) => `- **Warning:** ${prose(message)}`),
  ];
}

function headline(metadata: Metadata, finished: boolean): string[][] {
  const { env_id, model, scripted_policy, avg_reward, stderr, num_errors, num_truncated } = metadata;
  const interval = runInterval(metadata);
  const spread = interval ? ` (standard error ${figure(stderr)}, 95% interval ${range(interval)})` : "";
  const rates = passLines(metadata, code);
  const facts = [
    `${sizeOf(metadata)}${num_truncated > 0 ? `, ${count(num_truncated)} truncated` : ""}`,
    num_errors > 0 && `Reward if errors count as zero: ${figure(metadata.avg_reward_errors_as_zero)}`,
    rates.length > 0 && `${rates.join("; ")}, where a reward of ${metadata.pass_threshold} or more passes`,
    roleCosts(metadata).length > 0 && `Cost: ${costText(metadata.cost_usd)}`,
    hasLabelSources(metadata) && `Sources: ${labelSourcesText(metadata)}`,
    finished && `Time: ${runTime(metadata)}`,
  ];
  return [
    [`### ${code(env_id, 200)} with ${scripted_policy ? "its scripted policy" : policy(model)}`],
    [avg_reward === null ? "**No rollout was scored**" : `**Reward ${figure(avg_reward)}**${spread}`],
    facts.flatMap((fact) => (fact ? `- ${fact}` : [])),
  ];
}

function policy(model: string | null): string {
  return model === null ? "no model" : code(model);
}

function runTables(metadata: Metadata, causes: readonly RowCause[]): Table[] {
  const metrics = Object.entries(metadata.avg_metrics).map(([name, mean]) => [
    metricLabel(name, metadata.hidden_metrics.includes(name), codeInCell),
    figure(mean),
  ]);
  const sources = Object.entries(hasLabelSources(metadata) ? {} : metadata.sources).map(([name, one]) => [
    codeInCell(name),
    figure(one.avg_reward),
    range(runInterval(one)),
    count(one.num_rollouts),
    count(one.num_errors),
    passCell(one, code),
  ]);
  const shares = (title: string, counts: Record<string, number>): Table => {
    const rows = Object.entries(counts)
      .sort(([, a], [, b]) => b - a)
      .map(([name, rollouts]) => [codeInCell(name), count(rollouts), percent(rollouts, metadata.num_rollouts)]);
    return { rows: [[title, "Rollouts", "Share"], ...capped(rows)], right: [1, 2] };
  };
  const warnings = metadata.warnings.map((one) => [
    `${codeInCell(one.code)} in ${codeInCell(one.name)}`,
    count(one.count),
  ]);
  return [
    {
      rows: [["Source", "Reward", "95% interval", "Rollouts", "Errors", "Pass rate"], ...capped(sources)],
      right: [1, 2, 3, 4],
    },
    { rows: [["Metric", "Mean"], ...capped(metrics)], right: [1] },
    shares("Stopped by", metadata.stop_conditions),
    shares("Error", metadata.errors),
    causeTable(metadata, causes),
    { rows: [["Warning", "Rollouts"], ...capped(warnings)], right: [1] },
  ];
}

function causeTable({ errors }: Metadata, causes: readonly RowCause[]): Table {
  const rows = Object.entries(errors).flatMap(([name, total]) => {
    const { shown, rest } = causesOf(name, total, causes);
    const lines = shown.map((one) => [codeInCell(`${name}: ${one.text}`, 400), count(one.count), String(one.first)]);
    return shown.length > 0 && rest > 0 ? [...lines, [`${codeInCell(name)}, other causes`, count(rest), ""]] : lines;
  });
  return { rows: [["Cause", "Rollouts", "First row"], ...capped(rows)], right: [1, 2] };
}

function comparisonBlocks(comparison: Comparison): string[][] {
  const { a } = comparison;
  return [
    [`### Against ${code(a.env_id, 200)} with ${policy(a.model)}`],
    [`A is that run: ${sizeOf(a)}. B is this one.`],
    ...conclusion(comparison, code).map((line) => [line]),
    remarks(comparison).map((line) => `- ${prose(line)}`),
    ...comparisonTables(comparison, codeInCell).map(markdownTable),
  ];
}

function markdownTable({ rows: [heading = [], ...rows], right }: Table): string[] {
  const rule = heading.map((_, at) => (right.includes(at) ? "--:" : ":--"));
  return rows.length === 0 ? [] : [heading, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`);
}
