// A report answers the page's questions from the data that it carries, with the server's own code.
import { Columns } from "../src/analysis/view/portable/columns.js";
import { sliceOfMoves } from "../src/analysis/view/portable/moves.js";
import { unpack } from "../src/analysis/view/portable/packing.js";
import { type RolloutSource, Rollouts } from "../src/analysis/view/portable/rollouts.js";
import type { Answers, Embedded, EmbeddedComparison } from "../src/analysis/view/portable/shapes.js";

function carried(): Embedded | undefined {
  const data = document.getElementById("report")?.textContent;
  const shared = document.getElementById("shared")?.textContent;
  return data && shared ? unpack<Embedded>({ data, shared }) : undefined;
}

export const report = carried();

function refuse(what: string): never {
  throw new Error(`This report does not hold ${what}.`);
}

const runs = (report?.runs ?? []).map((run) => {
  const columns = new Columns();
  for (const { summary } of run.rollouts) columns.add(summary);
  const valuesByResult = new Map(run.rollouts.map(({ result, values }) => [result, values]));
  const rolloutSource: RolloutSource = {
    columns,
    orderedCount: undefined,
    load() {},
    read: (position) => run.rollouts[position]?.result ?? refuse("that rollout"),
    mayHold: () => true,
    valueIn(result, column) {
      const at = report?.columns.indexOf(column) ?? -1;
      return at === -1 ? refuse(`figures by "${column}"`) : (valuesByResult.get(result)?.[at] ?? null);
    },
  };
  return { ...run, rollouts: new Rollouts(rolloutSource, run.view.metadata, "The report may have left it out.") };
});

function runOf(params: URLSearchParams): (typeof runs)[number] {
  return runs.find(({ view }) => view.name === params.get("run")) ?? refuse("that run");
}

export function embeddedComparison(a: string | null, b: string | null): EmbeddedComparison | undefined {
  return report?.comparisons.find(({ comparison }) => comparison.a.dir === a && comparison.b.dir === b);
}

function comparisonOf(params: URLSearchParams): EmbeddedComparison {
  return embeddedComparison(params.get("a"), params.get("b")) ?? refuse("that comparison");
}

/** The one of `all` that is broken down by the column in the address, or by none if there is none. */
function byColumn<One>(params: URLSearchParams, all: readonly One[], columnOf: (one: One) => string | undefined): One {
  const by = params.get("by") ?? undefined;
  return all.find((one) => columnOf(one) === by) ?? refuse(by === undefined ? "that" : `figures by "${by}" here`);
}

export const offlineRoutes: { [Route in keyof Answers]: (params: URLSearchParams) => Answers[Route] } = {
  runs: () => report?.list ?? refuse("any run"),
  run: (params) => runOf(params).view,
  rollouts: (params) => runOf(params).rollouts.rollouts(params),
  timeline: (params) => runOf(params).rollouts.timeline(params),
  rollout: (params) => runOf(params).rollouts.rollout(params),
  group: (params) => runOf(params).rollouts.group(params),
  batches: (params) => runOf(params).batches ?? refuse("any batch of that run"),
  causes: (params) => runOf(params).causes,
  columns: () => report?.columns ?? [],
  breakdown: (params) => byColumn(params, runOf(params).breakdowns, ({ by }) => by),
  leaderboard: (params) => byColumn(params, report?.boards ?? [], ({ breakdown }) => breakdown?.by),
  compare(params) {
    const held = comparisonOf(params);
    return byColumn(params, [held.comparison, ...held.byColumn], ({ breakdown }) => breakdown?.by);
  },
  moved: (params) => sliceOfMoves(comparisonOf(params).moved, params, ({ b }) => b.source),
  trends: () => refuse("plots over runs"),
};
