import { count, figure } from "../src/analysis/report/text.js";
import { linkTo, only } from "./address.js";
import { useAnswer } from "./ask.js";
import { Chart } from "./chart.js";
import { Card, Hidden, moment, Notices, Pending, range } from "./parts.js";

const POLL_MS = 5000;
const MAX_METRICS = 40;

export function TrendsScreen({ params }: { params: URLSearchParams }) {
  const asked = useAnswer("trends", only(params, ["env", "pick"]), { againInMs: () => POLL_MS });
  if (!asked.answer) return <Pending of={asked} />;
  const { names, runs, reward, findings, notes } = asked.answer;
  const metrics = asked.answer.metrics.toSorted((a, b) => Number(b.hidden) - Number(a.hidden)).slice(0, MAX_METRICS);
  const labels = runs.map(({ model }, at) => `${at + 1}, ${model ?? "no model"}`);
  const cut = metrics.length < asked.answer.metrics.length ? [`Only ${MAX_METRICS} metrics are shown.`] : [];
  return (
    <>
      <div class="heading">
        <h1>{params.get("env") ?? "Metrics"}</h1>
        <span class="muted">over {count(runs.length)} runs, oldest first</span>
      </div>
      <Pending of={asked} />
      <Notices tone="warning" list={findings.map(({ message }) => message)} />
      <Notices list={[...notes, ...cut]} />
      <div class="charts">
        <Card title="Reward, with its 95% interval">
          <Chart name="Reward" labels={labels} {...reward} />
        </Card>
        {metrics.map(({ name, hidden, values }) => (
          <Card key={name} title={hidden ? `${name} (hidden)` : name}>
            <Chart {...{ name, labels, values }} warned={findings.some(({ metric }) => metric === name)} />
          </Card>
        ))}
      </div>
      <div class="sheet">
        <table aria-label="Figures by run">
          <thead>
            <tr>
              <th>Run</th>
              <th>Model</th>
              <th>Started</th>
              <th class="number">Errors</th>
              <th class="number">Reward</th>
              <th class="number">95% interval</th>
              {metrics.map(({ name, hidden }) => (
                <th key={name} class="number">
                  {name} <Hidden when={hidden} />
                </th>
              ))}
              <th>Compare</th>
            </tr>
          </thead>
          <tbody>
            {runs.map((run, at) => (
              <tr key={names[at]}>
                <td class="label" title={names[at]}>
                  {at + 1}. <a href={linkTo({ run: names[at] ?? "" })}>{names[at]}</a>
                </td>
                <td class="label">{run.model ?? "–"}</td>
                <td class="muted">{moment(run.created_at)}</td>
                <td class="number">{count(run.num_errors)}</td>
                <td class="number">
                  <b>{figure(reward.values[at] ?? null)}</b>
                </td>
                <td class="number muted">{range(reward.intervals[at] ?? null)}</td>
                {metrics.map(({ name, values }) => (
                  <td key={name} class="number">
                    {figure(values[at] ?? null)}
                  </td>
                ))}
                <td>
                  {at > 0 && (
                    <a href={linkTo({ view: "compare", a: names[at - 1] ?? "", b: names[at] ?? "" })}>with {at}</a>
                  )}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}
