// Narrows a selection to some sources, some ids, or the rows that another run got wrong. Workers still see the whole
// selection, as they do for a shard, so each row keeps its seed and its cached replies.
import { RollpoolError } from "../core/errors.js";
import { option, words } from "../core/wording.js";
import { digest } from "../records/identity.js";
import type { RunHeader } from "../records/metadata.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedEvaluate } from "./options.js";
import { idsMatcher, qualifiedId, type RowMatcher } from "./row-matcher.js";
import type { SelectedRows } from "./selected-rows.js";

/** The rows of a run, which are those of a selection or some of them. */
export interface ChosenRows extends Pick<SelectedRows, "count" | "fingerprint" | "taskHashes" | "sources"> {
  /** Where in the selection the run's row with this number is. */
  positionOf(row: number): number;
  filter: RunHeader["row_filter"];
}

/** This needs no dataset, so a mistake is found before one is built. Resolves to nothing if every row is wanted. */
export async function openMatcher(
  scope: CallScope,
  { ids, wrongIn }: CheckedEvaluate,
): Promise<RowMatcher | undefined> {
  if (ids && wrongIn !== undefined) {
    throw new RollpoolError("INVALID_OPTIONS", words`Give ${option("ids")} or ${option("wrongIn")}, and not both.`);
  }
  if (wrongIn === undefined) return ids && idsMatcher(ids);
  const { wrongRowsMatcher } = await import("./wrong-rows.js");
  return wrongRowsMatcher(wrongIn, scope);
}

export function allRows({ count, fingerprint, taskHashes, sources }: SelectedRows): ChosenRows {
  return { count, fingerprint, taskHashes, sources, positionOf: (row) => row, filter: null };
}

export async function matchingRows(scope: CallScope, rows: SelectedRows, matcher: RowMatcher): Promise<ChosenRows> {
  await scope.preparation.during("Looking for the chosen rows", () =>
    scope.readRows(rows.selection, (row, position) => {
      const { example_id, source } = row;
      matcher.see({ example_id, source, position, hash: rows.hashOf(position) });
    }),
  );
  const matches = matcher.finish(rows.count).sort((one, other) => one.position - other.position);
  const sources = new Set(matches.map(({ position }) => rows.sourceOf(position)));
  const taskNames = new Set(matches.flatMap((match) => [qualifiedId(match), String(match.example_id)]));
  const tasks = Object.entries(rows.taskHashes ?? {}).filter(([name]) => taskNames.has(name));
  return {
    count: matches.length,
    fingerprint: digest(JSON.stringify(matches.map(({ source, example_id, hash }) => [source, example_id, hash]))),
    taskHashes: tasks.length > 0 ? Object.fromEntries(tasks) : undefined,
    sources: rows.sources.filter((source) => sources.has(source)),
    positionOf: (row) => matches[row]?.position ?? -1,
    filter: matcher.filter,
  };
}
