import type { Metadata } from "../../records/metadata.js";
import { runInterval } from "../../store/statistics/interval.js";
import type { Comparison } from "../compare/comparison.js";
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
import { code, codeInCell, prose } from "./markdown-text.js";
import { count, figure, percent } from "./text.js";

/** Describes a run for a pull request. If there is a comparison, this run is its B. */
export function markdownReport(metadata: Metadata, comparison?: Comparison, finished = true): string {
  const caveat = finished ? [] : ["**This run is not finished.** The figures cover what it has saved so far."];
  const blocks = [...headline(metadata), caveat, ...runTables(metadata).map(markdownTable)];
  return `${paragraphs(comparison ? [...blocks, ...comparisonBlocks(comparison)] : blocks)}\n`;
}

function headline(metadata: Metadata): string[][] {
  const { env_id, model, scripted_policy, avg_reward, stderr, num_errors, num_truncated, pass_at_k } = metadata;
  const interval = runInterval(metadata);
  const spread = interval ? ` (standard error ${figure(stderr)}, 95% interval ${range(interval)})` : "";
  const rates = Object.entries(pass_at_k).map(([k, rate]) => `${code(`pass@${k}`)} ${figure(rate)}`);
  const facts = [
    `${sizeOf(metadata)}${num_truncated > 0 ? `, ${count(num_truncated)} truncated` : ""}`,
    num_errors > 0 && `Reward if errors count as zero: ${figure(metadata.avg_reward_errors_as_zero)}`,
    rates.length > 0 && `${rates.join(", ")}, where a reward of ${metadata.pass_threshold} or more passes`,
    roleCosts(metadata).length > 0 && `Cost: ${costText(metadata.cost_usd)}`,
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

function runTables(metadata: Metadata): Table[] {
  const metrics = Object.entries(metadata.avg_metrics).map(([name, mean]) => [
    metricLabel(name, metadata.hidden_metrics.includes(name), codeInCell),
    figure(mean),
  ]);
  const sources = Object.entries(metadata.sources).map(([name, one]) => [
    codeInCell(name),
    figure(one.avg_reward),
    range(runInterval(one)),
    count(one.num_rollouts),
    count(one.num_errors),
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
    { rows: [["Source", "Reward", "95% interval", "Rollouts", "Errors"], ...capped(sources)], right: [1, 2, 3, 4] },
    { rows: [["Metric", "Mean"], ...capped(metrics)], right: [1] },
    shares("Stopped by", metadata.stop_conditions),
    shares("Error", metadata.errors),
    { rows: [["Warning", "Rollouts"], ...capped(warnings)], right: [1] },
  ];
}

function comparisonBlocks(comparison: Comparison): string[][] {
  const { a } = comparison;
  return [
    [`### Against ${code(a.env_id, 200)} with ${policy(a.model)}`],
    [`A is that run: ${sizeOf(a)}. B is this one.`],
    ...conclusion(comparison).map((line) => [line]),
    remarks(comparison).map((line) => `- ${prose(line)}`),
    ...comparisonTables(comparison, codeInCell).map(markdownTable),
  ];
}

function markdownTable({ rows: [heading = [], ...rows], right }: Table): string[] {
  const rule = heading.map((_, at) => (right.includes(at) ? "--:" : ":--"));
  return rows.length === 0 ? [] : [heading, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`);
}
