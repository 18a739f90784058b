import { existsSync, mkdirSync, rmdirSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { Stoppable } from "../../core/file-lock.js";
import type { SavedBatch } from "../../records/batch.js";
import type { Metadata, RunHeader } from "../../records/metadata.js";
import type { RolloutResult } from "../../records/result.js";
import { ImageSharingWriter } from "../../records/shared-images.js";
import { type Spending, spendingSchema, summarise } from "../../records/summary.js";
import {
  BATCHES,
  DISCARDED,
  FEED_POSITION,
  INDEX,
  METADATA,
  RESULTS,
  RUN_HEADER,
  recordBytes,
  saveFailed,
  syncFolder,
  writeAtomically,
  writeParts,
  writeRecord,
} from "../files.js";
import type { WantedRun } from "../resume.js";
import { type Commit, type Saved, type SavedPosition, savedBytes, writeCommit } from "./commit.js";
import { stateToContinue } from "./continuing.js";
import { FINISHING, lockOnceFinished } from "./lock.js";
import { spendingSince, tallyFeed } from "./read.js";
import { type Rewound, setAsideFrom } from "./rewind.js";

/** The one writer of a feed's run directory. It holds nothing of a batch once that is saved. */
export class FeedWriter {
  readonly dir: string;
  /** A resumed run keeps its id and its date. */
  readonly header: RunHeader;
  readonly #release: (discard: boolean) => void;
  #commit: Commit;
  readonly #earlierMs: number;
  readonly #openedAt = performance.now();
  #resumedRollouts = 0;

  private constructor(dir: string, header: RunHeader, commit: Commit, release: (discard: boolean) => void) {
    this.dir = dir;
    this.header = header;
    this.#commit = commit;
    this.#earlierMs = commit.elapsed_ms;
    this.#release = release;
  }

  /** Takes the folder's lock and checks what it holds. Nothing is changed until `begin`. */
  static async open(dir: string, wanted: WantedRun, resume: boolean, abort: Stoppable): Promise<FeedWriter> {
    abort.throwIfAborted();
    let unlock = (): void => {};
    try {
      const created = mkdirSync(dir, { recursive: true }) !== undefined;
      unlock = await lockOnceFinished(dir, abort);
      const { header, commit } = stateToContinue(dir, wanted, resume);
      return new FeedWriter(dir, header, commit, (discard) => {
        const ownFiles = discard ? [RESULTS, INDEX, BATCHES, DISCARDED, FEED_POSITION, RUN_HEADER] : [];
        for (const name of ownFiles) rmSync(join(dir, name), { force: true });
        unlock();
        if (discard && created) rmdirSync(dir);
      });
    } catch (thrown) {
      unlock();
      throw saveFailed(thrown, dir);
    }
  }

  get commit(): Readonly<Commit> {
    return this.#commit;
  }

  /** Makes the run go on from this position. Saved batches that it had not reached are set aside. */
  async begin(position: SavedPosition): Promise<Rewound | undefined> {
    const { dir } = this;
    const { saved, position: savedPosition } = this.#commit;
    const goesBack = position.batches < (savedPosition?.batches ?? 0);
    const rewound = goesBack ? await setAsideFrom(dir, saved, position.batches) : undefined;
    const kept = rewound?.kept ?? saved;
    this.#resumedRollouts = kept.rollouts;
    for (const name of [METADATA, FINISHING]) rmSync(join(dir, name), { force: true });
    // A new run is known by its header, so that comes first. The page starts again whenever the header is replaced.
    const writeHeader = (): Promise<void> => writeRecord(join(dir, RUN_HEADER), this.header);
    await writeHeader();
    const discardedBytes = await this.#writeDiscarded(rewound ? spendingSince(dir, kept, saved) : []);
    this.#setCommit(kept, position, discardedBytes);
    for (const [name, bytes] of savedBytes(this.#commit)) await writeFrom(join(dir, name), bytes, []);
    if (rewound) await writeHeader();
    syncFolder(dir);
    return rewound;
  }

  /** Saves a batch whole or not at all. The position is read last, so it has whatever was steered meanwhile. */
  async append(
    batch: Omit<SavedBatch, "end">,
    groups: readonly (readonly RolloutResult[])[],
    discarded: readonly Spending[],
    position: () => SavedPosition,
  ): Promise<void> {
    const before = this.#commit.saved;
    const { results, index } = encode(groups, before.results_bytes);
    const end = {
      groups: before.groups + groups.length,
      rollouts: before.rollouts + results.length,
      results_bytes: before.results_bytes + lengthOf(results),
      index_bytes: before.index_bytes + lengthOf(index),
    };
    const line = Buffer.from(`${JSON.stringify({ ...batch, end })}\n`);
    const discardedBytes = this.#writeDiscarded(discarded);
    const writes = [
      discardedBytes,
      writeFrom(join(this.dir, RESULTS), before.results_bytes, results),
      writeFrom(join(this.dir, INDEX), before.index_bytes, index),
      writeFrom(join(this.dir, BATCHES), before.batches_bytes, [line]),
    ];
    // Even after a failure, no write may still be under way when the lock is released.
    await Promise.allSettled(writes);
    await Promise.all(writes);
    const saved = { ...end, batches_bytes: before.batches_bytes + line.length };
    const newDiscardedBytes = await discardedBytes;
    this.#setCommit(saved, position(), newDiscardedBytes);
  }

  /** Saves what was spent in vain after the last batch. */
  async saveDiscarded(discarded: readonly Spending[]): Promise<void> {
    const discardedBytes = await this.#writeDiscarded(discarded);
    this.#setCommit(this.#commit.saved, this.#commit.position, discardedBytes);
  }

  /** Returns the length to commit. */
  async #writeDiscarded(discarded: Iterable<Spending> | AsyncIterable<Spending>): Promise<number> {
    const lines: Buffer[] = [];
    for await (const spending of discarded) {
      if (spending.paid_calls?.length === 0) continue;
      lines.push(Buffer.from(`${JSON.stringify(spendingSchema.parse(spending))}\n`));
    }
    const before = this.#commit.discarded_bytes;
    if (lines.length > 0) await writeFrom(join(this.dir, DISCARDED), before, lines);
    return before + lengthOf(lines);
  }

  /** Saves a position that has changed with no new batch. */
  savePosition(position: SavedPosition): void {
    this.#setCommit(this.#commit.saved, position);
  }

  #setCommit(saved: Saved, position: Commit["position"], discardedBytes = this.#commit.discarded_bytes): void {
    const elapsedMs = this.#earlierMs + Math.round(performance.now() - this.#openedAt);
    const commit = { saved, discarded_bytes: discardedBytes, elapsed_ms: elapsedMs, position };
    writeCommit(this.dir, commit);
    this.#commit = commit;
  }

  async finish(strayErrors: Metadata["stray_errors"]): Promise<void> {
    const { dir, header } = this;
    const totalMs = performance.now() - this.#openedAt;
    const ending = { totalMs, earlierMs: this.#earlierMs, resumed: this.#resumedRollouts, dir };
    // The file is opened before the counting, so that the next feed sees it and waits.
    await writeAtomically(join(dir, METADATA), async (file) => {
      const tally = await tallyFeed(dir, header, this.#commit);
      file.write(recordBytes({ ...tally.metadata(header, ending), stray_errors: strayErrors }));
    });
    syncFolder(dir);
  }

  /** With `discard`, the run leaves nothing behind. */
  close(discard: boolean): void {
    try {
      this.#release(discard);
    } catch {
      // The batches are already saved, and an error from here would hide the one that ended the feed.
    }
  }
}

/** Cuts a file at `offset`, adds the parts there, and waits until they are on the disk. */
async function writeFrom(path: string, offset: number, parts: readonly Buffer[]): Promise<void> {
  const file = await open(path, existsSync(path) ? "r+" : "w");
  try {
    await file.truncate(offset);
    writeParts(file.fd, parts, offset);
    await file.datasync();
  } finally {
    await file.close();
  }
}

/** The lines of the results and of the index, for groups whose first result will be at `start`. */
function encode(groups: readonly (readonly RolloutResult[])[], start: number): { results: Buffer[]; index: Buffer[] } {
  const results: Buffer[] = [];
  const index: Buffer[] = [];
  let offset = start;
  for (const group of groups) {
    const images = new ImageSharingWriter();
    for (const rollout of group) {
      const line = Buffer.from(`${images.stringify(rollout)}\n`);
      const entry = { offset, bytes: line.length, crc32: crc32(line), ...summarise(rollout) };
      results.push(line);
      index.push(Buffer.from(`${JSON.stringify(entry)}\n`));
      offset += line.length;
    }
  }
  return { results, index };
}

function lengthOf(parts: readonly Buffer[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}
