// The hashes of an environment's code. Runs and manifests store them, so the same code must always give the same hash.
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { digest } from "../records/identity.js";
import type { EnvSpec } from "./definition.js";
import { pathInCatalog, type ResolvedEnv } from "./resolve.js";

/**
 * A plan's entry file is rollpool's own loader, and editing the loader changes no plan. This constant stands in for
 * the loader's hash. It is the value that saved runs of plans were made with, so they resume only while it stays.
 */
const PLAN_LOADER_HASH = "e72a884f7e41ecbdd3ebf34f7163e20b";

const SOURCE_MAP_LINE = /(?<=^|\n)\/\/# sourceMappingURL=.*\n?$/;
const BUNDLED_ZOD_PATH = /"(?:\.\.\/)+vendor\/zod\.js"/g;
const SCRIPT_FILE = /\.[cm]?[jt]sx?$/;
const RELATIVE_IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["'](\.\.?\/[^"'\n]+)["']/g;
const IMPORT_ENDINGS = ["", ".ts", ".js", ".mjs", ".mts", ".json", "/index.ts", "/index.js"];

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

/** The hash of each of these files, and of each file that they reach through relative imports, by absolute path. */
export function hashWithImports(paths: readonly string[]): Map<string, string> {
  const hashes = new Map<string, string>();
  // A loop over a set also visits what is added during the loop, and visits nothing twice.
  const files = new Set(paths);
  for (const file of files) {
    const code = readCode(file);
    hashes.set(file, digest(code));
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
  const matches = [...code.toString().matchAll(RELATIVE_IMPORT)];
  const imports = matches.flatMap(([, specifier = ""]) => findImport(file, specifier) ?? []);
  // A built-in also imports the rest of rollpool, which is identified by its version number instead.
  return isBuiltIn(file) ? imports.filter(isBuiltIn) : imports;
}

function findImport(importer: string, specifier: string): string | undefined {
  const path = resolve(dirname(importer), specifier);
  const candidates = [...IMPORT_ENDINGS.map((ending) => path + ending), path.replace(/js$/, "ts")];
  return candidates.find((candidate) => existsSync(candidate) && statSync(candidate).isFile());
}
