// Finds the earlier run that each new one is compared with, before any model is called.

import { existsSync, realpathSync } from "node:fs";
import { listOf } from "../../analysis/report/text.js";
import { NOT_COMPARED, refuseFeed } from "../../store/feed/refuse.js";
import { entryDirs, readMatrix } from "../../store/matrix.js";
import { readRunHeader, requireRunHeader } from "../../store/resume.js";
import type { RunFlags } from "../flags/run.js";
import { UsageError } from "../usage-error.js";
import type { Gates } from "./gates.js";

/** Checks the flags that name a baseline, and maps each name to its baseline's directory. */
export function findBaselines(names: readonly string[], flags: Gates & RunFlags): Map<string, string> {
  const { baseline } = flags;
  if (baseline === undefined) {
    if (flags.failOnRegression)
      throw new UsageError("--fail-on-regression needs --baseline, with an earlier run's folder.");
    return new Map();
  }
  if (!readMatrix(baseline) && !readRunHeader(baseline))
    throw new UsageError(`--baseline: there is no run or matrix in ${baseline}.`);
  const found = baselinesIn(baseline, names);
  for (const dir of found.values()) refuseFeed(dir, requireRunHeader(dir), NOT_COMPARED);
  for (const target of [flags.runDir, flags.resume]) {
    if (typeof target !== "string" || !existsSync(target)) continue;
    if ([baseline, ...found.values()].some((dir) => realpathSync(dir) === realpathSync(target)))
      throw new UsageError("--baseline is the folder that this run is saved in. Name an earlier one.");
  }
  return found;
}

/**
 * Maps each name to a directory in `baseline`. A single run is the baseline of all, and a matrix is matched by name.
 * Only an entry that has been added since that matrix goes without one.
 */
export function baselinesIn(baseline: string, names: readonly string[]): Map<string, string> {
  const matrix = readMatrix(baseline);
  if (!matrix) return new Map(names.map((name) => [name, baseline]));
  const saved = entryDirs(baseline, matrix);
  const unmatched = names.filter((name) => !saved.has(name));
  const unused = [...saved.keys()].filter((name) => !names.includes(name));
  // That looks like a new name for an old entry, which would otherwise escape the comparison.
  if (unmatched.length > 0 && unused.length > 0) {
    throw new UsageError(
      `The matrix in ${baseline} has no entry ${listOf(unmatched)}, and no new entry matches its ${listOf(unused)}. Give entries the same name in both, or name the folder of the one run to compare all with.`,
    );
  }
  return new Map([...saved].filter(([name]) => names.includes(name)));
}
