import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { holdsFeed } from "../../store/feed/continuing.js";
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

/** A note for each feed's record in these folders. `runDirsOf` leaves those out. */
export function leftOutFeeds(paths: readonly string[]): string[] {
  const feedsBelow = (path: string): string[] =>
    runsBelow(path)
      .filter(holdsFeed)
      .map((dir) => relative(path, dir));
  return paths.flatMap(feedsBelow).map(feedNote);
}

export function feedNote(name: string): string {
  return `${name} has no row, because it is a feed's record.`;
}

/** Replaces each folder of runs with its runs. A run that is named twice is listed once. */
export function runDirsOf(paths: readonly string[]): string[] {
  const byPlace = new Map<string, string>();
  for (const path of paths) {
    const found = runsBelow(path);
    const evaluations = found.filter((dir) => !holdsFeed(dir));
    // A folder that has only feeds keeps them, so that it is refused for that reason.
    const below = evaluations.length > 0 ? evaluations : found;
    for (const dir of below.length > 0 ? below : [path]) {
      const place = readRunHeader(dir) ? realpathSync(dir) : dir;
      if (!byPlace.has(place)) byPlace.set(place, dir);
    }
  }
  return [...byPlace.values()];
}
