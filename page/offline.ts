// A report answers the page's questions from the data that it carries, with the server's own code.
import { Columns } from "../src/analysis/view/portable/columns.js";
import { sliceOfMoves } from "../src/analysis/view/portable/moves.js";
import { Rollouts } from "../src/analysis/view/portable/rollouts.js";
import type { Answers, Embedded } from "../src/analysis/view/portable/shapes.js";

const text = document.getElementById("report")?.textContent;
export const report: Embedded | undefined = text ? JSON.parse(text) : undefined;

function refuse(what: string): never {
  throw new Error(`This report does not hold ${what}.`);
}

const runs = (report?.runs ?? []).map(({ view, rollouts }) => {
  const columns = new Columns();
  for (const { summary } of rollouts) columns.add(summary);
  const read = (position: number) => rollouts[position]?.result ?? refuse("that rollout");
  const rolloutSource = { columns, orderedCount: undefined, load() {}, read, mayHold: () => true };
  return { view, rollouts: new Rollouts(rolloutSource, view.metadata, "The report may have left it out.") };
});

function runOf(params: URLSearchParams): (typeof runs)[number] {
  return runs.find(({ view }) => view.name === params.get("run")) ?? refuse("that run");
}

function comparisonOf(params: URLSearchParams): Answers["compare"] {
  const comparison = report?.comparison;
  const isHeld = comparison && comparison.a.dir === params.get("a") && comparison.b.dir === params.get("b");
  return isHeld ? comparison : refuse("that comparison");
}

export const offlineRoutes: { [Route in keyof Answers]: (params: URLSearchParams) => Answers[Route] } = {
  runs: () => report?.list ?? refuse("any run"),
  run: (params) => runOf(params).view,
  rollouts: (params) => runOf(params).rollouts.rollouts(params),
  timeline: (params) => runOf(params).rollouts.timeline(params),
  rollout: (params) => runOf(params).rollouts.rollout(params),
  group: (params) => runOf(params).rollouts.group(params),
  compare: comparisonOf,
  moved(params) {
    comparisonOf(params);
    return sliceOfMoves(report?.moved ?? [], params, ({ b }) => b.source);
  },
  trends: () => refuse("plots over runs"),
};
