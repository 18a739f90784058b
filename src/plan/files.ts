import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { RollpoolError } from "../core/errors.js";
import { digest } from "../records/identity.js";
import { type PlanFile, pathFrom } from "./read.js";
import type { LoadedSource } from "./sources.js";

const CATALOG = fileURLToPath(new URL("../catalog/", import.meta.url));
const RELATIVE_IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["'](\.\.?\/[^"'\n]+)["']/g;
const ENDINGS = ["", ".ts", ".js", ".mjs", ".mts", ".json", "/index.ts", "/index.js"];

function findImport(from: string, specifier: string): string | undefined {
  const path = resolve(dirname(from), specifier);
  const candidates = [...ENDINGS.map((ending) => path + ending), path.replace(/js$/, "ts")];
  return candidates.find((one) => existsSync(one) && statSync(one).isFile());
}

/** The hash of each of these files, and of what they import by relative paths. */
export function hashWithImports(paths: readonly string[]): Map<string, string> {
  const hashes = new Map<string, string>();
  const files = new Set(paths);
  for (const file of files) {
    const bytes = readFileSync(file);
    hashes.set(file, digest(bytes));
    for (const [, specifier = ""] of /\.[cm]?[jt]sx?$/.test(file) ? bytes.toString().matchAll(RELATIVE_IMPORT) : []) {
      const found = findImport(file, specifier);
      // The rest of rollpool is covered by its version.
      if (found && (!file.startsWith(CATALOG) || found.startsWith(CATALOG))) files.add(found);
    }
  }
  return hashes;
}

/** The hash of each environment's file, of what those import, and of the plan's helpers, by their paths from `from`. */
export function hashFiles(
  { dir, plan, frozen }: PlanFile,
  sources: readonly Pick<LoadedSource, "env">[],
  from = dir,
): Record<string, string> {
  const helpers = (plan.helpers ?? []).map((path) => resolve(dir, path));
  const missing = helpers.find((path) => !existsSync(path) || !statSync(path).isFile());
  if (missing && !frozen) throw new RollpoolError("INVALID_PLAN", `helpers: there is no file ${missing}.`);
  const nameOf = (file: string): string =>
    file.startsWith(CATALOG) ? `builtin:${relative(CATALOG, file).replaceAll(sep, "/")}` : pathFrom(from, file);
  const hashes = hashWithImports([
    ...sources.map(({ env }) => env.file),
    ...helpers.filter((path) => existsSync(path)),
  ]);
  const named = [...hashes].map(([file, hash]): [string, string] => [nameOf(file), hash]);
  return Object.fromEntries(named.sort(([a], [b]) => (a < b ? -1 : 1)));
}
