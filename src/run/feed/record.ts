import { relative, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { messageOf, RollpoolError } from "../../core/errors.js";
import { validate } from "../../core/validation.js";
import type { UserNotice } from "../../records/call.js";
import type { RunHeader } from "../../records/metadata.js";
import type { RolloutResult } from "../../records/result.js";
import type { Spending } from "../../records/summary.js";
import { readCommit, type SavedPosition } from "../../store/feed/commit.js";
import { holdsFeed } from "../../store/feed/continuing.js";
import { FeedWriter } from "../../store/feed/feed-writer.js";
import type { Rewound } from "../../store/feed/rewind.js";
import { FEED_POSITION, saveFailed } from "../../store/files.js";
import { groupsOf } from "../../store/statistics/batch-summary.js";
import type { CallScope } from "../call-scope.js";
import { runHeaderOf } from "../header.js";
import type { SelectedRows } from "../selected-rows.js";
import { pricesOf } from "../spending.js";
import type { Batch } from "./batch.js";
import { batchOptionsSchema, type CheckedBatches, type FeedPosition } from "./options.js";

/** The feed that a record is kept of. */
interface RecordedFeed {
  readonly rows: SelectedRows;
  readonly position: FeedPosition;
  takeDiscarded(): Spending[];
}

/** Saves a feed's batches and its position in `runDir`. */
export class FeedRecord {
  /** The position that the feed starts from: the one that was given, or else that of the run which it resumes. */
  readonly start: FeedPosition | undefined;
  readonly #dir: string;
  readonly #options: CheckedBatches;
  #open: { scope: CallScope; feed: RecordedFeed; writer: FeedWriter } | undefined;
  #saved: FeedPosition | undefined;
  /** The opening or the save that is under way, which `close` waits for. */
  #writing: Promise<unknown> = Promise.resolve();
  #isNew = false;

  constructor(runDir: string, options: CheckedBatches) {
    this.#dir = resolve(runDir);
    this.#options = options;
    this.start = options.position ?? (options.resume ? readPositionIfSound(this.#dir) : undefined);
  }

  /** The position after the last saved batch, while the feed has taken a later one that is not saved. */
  get positionBeforeUnsaved(): FeedPosition | undefined {
    return this.#open?.feed.position.batches === this.#saved?.batches ? undefined : this.#saved;
  }

  open(scope: CallScope, feed: RecordedFeed): Promise<void> {
    return this.#write(scope, async () => {
      const { resume, acceptChanges } = this.#options;
      const header = await this.#headerOf(scope, feed.rows);
      const wanted = { header, builtIn: scope.backend.info.built_in ?? false, acceptChanges };
      const writer = await FeedWriter.open(this.#dir, wanted, resume, scope.abort);
      const found = writer.commit.position;
      try {
        if (!this.#options.position) this.#checkUnchanged(found);
        const position = feed.position;
        const undone = await writer.begin(position);
        this.#saved = position;
        if (undone) scope.emitNotice(undoneNotice(position.batches, undone));
        if (found && found.batches < position.batches) scope.emitNotice(gapNotice(position.batches, found.batches));
      } catch (thrown) {
        writer.close(false);
        throw thrown;
      }
      this.#isNew = found === null;
      this.#open = { scope, feed, writer };
      // The trainer may have steered while the files were being opened.
      this.savePosition();
    });
  }

  async #headerOf(scope: CallScope, { sources, selection, fingerprint, taskHashes }: SelectedRows): Promise<RunHeader> {
    const options = this.#options;
    const trained = sources.filter(({ held_out }) => !held_out);
    const [size = null, ...otherSizes] = new Set(trained.map((one) => one.group_size ?? options.rolloutsPerExample));
    const groupSize = otherSizes.length === 0 ? size : null;
    const shuffled = { ...selection, shuffle_seed: options.shuffleSeed ?? null };
    const workload = { groups: 0, rollouts: 0, groupSize, fingerprint, taskHashes, selection: shuffled };
    const header = runHeaderOf(scope, { ...workload, method: "batches" }, options);
    const prices = await pricesOf(scope, options, header, this.#dir);
    return { ...header, prices, working_dir: relative(this.#dir, ".") || "." };
  }

  /** `start` was read before the folder was locked. */
  #checkUnchanged(found: SavedPosition | null): void {
    if (isDeepStrictEqual(found ? checkedPosition(found, this.#dir) : undefined, this.start)) return;
    const message = `Another feed has written to ${this.#dir} since this one was made. Call batches() again.`;
    throw new RollpoolError("RUN_MISMATCH", message);
  }

  /** Gives the batch's rollouts their ids in the run, and saves it. */
  async save(batch: Batch, policyVersion: number): Promise<void> {
    if (!this.#open) throw new RollpoolError("INTERNAL", "A batch came before its record was open.");
    const { scope, feed, writer } = this.#open;
    const { index, summary, dropped } = batch;
    const groups = groupsOf(batch.rollouts);
    await this.#write(scope, () => {
      for (const [at, group] of groups.entries()) rename(group, writer.header.run_id, writer.commit.saved.groups + at);
      const line = { index, policy_version: policyVersion, saved_at: new Date().toISOString(), summary, dropped };
      return writer.append(line, groups, feed.takeDiscarded(), () => feed.position);
    });
    this.#saved = feed.position;
  }

  /** Saves what the trainer has changed since the last batch. A failure stops the feed. */
  savePosition(): void {
    // A batch that is being saved takes the position along.
    if (!this.#open || this.#open.scope.abort.reason || this.positionBeforeUnsaved) return;
    const { scope, feed, writer } = this.#open;
    try {
      const position = feed.position;
      writer.savePosition(position);
      this.#saved = position;
    } catch (thrown) {
      scope.stop(saveFailed(thrown, this.#dir));
    }
  }

  async #write(scope: CallScope, work: () => Promise<void>): Promise<void> {
    scope.abort.throwIfAborted();
    const done = work().catch((thrown) => {
      const error = saveFailed(thrown, this.#dir);
      scope.stop(error);
      throw error;
    });
    this.#writing = done.catch(() => {});
    await done;
  }

  /** Call it once the feed has stopped. One that its trainer ended is finished, and one that failed is left unfinished. */
  async close(): Promise<void> {
    await this.#writing;
    if (!this.#open) return;
    const { scope, feed, writer } = this.#open;
    const { reason } = scope.abort;
    const isEmpty = this.#isNew && writer.commit.saved.rollouts === 0;
    if (reason && !isEmpty) reason.runDir = this.#dir;
    try {
      if (isEmpty || reason?.code === "SAVE_FAILED") return;
      // A group that is being cancelled tells of its calls before it ends.
      await scope.windDown();
      await nextTurn();
      await writer.saveDiscarded(feed.takeDiscarded());
      if (reason?.code === "CANCELLED" || reason?.code === "CLOSED") await writer.finish(scope.strays.all);
    } catch (thrown) {
      const message = `Every batch is saved in ${this.#dir}, but the run is not marked finished: ${messageOf(thrown)}`;
      scope.emitNotice({ code: "SAVE_FAILED", message });
    } finally {
      writer.close(isEmpty);
    }
  }
}

function checkedPosition(saved: SavedPosition, dir: string): FeedPosition | undefined {
  return validate(batchOptionsSchema.shape.position, saved, "RUN_UNREADABLE", resolve(dir, FEED_POSITION));
}

function readPositionIfSound(dir: string): FeedPosition | undefined {
  try {
    const saved = holdsFeed(dir) ? readCommit(dir).position : null;
    return saved ? checkedPosition(saved, dir) : undefined;
  } catch {
    // Opening the folder for writing says what is wrong with it.
    return undefined;
  }
}

/** A feed numbers the groups that it starts, afresh in each call. A run numbers those that it holds. */
function rename(group: readonly RolloutResult[], runId: string, number: number): void {
  for (const rollout of group) {
    rollout.group_id = `${runId}-${number}`;
    rollout.id = `${rollout.group_id}-${rollout.rollout_index}`;
  }
}

function undoneNotice(next: number, { count, path }: Rewound): UserNotice {
  const moved = count === 1 ? "The 1 later batch was" : `The ${count} later batches were`;
  return { code: "BATCHES_UNDONE", message: `The position goes back to batch ${next}. ${moved} moved to ${path}.` };
}

function gapNotice(next: number, saved: number): UserNotice {
  const message = `The position is at batch ${next}, and the record at batch ${saved}. It will lack those between.`;
  return { code: "BATCHES_MISSING", message };
}
