import { resolve } from "node:path";
import { isFile } from "../core/is-file.js";
import { hashWithImports } from "../env/code-hash.js";
import { fileInCatalog, isPython, pathInCatalog } from "../env/resolve.js";
import { helpersOf } from "./helpers.js";
import { type PlanFile, pathFrom } from "./read.js";
import type { LoadedSource } from "./sources.js";

/** A manifest names a built-in's file by this prefix and its path in the catalog, wherever rollpool is installed. */
export const BUILT_IN_PREFIX = "builtin:";

/**
 * A manifest's `files`: the hashes of each source's entry file, of the plan's helpers, and of what those import.
 * The keys are sorted, and are paths from the folder `from`.
 */
export function hashFiles(
  file: PlanFile,
  sources: readonly Pick<LoadedSource, "env" | "pythonFiles">[],
  from = file.dir,
): Record<string, string> {
  // A helper that a manifest has lost is reported as drift instead.
  const helpers = helpersOf(file, !file.frozen);
  const entryFiles = sources.flatMap(({ env, pythonFiles }) =>
    isPython(env) ? pythonFiles : [env.file, ...pythonFiles],
  );
  const hashes = hashWithImports([...entryFiles, ...helpers]);
  const named = [...hashes].map(([path, hash]): [string, string] => [nameInManifest(path, from), hash]);
  return Object.fromEntries(named.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The hash that a file of a manifest has now, whether or not an import still reaches it. */
export function hashOfNamedFile(name: string, dir: string): string | undefined {
  const file = name.startsWith(BUILT_IN_PREFIX)
    ? fileInCatalog(name.slice(BUILT_IN_PREFIX.length))
    : resolve(dir, name);
  return isFile(file) ? hashWithImports([file]).get(file) : undefined;
}

function nameInManifest(file: string, from: string): string {
  const inCatalog = pathInCatalog(file);
  return inCatalog === undefined ? pathFrom(from, file) : BUILT_IN_PREFIX + inCatalog;
}
