// The hashes of an environment's code. Runs and manifests store them, so the same code must always give the same hash.
import { readFileSync } from "node:fs";
import { basename, dirname, relative, sep } from "node:path";
import type { EnvFile } from "../records/env-files.js";
import { digest } from "../records/identity.js";
import type { EnvSpec } from "./definition.js";
import { localImports, SCRIPT_FILE } from "./imports.js";
import { pathInCatalog, type ResolvedEnv } from "./resolve.js";

/**
 * A plan's entry file is rollpool's own loader, and editing the loader changes no plan. This constant stands in for
 * the loader's hash. It is the value that saved runs of plans were made with, so they resume only while it stays.
 */
const PLAN_LOADER_HASH = "e72a884f7e41ecbdd3ebf34f7163e20b";

const SOURCE_MAP_LINE = /(?<=^|\n)\/\/# sourceMappingURL=.*\n?$/;
const BUNDLED_ZOD_PATH = /"(?:\.\.\/)+vendor\/zod\.js"/g;

/** The hash of an environment's entry file, without the files that it imports. */
export function hashEntryFile({ file, plan }: ResolvedEnv): string {
  return plan === undefined ? digest(readCode(file)) : PLAN_LOADER_HASH;
}

/** A run's `env_hash`. It covers the entry file, and the entry files of any environments that this one loaded. */
export function hashEnvironment(entryFileHash: string, spec: EnvSpec): string {
  const specs = [spec, ...(spec.sources?.values() ?? [])];
  const loadedHashes = specs.flatMap(({ fileHash }) => fileHash ?? []);
  return loadedHashes.length > 0 ? digest([entryFileHash, ...loadedHashes].join()) : entryFileHash;
}

/** An environment's entry file and, unless it is rollpool's own, the files that it imports. Paths are absolute. */
export function filesOfModule(env: ResolvedEnv): EnvFile[] {
  if (env.plan !== undefined) return [];
  if (!env.builtIn) return codeFiles([env.file]);
  return [{ path: basename(dirname(env.file)), hash: hashEntryFile(env), kind: "built_in" }];
}

export function codeFiles(paths: readonly string[]): EnvFile[] {
  return Array.from(hashWithImports(paths, hashAsLoaded), ([path, hash]) => ({ path, hash, kind: "code" }));
}

/** Scripts and JSON mean the same with any line endings, which git changes from one checkout to another. */
function hashAsLoaded(code: Buffer, file: string): string {
  if (!SCRIPT_FILE.test(file) && !/\.(json|py)$/.test(file)) return digest(code);
  // Latin-1 keeps every byte as it is.
  return digest(Buffer.from(code.toString("latin1").replaceAll("\r\n", "\n"), "latin1"));
}

/** The files of a definition and of any environments that it loaded, each once. */
export function filesOfSpec(spec: EnvSpec, first: readonly EnvFile[] = []): EnvFile[] {
  const specs = [spec, ...(spec.sources?.values() ?? [])];
  const files = [...first, ...specs.flatMap(filesLoadedFor)];
  return [...new Map(files.map((file) => [file.path, file])).values()];
}

/** The absolute paths of a definition's Python files. */
export function pythonFilesOf(spec: EnvSpec): string[] {
  return filesOfSpec(spec).flatMap(({ path }) => (path.endsWith(".py") ? path : []));
}

/** An installed copy of release 0.1.0 gives what it loads a hash, and no files. */
function filesLoadedFor({ files, fileHash }: EnvSpec): readonly EnvFile[] {
  return files ?? (fileHash ? [{ path: fileHash, hash: fileHash, kind: "built_in" }] : []);
}

/** A run's `env_files`. Its paths start at the first file's folder, so that they say nothing of this machine. */
export function withRelativePaths(absolute: readonly EnvFile[]): EnvFile[] {
  const files = absolute.map(withCatalogPath);
  const folder = dirname(files.find(({ kind }) => kind !== "built_in")?.path ?? "");
  return files.map((file) =>
    file.kind === "built_in" ? file : { ...file, path: relative(folder, file.path).replaceAll(sep, "/") },
  );
}

/** A built-in's Python files are loaded as a user's are, but are named wherever rollpool is installed. */
function withCatalogPath(file: EnvFile): EnvFile {
  const path = file.path.endsWith(".py") ? pathInCatalog(file.path) : undefined;
  return path === undefined ? file : { ...file, path, kind: "built_in" };
}

/** The hash of each of these files, and of each local file that they reach through imports, by absolute path. */
export function hashWithImports(
  paths: readonly string[],
  hash: (code: Buffer, file: string) => string = digest,
): Map<string, string> {
  const hashes = new Map<string, string>();
  // A loop over a set also visits what is added during the loop, and visits nothing twice.
  const files = new Set(paths);
  for (const file of files) {
    const code = readCode(file);
    hashes.set(file, hash(code, file));
    for (const imported of importsOf(file, code)) files.add(imported);
  }
  return hashes;
}

function isBuiltIn(file: string): boolean {
  return pathInCatalog(file) !== undefined;
}

/** The build adds a source map's address to a built-in's files, and points them to its copy of zod. Both are undone. */
function readCode(file: string): Buffer {
  const bytes = readFileSync(file);
  if (!isBuiltIn(file) || !SCRIPT_FILE.test(file)) return bytes;
  return Buffer.from(bytes.toString().replace(SOURCE_MAP_LINE, "").replace(BUNDLED_ZOD_PATH, '"zod"'));
}

function importsOf(file: string, code: Buffer): string[] {
  if (!SCRIPT_FILE.test(file)) return [];
  const imports = localImports(file, code.toString());
  // A built-in also imports the rest of rollpool, which is identified by its version number instead.
  return isBuiltIn(file) ? imports.filter(isBuiltIn) : imports;
}
