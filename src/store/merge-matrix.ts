import { RollpoolError } from "../core/errors.js";
import { entryDirs, readMatrix, writeMatrix } from "./matrix.js";
import { mergeShards, readShards } from "./merge.js";

/** Merges the shards of each entry, and returns the whole runs' directories. It writes nothing unless all can be merged. */
export async function mergeMatrices(dirs: readonly string[], into: string): Promise<string[]> {
  const matrices = dirs.map((dir) => {
    const record = readMatrix(dir);
    if (!record) throw new RollpoolError("RUN_MISMATCH", `${dir} holds no matrix, and another of the folders does.`);
    return { dir, record, entries: entryDirs(dir, record) };
  });
  const shardsOf = (name: string): string[] =>
    matrices.map(({ dir, entries }) => {
      const shard = entries.get(name);
      if (shard === undefined) throw new RollpoolError("RUN_MISMATCH", `The matrix in ${dir} has no entry "${name}".`);
      return shard;
    });
  for (const name of new Set(matrices.flatMap(({ entries }) => [...entries.keys()]))) await readShards(shardsOf(name));
  const record = matrices[0]?.record;
  if (!record) return [];
  if (readMatrix(into))
    throw new RollpoolError("RUN_EXISTS", `${into} already holds a matrix. Choose another directory.`);
  const merged = entryDirs(into, record);
  for (const [name, dir] of merged) await mergeShards(shardsOf(name), dir);
  await writeMatrix(into, record);
  return [...merged.values()];
}
