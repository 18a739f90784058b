import { type Quote, range, type Table, valueLabel, valueRows } from "../report/comparison.js";
import { passCell } from "../report/pass-rates.js";
import { count, figure, oneLine, table } from "../report/text.js";
import type { Breakdown } from "./breakdown.js";

export function breakdownTable({ by, values }: Breakdown, quote: Quote): Table {
  const hasGroups = values.some((one) => one.num_rollouts > one.num_examples);
  const heading = [`By ${quote(by, 60)}`, "Reward", "95% interval", "Examples", "Errors", "Truncated"];
  const rows = valueRows(
    values,
    (one) => one.num_examples,
    (one) => [
      valueLabel(one.value, quote),
      figure(one.avg_reward),
      range(one.interval),
      count(one.num_examples),
      count(one.num_errors),
      count(one.num_truncated),
      ...(hasGroups ? [passCell(one, quote)] : []),
    ],
  );
  return { rows: [[...heading, ...(hasGroups ? ["Pass rate"] : [])], ...rows], right: [1, 2, 3, 4, 5] };
}

/** A run's breakdown, for a terminal. */
export function renderBreakdown(breakdown: Breakdown): string {
  const { rows, right } = breakdownTable(breakdown, oneLine);
  return table(rows, right).join("\n");
}
