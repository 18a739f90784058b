import { RollpoolError } from "../core/errors.js";
import type { GroupRequest } from "../records/group-request.js";
import type { RunHeader } from "../records/metadata.js";
import type { Selection } from "../records/selection.js";
import type { TaskHashes } from "../records/task-hashes.js";
import type { Layout } from "../store/results.js";
import type { CallScope } from "./call-scope.js";
import { allRows, matchingRows, openMatcher } from "./chosen-rows.js";
import { sourceFilterOf } from "./chosen-sources.js";
import type { CheckedEvaluate } from "./options.js";
import { heldInMemory, type SelectedRows, selectRows } from "./selected-rows.js";

/** Groups that start in their own order, apart from the others, under a limit of their own. */
export interface Lane {
  /** In rollouts. */
  maxConcurrent: number;
  has(group: number): boolean;
}

/** The groups of one run, numbered from 0. */
export interface Workload extends Layout {
  method: RunHeader["method"];
  rollouts: number;
  /** The size of every group, or null if they differ. */
  groupSize: number | null;
  fingerprint: string;
  taskHashes?: TaskHashes;
  /** Absent where the rows do not come from the dataset. */
  selection?: Selection;
  /** Without any, all groups are in one lane. */
  lanes?: Lane[];
  shard?: RunHeader["shard"];
  rowFilter?: RunHeader["row_filter"];
  /** What a rescored run takes from the one that made its completions. */
  inherited?: Partial<RunHeader>;
  request(group: number): GroupRequest;
}

/** A group for each selected row. A source's own group size wins over `rolloutsPerExample`. */
export async function datasetWorkload(scope: CallScope, options: CheckedEvaluate): Promise<Workload> {
  const filter = sourceFilterOf(scope, options);
  const byRow = await openMatcher(scope, options);
  const matcher = filter ? filter.asMatcher(byRow) : byRow;
  const rows = await selectRows(scope, filter?.selection ?? options, options.rolloutsPerExample);
  const chosen = matcher ? await matchingRows(scope, rows, matcher) : allRows(rows);
  const { shard = { index: 1, count: 1 }, rolloutsPerExample } = options;
  if (shard.count > chosen.count) {
    const message = `There are ${shard.count} shards, and only ${chosen.count} rows. Use fewer.`;
    throw new RollpoolError("INVALID_OPTIONS", message);
  }
  const firstRow = shard.index - 1;
  const groups = Math.ceil((chosen.count - firstRow) / shard.count);
  const positionOf = (group: number): number => chosen.positionOf(firstRow + group * shard.count);
  const sizeOf = (group: number): number => rows.sourceOf(positionOf(group)).group_size ?? rolloutsPerExample;
  const sizes = new Set(chosen.sources.map(({ group_size }) => group_size ?? rolloutsPerExample));
  let rollouts = 0;
  for (let group = 0; group < groups; group++) rollouts += sizeOf(group);
  const lanes = lanesOf(rows, positionOf);
  return {
    method: "evaluate",
    groups,
    rollouts,
    groupSize: sizes.size === 1 ? sizeOf(0) : null,
    fingerprint: chosen.fingerprint,
    taskHashes: chosen.taskHashes,
    rowFilter: chosen.filter,
    selection: lanes && lanes.length > 1 ? heldInMemory(rows.selection) : rows.selection,
    lanes,
    shard: options.shard && { ...options.shard, num_examples: chosen.count, group_size: rolloutsPerExample },
    sizeOf,
    request: (group) => ({
      kind: "play_row",
      group,
      size: sizeOf(group),
      hash: rows.hashOf(positionOf(group)),
      ...(options.cache && { unique: rows.isUnique(positionOf(group)) }),
      ...((shard.count > 1 || matcher) && { position: positionOf(group) }),
    }),
    *order() {
      for (let group = 0; group < groups; group++) {
        for (let index = 0; index < sizeOf(group); index++) yield [group, index];
      }
    },
  };
}

/** A source that is at its own limit must not hold up those after it, so then each source gets a lane. */
function lanesOf(rows: SelectedRows, positionOf: (group: number) => number): Lane[] | undefined {
  if (rows.sources.every(({ max_concurrent }) => max_concurrent === null)) return undefined;
  return rows.sources.map((source) => ({
    maxConcurrent: source.max_concurrent ?? Number.POSITIVE_INFINITY,
    has: (group) => rows.sourceOf(positionOf(group)) === source,
  }));
}
