import { realpathSync } from "node:fs";
import { unreadable } from "../../store/files.js";
import { readRunHeader } from "../../store/resume.js";
import { count } from "../report/text.js";
import { findRuns, MAX_FOLDERS } from "../view/find-runs.js";

/** The runs below a folder that is not a run itself, such as a matrix's. Otherwise, nothing. */
export function runsBelow(path: string): string[] {
  if (readRunHeader(path)) return [];
  const { dirs, complete } = findRuns(path);
  if (!complete) throw unreadable(path, `holds more than ${count(MAX_FOLDERS)} folders. Name the runs themselves.`);
  return [...dirs.values()];
}

/** Replaces each folder of runs with its runs. A run that is named twice is listed once. */
export function runDirsOf(paths: readonly string[]): string[] {
  const byPlace = new Map<string, string>();
  for (const path of paths) {
    const below = runsBelow(path);
    for (const dir of below.length > 0 ? below : [path]) {
      const place = readRunHeader(dir) ? realpathSync(dir) : dir;
      if (!byPlace.has(place)) byPlace.set(place, dir);
    }
  }
  return [...byPlace.values()];
}
