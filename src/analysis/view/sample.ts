import { summarise } from "../../records/summary.js";
import type { FileRolloutSource } from "./file-source.js";
import type { Columns } from "./portable/columns.js";
import { pack } from "./portable/packing.js";
import type { EmbeddedRun } from "./portable/shapes.js";

type Sample = Omit<EmbeddedRun["rollouts"][number], "values">[];

export interface Budget {
  rollouts: number;
  bytes: number;
}

/** The groups that are asked for get up to this share of a sample. */
const WANTED_SHARE = 0.9;
/** Failures get up to this share of a sample. */
const FAILURE_SHARE = 0.25;
/** Once this many groups have not fitted, the sample is full. */
const MAX_MISSES = 200;

/** Yields every item once, in such an order that the items so far are always spread evenly over the list. */
function* spread(items: readonly number[]): Generator<number> {
  yield* items.slice(0, 1);
  for (let stride = 2 ** Math.ceil(Math.log2(items.length)); stride >= 2; stride /= 2) {
    for (let at = stride / 2; at < items.length; at += stride) yield* items.slice(at, at + 1);
  }
}

function membersByGroup(columns: Columns): Map<number, number[]> {
  const groups = new Map<number, number[]>();
  for (const at of columns.where(() => true)) {
    const members = groups.get(columns.group.at(at));
    if (members) members.push(at);
    else groups.set(columns.group.at(at), [at]);
  }
  return groups;
}

/** Reads a group's rollouts, or returns undefined if they do not all fit in `room`. */
function readIfFits(
  rolloutSource: FileRolloutSource,
  positions: readonly number[],
  room: Budget,
): { rollouts: Sample; bytes: number } | undefined {
  if (positions.length > room.rollouts) return undefined;
  const rollouts: Sample = [];
  const shared = new Set<string>();
  let bytes = 0;
  for (const position of positions) {
    const result = rolloutSource.read(position);
    const rollout = { summary: summarise(result), result };
    const packed = pack(rollout);
    // Rollouts of a group most often have the same images, which the report holds once.
    bytes += Buffer.byteLength(packed.data) + (shared.has(packed.shared) ? 0 : Buffer.byteLength(packed.shared));
    shared.add(packed.shared);
    if (bytes > room.bytes) return undefined;
    rollouts.push(rollout);
  }
  return { rollouts, bytes };
}

/** Takes as many whole groups as fit: those that are `wanted`, a failure of each code, more failures, and an even spread. */
export function sampleOf(
  rolloutSource: FileRolloutSource,
  wanted: { groups: readonly number[]; failedRows: readonly number[] },
  budget: Budget,
): { rollouts: Sample; total: number } {
  const { columns } = rolloutSource;
  const waiting = membersByGroup(columns);
  const all = [...waiting.keys()].sort((a, b) => a - b);
  const total = columns.where(() => true).length;
  const rollouts: Sample = [];
  let bytes = 0;
  const take = (groups: Iterable<number>, share: number): void => {
    let misses = 0;
    for (const group of groups) {
      const isFull = rollouts.length >= share * budget.rollouts || bytes >= share * budget.bytes;
      if (isFull || misses === MAX_MISSES) return;
      const room = { rollouts: budget.rollouts - rollouts.length, bytes: budget.bytes - bytes };
      const taken = readIfFits(rolloutSource, waiting.get(group) ?? [], room);
      waiting.delete(group);
      if (!taken) {
        misses++;
        continue;
      }
      for (const rollout of taken.rollouts) rollouts.push(rollout);
      bytes += taken.bytes;
    }
  };
  const failed = columns.where((at) => columns.error.at(at) !== null);
  const groupOf = (at: number): number => columns.group.at(at);
  // A later entry replaces an earlier one, so reversing keeps the first failure of each code.
  const groupByErrorCode = new Map(failed.toReversed().map((at) => [columns.error.at(at), groupOf(at)]));
  take(wanted.groups, WANTED_SHARE);
  take(groupByErrorCode.values(), 1);
  const failedRows = new Set(wanted.failedRows);
  take(failed.filter((at) => failedRows.has(columns.row.at(at))).map(groupOf), 1);
  take(spread(failed.map(groupOf)), FAILURE_SHARE);
  take(spread(all), 1);
  return { rollouts: rollouts.sort((a, b) => a.result.row - b.result.row), total };
}
