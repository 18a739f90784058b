import { costText, roleCosts } from "../../analysis/report/cost.js";
import { causesOf, type RowCause } from "../../analysis/report/failures.js";
import { passCell, passLines } from "../../analysis/report/pass-rates.js";
import { labelSourcesText } from "../../analysis/report/sources.js";
import { count, counted, figure, oneLine, percent, table } from "../../analysis/report/text.js";
import { runTime } from "../../analysis/report/time.js";
import type { AcceptedChange, Metadata } from "../../records/metadata.js";
import type { Usage } from "../../records/result.js";
import { hasLabelSources } from "../../store/statistics/label-sources.js";
import { adviceForCode } from "../hints.js";
import { heldSlots, timeShares } from "./time-spent.js";

const BAR_WIDTH = 30;
/** An environment may name any number of metrics or sources. `metadata.json` has them all. */
const MAX_LINES = 40;

/** A finished run, for a person. `causes` are those of its failed rollouts. */
export function renderSummary(metadata: Metadata, causes: readonly RowCause[] = [], usedCache = false): string {
  const { avg_metrics, stop_conditions, num_rollouts, num_truncated, timing } = metadata;
  const share = (part: number): string[] => [count(part), percent(part, num_rollouts)];
  const metrics = Object.entries(avg_metrics).map(([name, mean]) => [oneLine(name), figure(mean)]);
  const stops = byCount(stop_conditions).map(([name, rollouts]) => [oneLine(name), ...share(rollouts)]);
  const sections: Section[] = [
    ["Reward", reward(metadata)],
    ["Pass rate", passRates(metadata)],
    ["Metrics", table(metrics, [1])],
    ["No answer", unanswered(metadata)],
    ["Sources", sources(metadata)],
    ["Stopped by", table(stops, [1, 2])],
    ["Truncated", num_truncated > 0 ? [share(num_truncated).join("  ")] : []],
    ...problemSections(metadata, causes),
    ["Tokens", tokens(metadata)],
    ["Cost", cost(metadata)],
    ["Thrown away", discarded(metadata)],
    ["Cache", cacheHits(metadata, usedCache)],
    ["Histogram", histogram(metadata)],
    ["Rescored", rescored(metadata)],
    ["Changed", metadata.accepted_changes.map(acceptedChange)],
    ["Saved to", metadata.path_to_save === null ? [] : [metadata.path_to_save]],
    ["Time", [`${runTime(metadata)}; in rollouts: ${timeShares(timing)}`]],
    ["Slots", heldSlots(timing)],
  ];
  return [...heading(metadata), "", ...linesOf(sections)].join("\n");
}

/** The lines of a summary that say what went wrong. */
export function renderProblems(metadata: Metadata, causes: readonly RowCause[]): string[] {
  return linesOf(problemSections(metadata, causes));
}

type Section = [title: string, lines: string[]];

function problemSections(metadata: Metadata, causes: readonly RowCause[]): Section[] {
  return [
    ["Errors", errors(metadata, causes)],
    ["Warnings", warnings(metadata)],
    ["Uncaught", strayErrors(metadata)],
  ];
}

function linesOf(sections: readonly Section[]): string[] {
  return sections.flatMap(([title, all]) => {
    const shown = all.length > MAX_LINES ? [...all.slice(0, MAX_LINES), "and more, in metadata.json"] : all;
    return shown.map((line, at) => `${(at === 0 ? title : "").padEnd(12)}${line}`);
  });
}

function acceptedChange({ at, files, hidden_values }: AcceptedChange): string {
  return `${oneLine([...files, ...hidden_values].join(", "), 200)}, on resuming at ${at}`;
}

function byCount(counts: Record<string, number>): [string, number][] {
  return Object.entries(counts).sort(([, a], [, b]) => b - a);
}

function heading(metadata: Metadata): string[] {
  const { env_id, model, scripted_policy, num_examples, num_rollouts, num_errors, num_resumed } = metadata;
  const policy = scripted_policy ? "its scripted policy (baseline), not a model" : oneLine(model ?? "no model");
  const kept = num_resumed > 0 ? ` (${count(num_resumed)} kept from before)` : "";
  return [
    `${oneLine(env_id, 200)} with ${policy}`,
    `${counted(num_examples, "example")}, ${counted(num_rollouts, "rollout")}${kept}, ${counted(num_errors, "error")}`,
  ];
}

function reward({ avg_reward, stderr, num_errors, avg_reward_errors_as_zero }: Metadata): string[] {
  if (avg_reward === null) return ["none: no rollout was scored"];
  return [
    `${figure(avg_reward)}${stderr === null ? "" : ` ± ${figure(stderr)} (standard error)`}`,
    ...(num_errors > 0 ? [`${figure(avg_reward_errors_as_zero)} if errors count as zero`] : []),
  ];
}

/** A low score may mean only that the model did not keep to the format. gsm8k's metric has an older name. */
function unanswered({ avg_metrics }: Metadata): string[] {
  const answered = avg_metrics.answered ?? avg_metrics.has_number ?? 1;
  return answered >= 0 && answered < 1
    ? [`${percent(1 - answered, 1)} of replies had none that the scorer could read`]
    : [];
}

function cacheHits({ cache_hits: hits }: Metadata, usedCache: boolean): string[] {
  if (hits > 0) return [`${counted(hits, "hit")}, counted in the tokens too`];
  return usedCache ? ["0 hits"] : [];
}

function rescored({ rescored_from: from }: Metadata): string[] {
  if (!from) return [];
  const how = `with its saved answers${from.replayed ? ", and its steps replayed" : ", state and step rewards"}`;
  return [`from ${oneLine(from.path, 1000)}, ${how}`];
}

function passRates(metadata: Metadata): string[] {
  const lines = passLines(metadata);
  return lines.length > 0 ? [...lines, `a reward of ${metadata.pass_threshold} or more passes`] : [];
}

function sources(metadata: Metadata): string[] {
  if (hasLabelSources(metadata)) return [`${labelSourcesText(metadata)}; metadata.json has them`];
  const hasCost = roleCosts(metadata).length > 0;
  const rows = Object.entries(metadata.sources).map(([name, one]) => [
    oneLine(name),
    figure(one.avg_reward),
    one.stderr === null ? "" : `± ${figure(one.stderr)}`,
    counted(one.num_rollouts, "rollout"),
    counted(one.num_errors, "error"),
    passCell(one),
    hasCost ? costText(one.cost_usd) : "",
  ]);
  return table(rows, [1, 3, 4, 6]);
}

function errors(metadata: Metadata, causes: readonly RowCause[]): string[] {
  return byCount(metadata.errors).flatMap(([code, rollouts]) => {
    const line = `${oneLine(code)} in ${counted(rollouts, "rollout")}`;
    const { shown, rest } = causesOf(code, rollouts, causes);
    if (shown.length === 0) return [line];
    const details = shown.map(({ count: times, first, text }) => {
      const lead = times === rollouts || times === 1 ? "" : `${count(times)} like `;
      return `${lead}row ${first}: ${oneLine(text, 400)}`;
    });
    if (rest > 0) details.push(`and ${count(rest)} more`);
    const advice = adviceForCode(code);
    return [line, ...[...details, ...(advice ? [advice] : [])].map((detail) => `  ${detail}`)];
  });
}

function warnings(metadata: Metadata): string[] {
  return metadata.warnings.flatMap((one) => [
    `${oneLine(one.code)} (${oneLine(one.name)}) in ${counted(one.count, "rollout")}`,
    `  ${oneLine(one.message, 300)}`,
  ]);
}

function strayErrors({ stray_errors }: Metadata): string[] {
  return stray_errors.flatMap(({ name, message, stack, count: times }) => [
    `${oneLine(name)}, ${counted(times, "time")}: ${oneLine(message, 300)}`,
    ...stack.split("\n", stack ? 1 : 0).map((frame) => `  ${oneLine(frame, 300)}`),
  ]);
}

function tokens({ usage }: Metadata): string[] {
  const row = (name: string, used: Usage): string[] => [
    oneLine(name),
    `${count(used.prompt_tokens)} in`,
    `${count(used.completion_tokens)} out`,
    tokenDetails(used),
  ];
  const others = Object.entries(usage.models).map(([name, used]) => row(name, used));
  return table([...(usage.policy ? [row("policy", usage.policy)] : []), ...others], [1, 2]);
}

function tokenDetails({ cached_tokens, reasoning_tokens }: Usage): string {
  const details: string[] = [];
  if (cached_tokens > 0) details.push(`${count(cached_tokens)} cached`);
  if (reasoning_tokens > 0) details.push(`${count(reasoning_tokens)} reasoning`);
  return details.length > 0 ? `(of which ${details.join(", ")})` : "";
}

function cost(metadata: Metadata): string[] {
  const rows = roleCosts(metadata).map(({ role, cost, note }) => [oneLine(role), cost, oneLine(note, 200)]);
  if (rows.length > 1) rows.unshift(["in all", costText(metadata.cost_usd)]);
  return table(rows, [1]);
}

function discarded({ discarded: { calls, usage, cost_usd } }: Metadata): string[] {
  if (calls === 0) return [];
  const tokens = [usage.policy, ...Object.values(usage.models)].reduce(
    (sum, used) => sum + (used?.total_tokens ?? 0),
    0,
  );
  const amounts = [
    counted(calls, "model call"),
    counted(tokens, "token"),
    ...(cost_usd === null ? [] : [costText(cost_usd)]),
  ];
  return [`${amounts.join(", ")}; in the totals, but in no result`];
}

function histogram({ reward_histogram: bins }: Metadata): string[] {
  const tallest = Math.max(1, ...bins.map((bin) => bin.count));
  const rows = bins.map(({ from, to, count: rollouts }) => [
    from === to ? figure(from) : `${figure(from)} to ${figure(to)}`,
    count(rollouts),
    "█".repeat(Math.ceil((BAR_WIDTH * rollouts) / tallest)),
  ]);
  return table(rows, [0, 1]);
}
