import type { Metadata } from "../../records/metadata.js";
import { type Interval, interval95, runInterval, scoredExamples } from "../../store/statistics/interval.js";
import type { Change, Finding } from "./comparison.js";
import { gamingMessage, unitOf } from "./gaming.js";
import { changeOf } from "./pairs.js";
import { settingNotes } from "./settings.js";

/** Each series has an entry for each of `runs`. */
export interface Trends {
  runs: Pick<Metadata, "run_id" | "created_at" | "model" | "num_examples" | "num_errors">[];
  reward: { values: (number | null)[]; intervals: (Interval | null)[] };
  metrics: { name: string; hidden: boolean; values: (number | null)[] }[];
  findings: Finding[];
  /** Plain sentences on how the runs' settings differ. */
  notes: string[];
}

/** Follows the figures over runs of one environment, which are given earliest first. It reads no file. */
export function trendsOf(runs: readonly Metadata[]): Trends {
  const hidden = new Set(runs.flatMap((run) => run.hidden_metrics));
  const names = new Set(runs.flatMap((run) => Object.keys(run.avg_metrics)));
  const otherRows = new Set(runs.map((run) => run.dataset_fingerprint)).size > 1;
  const unordered = runs.some((run, at) => run.created_at < (runs[at - 1]?.created_at ?? ""));
  return {
    runs: runs.map(({ run_id, created_at, model, num_examples, num_errors }) => {
      return { run_id, created_at, model, num_examples, num_errors };
    }),
    reward: { values: runs.map((run) => run.avg_reward), intervals: runs.map(runInterval) },
    metrics: Array.from(names, (name) => {
      return { name, hidden: hidden.has(name), values: runs.map((run) => metricOf(run, name)) };
    }),
    findings: [...hidden].flatMap((name) => findingOf(runs, name) ?? []),
    notes: [
      ...(unordered ? ["The runs are in the order given, which is not the order in which they began."] : []),
      ...(otherRows ? ["The runs did not all have the same rows in the same order."] : []),
      ...settingNotes(runs),
    ],
  };
}

function metricOf({ avg_metrics }: Metadata, name: string): number | null {
  return Object.hasOwn(avg_metrics, name) ? (avg_metrics[name] ?? null) : null;
}

interface Point {
  run_id: string;
  count: number;
  reward: number;
  stderr: number;
  metric: number;
}

/**
 * Tests the last run against only two others: the first, and the one where the metric was best. Among many
 * comparisons, noise alone would raise an alarm.
 */
function findingOf(runs: readonly Metadata[], name: string): Finding | undefined {
  const points = runs.flatMap((run): Point | [] => {
    const { run_id, avg_reward: reward, stderr } = run;
    const metric = metricOf(run, name);
    if (reward === null || stderr === null || metric === null) return [];
    return { run_id, count: scoredExamples(run), reward, stderr, metric };
  });
  const last = points.pop();
  const [first] = points;
  if (!first || !last) return undefined;
  const best = points.reduce((most, point) => (changeOf(most.metric, point.metric) > 0 ? point : most));
  const constant = points.every((point) => changeOf(point.metric, last.metric) === 0);
  for (const from of [first, best]) {
    const unit = unitOf({ mean_a: from.metric, mean_b: last.metric });
    const metricError = constant ? 0 : Math.hypot(largestError(from, unit), largestError(last, unit));
    const count = Math.min(from.count, last.count);
    const reward = unpairedChange(from.reward, last.reward, Math.hypot(from.stderr, last.stderr), count);
    const message = gamingMessage(name, reward, unpairedChange(from.metric, last.metric, metricError, count));
    if (message) return { metric: name, from: from.run_id, to: last.run_id, message };
  }
  return undefined;
}

/** Metadata has no standard error for a metric. This is the largest that scores from 0 to `unit` can have. */
function largestError({ metric, count }: Point, unit: number): number {
  const variance = unit === 1 && metric >= 0 ? metric * (1 - metric) : unit ** 2 / 4;
  return Math.sqrt(variance / (count - 1));
}

export function unpairedChange(mean_a: number, mean_b: number, stderr: number, count: number): Change {
  const difference = changeOf(mean_a, mean_b);
  return { mean_a, mean_b, difference, interval: interval95(difference, stderr, count) };
}
