import type { Trends } from "../../analysis/compare/trends.js";
import { capped, metricLabel, paragraphs, range, remarks } from "../../analysis/report/comparison.js";
import { count, figure, oneLine, table } from "../../analysis/report/text.js";

const BARS = "▁▂▃▄▅▆▇█";

/** `dirs` has an entry for each run. */
export function renderTrends({ runs, reward, metrics, findings, notes }: Trends, dirs: readonly string[]): string {
  const byRun = runs.map((run, at) => [
    oneLine(dirs[at] ?? "", 200),
    oneLine(run.model ?? "no model"),
    figure(reward.values[at] ?? null),
    range(reward.intervals[at] ?? null),
    count(run.num_examples),
    count(run.num_errors),
  ]);
  const byMetric = metrics.map(({ name, hidden, values }) => seriesRow(metricLabel(name, hidden, oneLine), values));
  return paragraphs([
    table([["Run", "Model", "Reward", "95% interval", "Examples", "Errors"], ...byRun], [2, 3, 4, 5]),
    table(
      [["", "First", "Last", "Lowest", "Highest", "Trend"], seriesRow("Reward", reward.values), ...capped(byMetric)],
      [1, 2, 3, 4],
    ),
    remarks({ findings, notes }),
  ]);
}

function seriesRow(label: string, values: readonly (number | null)[]): string[] {
  const known = values.filter((value) => value !== null);
  const [lowest, highest] = [Math.min(...known), Math.max(...known)];
  // What the figures beside it cannot show is drawn flat.
  const height = figure(lowest) === figure(highest) ? Number.POSITIVE_INFINITY : highest - lowest;
  const bars = values.map((value) =>
    value === null ? "·" : BARS[Math.round(((value - lowest) / height) * (BARS.length - 1))],
  );
  const extremes = known.length > 0 ? [lowest, highest] : [null, null];
  return [label, ...[values[0] ?? null, values.at(-1) ?? null, ...extremes].map(figure), bars.join("")];
}
