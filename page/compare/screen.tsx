import type { ComparedRun, Comparison, Difference } from "../../src/analysis/compare/comparison.js";
import { count, counted, figure } from "../../src/analysis/report/text.js";
import { linkTo, linkWith, only } from "../address.js";
import { useAnswer } from "../ask.js";
import { report } from "../offline.js";
import { Hidden, Notices, Pending, range, Stat, signed } from "../parts.js";
import { FOLLOWING, Moved } from "./moved.js";
import { PairScreen } from "./pair.js";

function toneOf({ interval }: Difference): "good" | "bad" | "muted" {
  return interval && interval.low > 0 ? "good" : interval && interval.high < 0 ? "bad" : "muted";
}

function verdictOf(comparison: Comparison): string {
  if (comparison.num_pairs === 0) return "Nothing to compare";
  if (!comparison.interval) return "Too few pairs to tell";
  return { good: "B scores higher", bad: "B scores lower", muted: "No clear difference" }[toneOf(comparison)];
}

export function CompareScreen({ params }: { params: URLSearchParams }) {
  return params.has("pair") ? <PairScreen params={params} /> : <Figures params={params} />;
}

function Figures({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("compare", only(params, ["a", "b"]), FOLLOWING);
  const [a, b] = [params.get("a") ?? "", params.get("b") ?? ""];
  const comparison = asked.answer;
  if (!comparison || asked.waiting) return <Pending of={{ ...asked, answer: undefined }} />;
  const { difference, interval, stderr, num_pairs, num_better, num_worse, sources, metrics, findings } = comparison;
  return (
    <>
      <div class="heading">
        <h1>{verdictOf(comparison)}</h1>
        {!report && <a href={linkWith({ a: b, b: a, from: null })}>Swap A and B</a>}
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
      <Notices list={comparison.notes} />
      <Differences title="Reward" rows={[["All examples", comparison], ...Object.entries(sources)]} />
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

function Differences({ title, rows }: { title: string; rows: [string, Difference & { hidden?: boolean }][] }) {
  if (rows.length === 0) return null;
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
        <tbody>
          {rows.map(([name, one]) => (
            <tr key={name}>
              <td title={name}>
                {name} <Hidden when={one.hidden === true} />
              </td>
              <td class="number">{count(one.num_pairs)}</td>
              <td class="number">{figure(one.mean_a)}</td>
              <td class="number">{figure(one.mean_b)}</td>
              <td class="number">
                <b>{signed(one.difference)}</b>
              </td>
              <td class="number muted">{figure(one.stderr)}</td>
              <td class="number muted">{range(one.interval, signed)}</td>
              <td class={title === "Reward" ? toneOf(one) : "muted"}>
                <Whisker one={one} among={title === "Reward" ? rows.map(([, other]) => other) : [one]} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Metrics differ in their units, so only rewards share a scale. */
function Whisker({ one: { interval, difference }, among }: { one: Difference; among: Difference[] }) {
  if (!interval || difference === null) return null;
  const reach = Math.max(...among.flatMap((one) => (one.interval ? [-one.interval.low, one.interval.high] : []))) || 1;
  const x = (value: number): number => 70 + (64 * value) / reach;
  return (
    <svg class="whisker" width="140" height="16" aria-hidden="true">
      <path class="zero" d="M70 0v16" />
      <path d={`M${x(interval.low)} 8H${x(interval.high)}`} />
      <circle cx={x(difference)} cy="8" r="3.5" />
    </svg>
  );
}
