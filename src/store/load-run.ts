import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, RollpoolError } from "../core/errors.js";
import { preview } from "../core/validation.js";
import { resultsOf, summariesOf } from "../records/group-block.js";
import { type Metadata, metadataSchema, type RunHeader } from "../records/metadata.js";
import { type RolloutResult, reviveResult, type StoredResult } from "../records/result.js";
import { readCommit } from "./feed/commit.js";
import { tallyFeed } from "./feed/read.js";
import { INDEX, JOURNAL, METADATA, RESULTS, readRecord, unreadable } from "./files.js";
import { Journal } from "./journal.js";
import { type LoggedRun, liveLines } from "./reply-log.js";
import { isAltered, LOST_IMAGE, readResults, type SavedLine } from "./results.js";
import { requireRunHeader } from "./resume.js";
import { Tally } from "./statistics/tally.js";

/** Iterate it for the rollouts, in row order and in bounded memory. */
export interface SavedRun extends AsyncIterable<RolloutResult> {
  finished: boolean;
  /** For an unfinished run, the figures of what had been saved when it was loaded. */
  metadata: Metadata;
}

/** Opens a run directory, finished or not. It takes no lock, so the run may still be going. */
export async function loadRun(path: string): Promise<SavedRun> {
  if (typeof path !== "string") {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      `loadRun needs the path of a run directory, as a string (got ${preview(path)}).`,
    );
  }
  const dir = resolve(path);
  const metadata = readRecord(join(dir, METADATA), metadataSchema);
  if (metadata) return { finished: true, metadata, [Symbol.asyncIterator]: () => finishedRollouts(dir, metadata) };
  const header = requireRunHeader(dir);
  if (header.method === "batches") return loadUnfinishedFeed(dir, header);
  const tally = new Tally(header);
  const journal = await openJournal(dir, header);
  if (journal) {
    countSavedReplies(tally, { dir, runId: header.run_id, journal });
    for await (const block of blocksOf(journal, header)) tally.add(summariesOf(block));
  }
  // The run may have finished while its journal was being read.
  if (existsSync(join(dir, METADATA))) return loadRun(dir);
  if (!journal && existsSync(join(dir, RESULTS))) {
    throw unreadable(dir, `has lost its ${METADATA}. Resume the run to write it again.`);
  }
  return {
    finished: false,
    metadata: tally.metadata(header, { totalMs: 0, resumed: 0, dir }),
    async *[Symbol.asyncIterator]() {
      const latest = await openJournal(dir, header);
      if (latest) {
        for await (const block of blocksOf(latest, header)) yield* resultsOf(block);
      } else if (existsSync(join(dir, METADATA))) {
        yield* finishedRollouts(dir, header);
      }
    },
  };
}

async function loadUnfinishedFeed(dir: string, header: RunHeader): Promise<SavedRun> {
  const tally = await tallyFeed(dir, header, readCommit(dir));
  const metadata = tally.metadata(header, { totalMs: 0, resumed: 0, dir });
  return { finished: false, metadata, [Symbol.asyncIterator]: () => finishedRollouts(dir, metadata) };
}

/** The groups that have not ended have paid for some calls too. */
function countSavedReplies(tally: Tally, run: LoggedRun): void {
  try {
    for (const { added } of liveLines(run)) tally.addUnfinished(added);
  } catch {
    // Only the run's owner may read that file, and others can still read the results.
  }
}

/** Returns undefined if there is no journal. A live run may finish and remove its journal at any moment. */
async function openJournal(dir: string, { num_examples }: RunHeader): Promise<Journal | undefined> {
  const path = join(dir, JOURNAL);
  if (!existsSync(path)) return undefined;
  try {
    return await Journal.open(path, num_examples, "read");
  } catch (thrown) {
    if (!existsSync(path)) return undefined;
    throw RollpoolError.is(thrown) ? thrown : unreadable(path, `cannot be read: ${messageOf(thrown)}`);
  }
}

/** Yields the saved groups in order, and then closes the journal. */
async function* blocksOf(journal: Journal, { num_examples }: RunHeader): AsyncGenerator<Buffer> {
  try {
    for (let group = 0; group < num_examples; group++) {
      const block = journal.read(group);
      if (block) yield block;
    }
  } finally {
    await journal.close();
  }
}

async function* finishedRollouts(dir: string, header: RunHeader): AsyncGenerator<RolloutResult> {
  for await (const { result } of checkedLines(dir, header)) yield reviveResult(result);
}

/** Yields a finished run's lines, and throws when it reaches a damaged one. */
export async function* checkedLines(
  dir: string,
  { num_rollouts, method }: RunHeader,
): AsyncGenerator<SavedLine & { result: StoredResult }> {
  const path = join(dir, RESULTS);
  const isFeed = method === "batches";
  if (isFeed && num_rollouts === 0) return;
  if (!existsSync(path)) throw unreadable(path, "cannot be read: it is missing, so the run has only its figures.");
  const advice = isFeed ? "" : " Resume the run to run the damaged groups again.";
  const damaged = (what: string): Error => unreadable(path, `${what}.${advice}`);
  let count = 0;
  // A feed may have written more since, and may be in the middle of a line.
  for await (const line of readResults(dir, true, isFeed ? num_rollouts : undefined)) {
    if (!line.written) throw damaged(`has no result on line ${line.number}`);
    if (line.entry && isAltered(line, line.entry.crc32)) {
      throw damaged(`does not match its checksum on line ${line.number} (to read edited results, remove ${INDEX})`);
    }
    if (!line.result) throw damaged(`${LOST_IMAGE}, on line ${line.number}`);
    count++;
    yield { ...line, result: line.result };
  }
  if (count !== num_rollouts) throw damaged(`has ${count} results, and not ${num_rollouts}`);
}
