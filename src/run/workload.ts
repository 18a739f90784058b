import { RollpoolError } from "../core/errors.js";
import type { GroupRequest } from "../records/group-request.js";
import type { RunHeader } from "../records/metadata.js";
import type { Selection } from "../records/selection.js";
import type { Layout } from "../store/results.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedEvaluate } from "./options.js";
import { heldInMemory, selectRows } from "./selected-rows.js";

/** Groups that are admitted in order, apart from the others, and at most `cap` rollouts at a time. */
export interface Lane {
  cap: number;
  has(group: number): boolean;
}

/** The groups of one run, numbered from 0. */
export interface Workload extends Layout {
  method: RunHeader["method"];
  rollouts: number;
  /** The size of every group, or null if they differ. */
  groupSize: number | null;
  fingerprint: string;
  /** Absent where the rows do not come from the dataset. */
  selection?: Selection;
  /** Without any, all groups are in one lane. */
  lanes?: Lane[];
  shard?: RunHeader["shard"];
  /** What a rescored run takes from the one that made its completions. */
  inherited?: Partial<RunHeader>;
  request(group: number): GroupRequest;
}

/** A group for each selected row. A source's own group size wins over `rolloutsPerExample`. */
export async function datasetWorkload(scope: CallScope, options: CheckedEvaluate): Promise<Workload> {
  const rows = await selectRows(scope, options);
  const { shard: { index: part, count: parts } = { index: 1, count: 1 }, rolloutsPerExample: size } = options;
  if (parts > rows.count)
    throw new RollpoolError("INVALID_OPTIONS", `There are ${parts} shards, and only ${rows.count} rows. Use fewer.`);
  const { sources } = rows;
  const count = Math.ceil((rows.count - (part - 1)) / parts);
  const positionOf = (group: number): number => group * parts + part - 1;
  const sizeOf = (group: number): number => rows.sourceOf(positionOf(group)).group_size ?? size;
  const sizes = new Set(sources.map(({ group_size }) => group_size ?? size));
  let rollouts = 0;
  for (let group = 0; group < count; group++) rollouts += sizeOf(group);
  // A source that is at its cap must not hold up those after it.
  const lanes = sources.some(({ max_concurrent }) => max_concurrent !== null)
    ? sources.map((source) => ({
        cap: source.max_concurrent ?? Number.POSITIVE_INFINITY,
        has: (group: number) => rows.sourceOf(positionOf(group)) === source,
      }))
    : undefined;
  return {
    method: "evaluate",
    groups: count,
    rollouts,
    groupSize: sizes.size === 1 ? sizeOf(0) : null,
    fingerprint: rows.fingerprint,
    selection: lanes && lanes.length > 1 ? heldInMemory(rows.selection) : rows.selection,
    lanes,
    shard: options.shard && { ...options.shard, num_examples: rows.count, group_size: size },
    sizeOf,
    request: (group) => ({
      kind: "play_row",
      group,
      size: sizeOf(group),
      hash: rows.hashOf(positionOf(group)),
      ...(options.cache && { unique: rows.isUnique(positionOf(group)) }),
      ...(parts > 1 && { position: positionOf(group) }),
    }),
    *order() {
      for (let group = 0; group < count; group++)
        for (let index = 0; index < sizeOf(group); index++) yield [group, index];
    },
  };
}
