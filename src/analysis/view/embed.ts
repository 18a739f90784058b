// Gathers what a report carries in place of a server.
import { RollpoolError } from "../../core/errors.js";
import { breakdownOf } from "../breakdown/breakdown.js";
import { Column } from "../breakdown/column.js";
import { readComparison } from "../compare/compare.js";
import { failureCauses } from "../report/failures.js";
import { count, counted } from "../report/text.js";
import { columnNamesOf } from "./column-names.js";
import type { EmbeddedComparison, EmbeddedRun } from "./portable/shapes.js";
import type { RunReader } from "./run-reader.js";
import { type Budget, sampleOf } from "./sample.js";

/** Each column costs a reading of every result, so a report has only this many besides the one that was asked for. */
const MAX_OFFERED_COLUMNS = 3;

/** The columns that a report can be broken down by. The one that was asked for comes first. */
export function columnsToEmbed(readers: readonly RunReader[], by: string | undefined): string[] {
  const offered = readers.flatMap((reader) =>
    reader.use(({ rolloutSource }) => {
      rolloutSource.advance(Number.POSITIVE_INFINITY);
      return columnNamesOf(rolloutSource);
    }),
  );
  const first = [...new Set(offered)].slice(0, MAX_OFFERED_COLUMNS);
  return [...new Set([...(by === undefined ? [] : [by]), ...first])];
}

/** `maxMoved` examples that got worse are listed, and as many that got better. */
export async function embedComparison(
  a: RunReader,
  b: RunReader,
  columns: readonly string[],
  maxMoved: number,
): Promise<EmbeddedComparison> {
  const { comparison: read, breakdownBy, largestMoves } = await readComparison(a.dir, b.dir);
  const comparison = { ...read, a: { ...read.a, dir: a.name }, b: { ...read.b, dir: b.name } };
  const byColumn = await forColumns(columns, async (by) => ({ ...comparison, breakdown: await breakdownBy(by) }));
  return { comparison, byColumn, moved: await largestMoves(maxMoved) };
}

/** Among several runs, some may lack a column. The page says so if it is chosen for one of them. */
async function forColumns<Value>(columns: readonly string[], read: (by: string) => Promise<Value>): Promise<Value[]> {
  const values: Value[] = [];
  for (const by of columns) {
    try {
      values.push(await read(by));
    } catch (thrown) {
      if (!RollpoolError.is(thrown) || thrown.code !== "INVALID_OPTIONS") throw thrown;
    }
  }
  return values;
}

/** The run's groups that moved. The largest moves in both directions come first, and then the other losses. */
function movedGroups(name: string, comparisons: readonly EmbeddedComparison[]): number[] {
  const sides = comparisons.flatMap((one) =>
    (["a", "b"] as const).flatMap((side) => (one.comparison[side].dir === name ? { ...one, side } : [])),
  );
  return [
    ...sides.flatMap(({ comparison, side }) => comparison.moved.map((example) => example[side].group)),
    ...sides.flatMap(({ moved, side }) => moved.flatMap((one) => (one.difference < 0 ? one[side].group : []))),
    ...sides.flatMap(({ moved, side }) => moved.map((example) => example[side].group)),
  ];
}

export async function embedRun(
  reader: RunReader,
  { comparisons, columns, budget }: { comparisons: EmbeddedComparison[]; columns: string[]; budget: Budget },
): Promise<EmbeddedRun> {
  const moved = movedGroups(reader.name, comparisons);
  const causes = await failureCauses(reader.dir);
  const { rollouts, total } = reader.use(({ rolloutSource }) => {
    rolloutSource.advance(Number.POSITIVE_INFINITY);
    return sampleOf(rolloutSource, { groups: moved, failedRows: causes.map(({ first }) => first) }, budget);
  });
  const view = await reader.view(Number.POSITIVE_INFINITY);
  const { metadata } = view;
  const chosen = new Intl.ListFormat("en").format([
    ...(moved.length > 0 ? ["the examples that moved most"] : []),
    ...(metadata.num_errors > 0 ? ["some failures"] : []),
    "an even spread over the run",
  ]);
  const saved =
    view.num_planned === null
      ? counted(metadata.num_rollouts, "rollout")
      : `${count(metadata.num_rollouts)} of ${counted(view.num_planned, "rollout")}`;
  const notices = [
    ...view.notices,
    view.status !== "finished" && `The run was not finished: it had saved ${saved}.`,
    rollouts.length < total &&
      `This file holds ${count(rollouts.length)} of ${counted(total, "rollout")}, in whole groups${rollouts.length > 0 ? `: ${chosen}` : ""}. The summary covers them all; the table, search and timeline cover only these. "rollpool view" shows every one.`,
    (metadata.return_tokens || Boolean(metadata.sampling_args.logprobs)) && "Token ids and logprobs are left out.",
  ].filter((notice) => notice !== false);
  // A report is for sharing, so it does not say where the run is kept.
  const rescored_from = metadata.rescored_from && { ...metadata.rescored_from, path: "" };
  const readers = columns.map((name) => new Column(name));
  return {
    view: { ...view, notices, metadata: { ...metadata, path_to_save: null, rescored_from } },
    rollouts: rollouts.map((one) => ({ ...one, values: readers.map((column) => column.valueIn(one.result)) })),
    causes,
    batches: metadata.method === "batches" ? reader.batches(Number.POSITIVE_INFINITY) : null,
    breakdowns: total === 0 ? [] : await forColumns(columns, (by) => breakdownOf(reader.dir, by)),
  };
}
