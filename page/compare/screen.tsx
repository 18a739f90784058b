import type { ComparedRun, Comparison, Difference, Significance } from "../../src/analysis/compare/comparison.js";
import { valueLabel } from "../../src/analysis/report/comparison.js";
import { count, counted, figure, listOf, oneLine, signed } from "../../src/analysis/report/text.js";
import { areLabels } from "../../src/store/statistics/label-sources.js";
import { linkTo, linkWith, only } from "../address.js";
import { FOLLOWING, useAnswer } from "../ask.js";
import { ByColumn, useColumns } from "../by-column.js";
import { CappedRows } from "../capped.js";
import { report } from "../offline.js";
import { Hidden, Notices, Pending, range, Stat } from "../parts.js";
import { Moved } from "./moved.js";
import { PairScreen } from "./pair.js";

type Line = Difference & Partial<Significance> & { hidden?: boolean };

/** A source or a value is one of many, so its test is corrected for the others. */
function toneOf({ interval, difference, clear }: Line): "good" | "bad" | "muted" {
  const isClear = clear ?? (interval !== null && (interval.low > 0 || interval.high < 0));
  if (!isClear) return "muted";
  return (difference ?? 0) > 0 ? "good" : "bad";
}

function verdictOf(comparison: Comparison): string {
  if (comparison.num_pairs === 0) return "Nothing to compare";
  if (!comparison.interval) return "Too few pairs to tell";
  const tone = toneOf(comparison);
  const { regressed_sources } = comparison.gate;
  const overall = { good: "B scores higher", bad: "B scores lower", muted: "No clear difference" }[tone];
  if (tone === "bad" || regressed_sources.length === 0) return overall;
  return `${overall} overall, but B is clearly worse in ${listOf(regressed_sources, 3)}`;
}

export function CompareScreen({ params }: { params: URLSearchParams }) {
  if (params.has("pair")) return <PairScreen params={params} />;
  return <Figures key={String(only(params, ["a", "b"]))} params={params} />;
}

function Figures({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("compare", only(params, ["a", "b", "by"]), FOLLOWING);
  const [a, b] = [params.get("a") ?? "", params.get("b") ?? ""];
  const columns = useColumns(
    new URLSearchParams([
      ["pick", a],
      ["pick", b],
    ]),
  );
  const comparison = asked.answer;
  if (!comparison) return <Pending of={asked} />;
  const { difference, interval, stderr, num_pairs, num_better, num_worse, sources, metrics, findings, breakdown } =
    comparison;
  // Of sources that are only labels, just those with a clear change are worth a line.
  const hasLabels = areLabels(Object.keys(sources).length, num_pairs);
  const listedSources = Object.entries(sources).filter(([, one]) => one.clear || !hasLabels);
  return (
    <>
      <div class="heading">
        <h1>{verdictOf(comparison)}</h1>
        {!report && <a href={linkWith({ a: b, b: a, from: null })}>Swap A and B</a>}
        <span class="end">
          <ByColumn columns={columns.answer} />
        </span>
      </div>
      <Pending of={asked} />
      <Side letter="A" name={a} run={comparison.a} />
      <Side letter="B" name={b} run={comparison.b} />
      <dl class="stats">
        <Stat label="Reward, B minus A" value={signed(difference)}>
          95% interval {range(interval, signed)}
        </Stat>
        <Stat label="Paired standard error" value={figure(stderr)} />
        <Stat label="Pairs" value={count(num_pairs)}>
          {count(num_better)} better, {count(num_worse)} worse
        </Stat>
      </dl>
      <Notices tone="warning" list={findings.map(({ message }) => message)} />
      <Notices tone="warning" list={comparison.gate.reasons} />
      <Notices list={comparison.notes} />
      <Differences title="Reward" rows={[["All examples", comparison], ...listedSources]} />
      {breakdown && (
        <Differences
          title={`Reward by ${breakdown.by}`}
          rows={breakdown.values.map((one) => [valueLabel(one.value, oneLine), one])}
        />
      )}
      <Differences title="Metric" rows={Object.entries(metrics)} />
      <Moved comparison={comparison} params={params} />
    </>
  );
}

function Side({ letter, name, run }: { letter: string; name: string; run: ComparedRun }) {
  return (
    <p class="side">
      <span class="badge">{letter}</span> <a href={linkTo({ run: name })}>{name}</a>{" "}
      <span class="muted">
        {run.env_id} with {run.model ?? "no model"}, {counted(run.num_examples, "example")},{" "}
        {counted(run.num_errors, "error")}
      </span>
    </p>
  );
}

function Differences({ title, rows }: { title: string; rows: [string, Line][] }) {
  if (rows.length === 0) return null;
  const isReward = title !== "Metric";
  const reach = reachOf(rows.map(([, one]) => one));
  return (
    <div class="sheet">
      <table class="differences" aria-label={title}>
        <thead>
          <tr>
            <th>{title}</th>
            {["Pairs", "A", "B", "B minus A", "Standard error", "95% interval"].map((name) => (
              <th key={name} class="number">
                {name}
              </th>
            ))}
            <th aria-label="The interval, around zero" />
          </tr>
        </thead>
        <CappedRows items={rows}>
          {([name, one], at) => (
            <tr key={at}>
              <td title={name}>
                {name} <Hidden when={one.hidden === true} />
                {one.clear && toneOf(one) === "bad" && <span class="badge failed">clearly worse</span>}
                {one.clear && toneOf(one) === "good" && <span class="badge passed">clearly better</span>}
              </td>
              <td class="number">{count(one.num_pairs)}</td>
              <td class="number">{figure(one.mean_a)}</td>
              <td class="number">{figure(one.mean_b)}</td>
              <td class="number">
                <b>{signed(one.difference)}</b>
              </td>
              <td class="number muted">{figure(one.stderr)}</td>
              <td class="number muted">{range(one.interval, signed)}</td>
              <td class={isReward ? toneOf(one) : "muted"}>
                <Whisker one={one} reach={isReward ? reach : reachOf([one])} />
              </td>
            </tr>
          )}
        </CappedRows>
      </table>
    </div>
  );
}

function reachOf(all: readonly Difference[]): number {
  return all.reduce((most, { interval }) => (interval ? Math.max(most, -interval.low, interval.high) : most), 0) || 1;
}

/** Metrics differ in their units, so only rewards share a scale. */
function Whisker({ one: { interval, difference }, reach }: { one: Difference; reach: number }) {
  if (!interval || difference === null) return null;
  const x = (value: number): number => 70 + (64 * value) / reach;
  return (
    <svg class="whisker" width="140" height="16" aria-hidden="true">
      <path class="zero" d="M70 0v16" />
      <path d={`M${x(interval.low)} 8H${x(interval.high)}`} />
      <circle cx={x(difference)} cy="8" r="3.5" />
    </svg>
  );
}
