import { summarise } from "../../records/summary.js";
import { embeddable } from "./document.js";
import type { FileShelf } from "./file-shelf.js";
import type { Columns } from "./portable/columns.js";
import type { Embedded } from "./portable/shapes.js";

export interface Budget {
  rollouts: number;
  bytes: number;
}

/** Failures get up to this share of a sample. */
const FAILURE_SHARE = 0.25;
/** Once this many groups have not fitted, the sample is full. */
const MAX_MISSES = 200;

/** Every item once, in an order of which any start is spread evenly over the whole. */
function* spread(items: readonly number[]): Generator<number> {
  yield* items.slice(0, 1);
  for (let stride = 2 ** Math.ceil(Math.log2(items.length)); stride >= 2; stride /= 2)
    for (let at = stride / 2; at < items.length; at += stride) yield* items.slice(at, at + 1);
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

/** Whole groups, as many as fit: first `wanted`, then failures with one of each code, then an even spread. */
export function sampleOf(
  shelf: FileShelf,
  wanted: readonly number[],
  budget: Budget,
): { rollouts: Embedded["runs"][number]["rollouts"]; total: number } {
  const { columns } = shelf;
  const waiting = membersByGroup(columns);
  const all = [...waiting.keys()].sort((a, b) => a - b);
  const total = columns.where(() => true).length;
  const rollouts: Embedded["runs"][number]["rollouts"] = [];
  let bytes = 0;
  const take = (groups: Iterable<number>, share: number): void => {
    let misses = 0;
    for (const group of groups) {
      if (misses === MAX_MISSES || rollouts.length >= share * budget.rollouts || bytes >= share * budget.bytes) return;
      const members = waiting.get(group) ?? [];
      const taken: typeof rollouts = [];
      let size = 0;
      for (const at of rollouts.length + members.length <= budget.rollouts ? members : []) {
        const result = shelf.read(at);
        const one = { summary: summarise(result), result };
        size += Buffer.byteLength(embeddable(one));
        if (bytes + size > budget.bytes) break;
        taken.push(one);
      }
      waiting.delete(group);
      if (taken.length < members.length) misses++;
      else {
        for (const one of taken) rollouts.push(one);
        bytes += size;
      }
    }
  };
  const failed = columns.where((at) => columns.error.at(at) !== null);
  const groupOf = (at: number): number => columns.group.at(at);
  take(wanted, 1);
  take(new Map(failed.toReversed().map((at) => [columns.error.at(at), groupOf(at)])).values(), 1);
  take(spread(failed.map(groupOf)), FAILURE_SHARE);
  take(spread(all), 1);
  return { rollouts: rollouts.sort((a, b) => a.result.row - b.result.row), total };
}
