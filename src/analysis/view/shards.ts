// A merge does not list its shards, but it has the id of the first of them.
import { shardDifferences } from "../../store/merge.js";
import type { RunView } from "./portable/shapes.js";

type Named = Pick<RunView, "name" | "status" | "metadata">;
type Shard = Parameters<typeof shardDifferences>[0] & { name: string };

/** Sorts shards into the runs that they are parts of. If a run was made twice, its earlier shards go together. */
function familiesOf(views: readonly Named[]): Shard[][] {
  const shards = views.flatMap(({ name, metadata }) =>
    metadata.shard ? { name, metadata, shard: metadata.shard } : [],
  );
  shards.sort((a, b) => a.metadata.created_at.localeCompare(b.metadata.created_at));
  const families: Shard[][] = [];
  for (const one of shards) {
    const fits = (other: Shard): boolean =>
      other.shard.index !== one.shard.index && shardDifferences(other, one).length === 0;
    const family = families.find((members) => members.every(fits));
    if (family) family.push(one);
    else families.push([one]);
  }
  return families;
}

/** Maps the name of each shard whose merge is among the runs to the name of that merge. */
export function mergesOf(views: readonly Named[]): Map<string, string> {
  const merges = new Map<string, string>();
  const wholes = views.filter(({ metadata }) => metadata.shard === null);
  for (const family of familiesOf(views.filter(({ status }) => status === "finished"))) {
    const merge = wholes.find((whole) => family.some(({ metadata }) => metadata.run_id === whole.metadata.run_id));
    if (!merge) continue;
    for (const { name } of family) merges.set(name, merge.name);
  }
  return merges;
}

/** Lets a merge stand for its shards, so that no result counts twice. The notes say so, and may name the other shards. */
export function withoutMergedShards<View extends Named>(
  all: readonly View[],
  namesShards = true,
): { views: View[]; notes: string[] } {
  const merges = mergesOf(all);
  const views = all.filter(({ name }) => !merges.has(name));
  const notes = views.flatMap(({ name, metadata: { shard } }) => {
    if (shard && namesShards)
      return `${name} is only shard ${shard.index}/${shard.count} of a run. "rollpool merge" makes the whole.`;
    const parts = [...merges].filter(([, merge]) => merge === name).map(([part]) => part);
    return parts.length > 0 ? `${name} stands for its shards: ${parts.join(", ")}.` : [];
  });
  return { views, notes };
}
