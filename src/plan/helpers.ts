// Finds the files that a plan's `helpers` name.
import { existsSync, statSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { globSync, isDynamicPattern } from "tinyglobby";
import { RollpoolError } from "../core/errors.js";
import { isFile } from "../core/is-file.js";
import type { PlanFile } from "./read.js";

const MAX_FILES = 100_000;
/** These change although nobody has edited the project. */
const IGNORED = ["**/.git", "**/.git/**", "**/__pycache__/**", "**/*.frozen.json"];

/** The absolute paths of the files that are there. With `mustMatch`, an entry that names no file is refused. */
export function helpersOf({ dir, plan, manifestPath }: PlanFile, mustMatch = false): string[] {
  const files = (plan.helpers ?? []).flatMap((entry) => {
    const path = resolve(dir, entry);
    // A manifest cannot hold its own hash.
    const found = filesAt(path).filter((file) => file !== manifestPath);
    if (mustMatch && found.length === 0) {
      const why = existsSync(path) ? `the folder ${path} has no files` : `there is no file ${path}`;
      throw new RollpoolError("INVALID_PLAN", `helpers: ${why}.`);
    }
    if (found.length > MAX_FILES) {
      throw new RollpoolError("LIMIT_EXCEEDED", `helpers: ${path} names over ${MAX_FILES} files. Name fewer.`);
    }
    return found;
  });
  return [...new Set(files)];
}

/** The part of a path that exists is never read as a pattern, so brackets in a folder's name need no escape. */
function filesAt(path: string): string[] {
  if (isFile(path)) return [path];
  let folder = path;
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  const pattern = relative(folder, path).replaceAll(sep, "/");
  if (!statSync(folder).isDirectory() || (pattern !== "" && !isDynamicPattern(pattern))) return [];
  const patterns = pattern === "" ? ["**"] : [pattern, `${pattern}/**`];
  const names = globSync(patterns, { cwd: folder, dot: true, expandDirectories: false, ignore: IGNORED });
  return names.sort().map((name) => resolve(folder, name));
}
