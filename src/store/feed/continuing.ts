import { existsSync } from "node:fs";
import { join } from "node:path";
import { RollpoolError } from "../../core/errors.js";
import type { RunHeader } from "../../records/metadata.js";
import { BATCHES, DISCARDED, FEED_POSITION, METADATA, RESULTS, unreadable } from "../files.js";
import { readRunHeader, type WantedRun } from "../resume.js";
import { headerToWrite, resumedHeader } from "../run-writer.js";
import { type Commit, NO_COMMIT, readCommit, savedBytes, sizeOf } from "./commit.js";

/** What a feed goes on from in this folder. It throws if writing would destroy what the folder holds. */
export function stateToContinue(
  dir: string,
  wanted: WantedRun,
  resume: boolean,
): { header: RunHeader; commit: Commit } {
  if (!holdsFeed(dir)) {
    const header = headerToWrite(dir, wanted, resume);
    const taken = [BATCHES, DISCARDED, FEED_POSITION].find((name) => existsSync(join(dir, name)));
    if (!taken) return { header, commit: NO_COMMIT };
    throw new RollpoolError("RUN_EXISTS", `${dir} already holds a file named ${taken}. Choose another directory.`);
  }
  const commit = readCommit(dir);
  if (!resume) {
    return {
      header: commit.saved.rollouts === 0 ? wanted.header : headerToWrite(dir, wanted, false),
      commit: NO_COMMIT,
    };
  }
  const header = resumedHeader(dir, wanted, RESULTS);
  for (const [name, bytes] of savedBytes(commit)) {
    const size = sizeOf(dir, name);
    // A finished run has nothing half written, so a longer file was edited, and cutting it would lose results.
    const isAltered = size < bytes || (size > bytes && existsSync(join(dir, METADATA)));
    if (!isAltered) continue;
    const advice = "Restore it, or go on in another directory, with the position that this one has";
    throw unreadable(join(dir, name), `has ${size} bytes, and the feed saved ${bytes}. ${advice} in ${FEED_POSITION}.`);
  }
  return { header, commit };
}

export function holdsFeed(dir: string): boolean {
  try {
    return readRunHeader(dir)?.method === "batches";
  } catch {
    return false;
  }
}
