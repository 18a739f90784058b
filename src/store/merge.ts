import { relative, resolve } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { type MessageText, option, words } from "../core/wording.js";
import { mergePrices } from "../cost/prices.js";
import { blockOf, summariesOf } from "../records/group-block.js";
import { type Metadata, type RunHeader, runHeaderSchema } from "../records/metadata.js";
import type { StoredResult } from "../records/result.js";
import { auditRun } from "./audit.js";
import { refuseFeed } from "./feed/refuse.js";
import { loadRun } from "./load-run.js";
import { type Layout, readResults } from "./results.js";
import { differences } from "./resume.js";
import { RunWriter } from "./run-writer.js";
import { Tally } from "./statistics/tally.js";

interface Shard {
  dir: string;
  metadata: Metadata;
  shard: NonNullable<RunHeader["shard"]>;
}

const refuse = (message: MessageText): RollpoolError => new RollpoolError("RUN_MISMATCH", message);

/** Writes the whole run that the shards are parts of. It changes no shard, and holds one group of each in memory. */
export async function mergeShards(dirs: readonly string[], into: string): Promise<Metadata> {
  const shards = await readShards(dirs);
  const [first] = shards;
  if (!first) throw refuse("There is no shard to merge.");
  const sizes = new Uint32Array(first.shard.num_examples);
  for await (const [group, results] of interleave(shards)) sizes[group] = results.length;
  const header = mergedHeader(first, shards, sizes, into);
  const layout = layoutOf(sizes);
  const writer = await RunWriter.open(resolve(into), { header, builtIn: false }, layout, false, {
    throwIfAborted() {},
  });
  try {
    const tally = new Tally(header);
    for await (const [row, results] of interleave(shards)) {
      const group_id = `${header.run_id}-${row}`;
      const block = blockOf(
        results.map((result) => ({ ...result, id: `${group_id}-${result.rollout_index}`, group_id, row })),
      );
      writer.append([{ group: row, block }]);
      tally.add(summariesOf(block));
    }
    const totalMs = Math.max(...shards.map(({ metadata: { timing } }) => timing.earlier_ms + timing.total_ms));
    const metadata = tally.metadata(header, { totalMs, resumed: 0, dir: writer.dir });
    await writer.finish(metadata);
    return metadata;
  } finally {
    await writer.close(writer.journal.isEmpty);
  }
}

function mergedHeader(first: Shard, shards: readonly Shard[], sizes: Uint32Array, into: string): RunHeader {
  const { working_dir } = first.metadata;
  return {
    ...runHeaderSchema.parse(first.metadata),
    created_at: shards.map(({ metadata }) => metadata.created_at).sort()[0] ?? "",
    working_dir: working_dir && (relative(into, resolve(first.dir, working_dir)) || "."),
    shard: null,
    accepted_changes: shards.flatMap(({ metadata }) => metadata.accepted_changes),
    prices: mergePrices(shards.map(({ metadata }) => metadata.prices)),
    num_examples: sizes.length,
    num_rollouts: sizes.reduce((sum, size) => sum + size, 0),
    rollouts_per_example: sizes.every((size) => size === sizes[0]) ? (sizes[0] ?? null) : null,
  };
}

/** The layout of a run in which each row is one group. */
function layoutOf(sizes: Uint32Array): Layout {
  return {
    groups: sizes.length,
    sizeOf: (group) => sizes[group] ?? 0,
    *order() {
      for (const [group, size] of sizes.entries()) {
        for (let index = 0; index < size; index++) yield [group, index];
      }
    },
  };
}

/** Returns the shards in order, after checking that each is sound and that together they make exactly one run. */
export async function readShards(dirs: readonly string[]): Promise<Shard[]> {
  const byIndex = new Map<number, Shard>();
  let first: Shard | undefined;
  for (const dir of dirs) {
    const { metadata } = await loadRun(dir);
    refuseFeed(dir, metadata, "be merged: only the shards of an evaluation can");
    const { shard } = metadata;
    if (!shard) throw refuse(words`${dir} is not a shard: it was run without ${option("shard", "the shard option")}.`);
    const current = { dir, metadata, shard };
    first ??= current;
    const changed = shardDifferences(first, current);
    if (changed.length > 0) {
      throw refuse(`${first.dir} and ${dir} are of different runs. This differs: ${changed.join("; ")}.`);
    }
    const twin = byIndex.get(shard.index);
    if (twin) throw refuse(`${twin.dir} and ${dir} overlap: both are shard ${shard.index}/${shard.count}.`);
    const [problem] = (await auditRun(dir)).problems;
    if (problem) throw refuse(`${dir} cannot be merged: ${problem}`);
    byIndex.set(shard.index, current);
  }
  const all = Array.from({ length: first?.shard.count ?? 0 }, (_, at) => at + 1);
  const missing = all.filter((index) => !byIndex.has(index));
  if (missing.length > 0) {
    throw refuse(`There is a gap: shard ${missing.slice(0, 20).join(", ")} of ${all.length} is missing.`);
  }
  return all.flatMap((index) => byIndex.get(index) ?? []);
}

/** What keeps two shards from being parts of one run. */
export function shardDifferences(a: Omit<Shard, "dir">, b: Omit<Shard, "dir">): string[] {
  const changed = differences(sharedHeader(a), sharedHeader(b));
  if (a.shard.count !== b.shard.count) changed.push(`the number of shards (${a.shard.count} and ${b.shard.count})`);
  if (a.shard.group_size !== b.shard.group_size) {
    changed.push(`the group size (${a.shard.group_size} and ${b.shard.group_size})`);
  }
  const usesManifest = a.metadata.plan?.frozen || b.metadata.plan?.frozen;
  if (usesManifest && a.metadata.plan?.hash !== b.metadata.plan?.hash) changed.push("the manifest");
  if (a.metadata.pass_threshold !== b.metadata.pass_threshold) changed.push("the pass threshold");
  return changed;
}

/** A shard's header, with the fields blanked that may differ between the shards of one run. */
function sharedHeader({ metadata, shard }: Omit<Shard, "dir">): RunHeader {
  return {
    ...metadata,
    num_examples: shard.num_examples,
    shard: null,
    rescored_from: null,
    num_rollouts: 0,
    rollouts_per_example: null,
  };
}

async function* groupsIn(dir: string): AsyncGenerator<StoredResult[], undefined> {
  const group: StoredResult[] = [];
  for await (const { result } of readResults(dir, false)) {
    if (result?.rollout_index === 0 && group.length > 0) yield group.splice(0);
    if (result) group.push(result);
  }
  if (group.length > 0) yield group;
}

/** Yields the whole run's groups in row order. The shards were dealt the rows in turn. */
async function* interleave(shards: readonly Shard[]): AsyncGenerator<[row: number, results: StoredResult[]]> {
  const readers = shards.map(({ dir }) => groupsIn(dir));
  try {
    for (let row = 0; row < (shards[0]?.shard.num_examples ?? 0); row++) {
      const next = await readers[row % readers.length]?.next();
      if (!next?.value) throw refuse(`There is a gap: no shard has row ${row}.`);
      yield [row, next.value];
    }
  } finally {
    for (const reader of readers) await reader.return(undefined);
  }
}
