// A feed only appends to its files. It then replaces one small file, which says how far they count and where the feed
// stood there. That rename is what saves a batch: whatever lies beyond it is ignored by readers, and cut off by a resume.
import { renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { extentSchema } from "../../records/batch.js";
import { BATCHES, DISCARDED, FEED_POSITION, INDEX, RESULTS, readRecord, unreadable } from "../files.js";

const savedSchema = extentSchema.extend({ batches_bytes: z.int().nonnegative() });
export type Saved = z.infer<typeof savedSchema>;

/** The store needs only these two keys of a feed's position, and keeps the others as they are. */
const positionSchema = z.looseObject({ batches: z.int().nonnegative(), policy_version: z.int().nonnegative() });
export type SavedPosition = z.infer<typeof positionSchema>;

const commitSchema = z.object({
  saved: savedSchema,
  /** This is apart from `saved`, since going back to an earlier batch gives no money back. */
  discarded_bytes: z.int().nonnegative().default(0),
  /** The wall time of all the feed's calls so far. */
  elapsed_ms: z.number(),
  position: positionSchema.nullable(),
});
export type Commit = z.infer<typeof commitSchema>;

export const NOTHING_SAVED: Saved = { groups: 0, rollouts: 0, results_bytes: 0, index_bytes: 0, batches_bytes: 0 };
export const NO_COMMIT: Commit = { saved: NOTHING_SAVED, discarded_bytes: 0, elapsed_ms: 0, position: null };

/** Each file that a feed appends to, with how many of its bytes count. */
export function savedBytes({ saved, discarded_bytes }: Commit): [name: string, bytes: number][] {
  return [
    [RESULTS, saved.results_bytes],
    [INDEX, saved.index_bytes],
    [BATCHES, saved.batches_bytes],
    [DISCARDED, discarded_bytes],
  ];
}

export function sizeOf(dir: string, name: string): number {
  return statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0;
}

export function readCommit(dir: string): Commit {
  // A feed commits before it writes any result, so the size is read first.
  const hasResults = sizeOf(dir, RESULTS) > 0;
  const commit = readRecord(join(dir, FEED_POSITION), commitSchema);
  if (commit) return commit;
  if (hasResults) throw unreadable(dir, `has lost its ${FEED_POSITION}, which says how much of the run was saved.`);
  return NO_COMMIT;
}

/** It is synchronous so that steering, which returns no promise, is on disk once it returns. */
export function writeCommit(dir: string, commit: Commit): void {
  const path = join(dir, FEED_POSITION);
  writeFileSync(`${path}.tmp`, `${JSON.stringify(commit)}\n`, { flush: true });
  renameSync(`${path}.tmp`, path);
}
