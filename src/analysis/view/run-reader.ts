import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isLocked } from "../../core/file-lock.js";
import { digest } from "../../records/identity.js";
import { type Metadata, metadataSchema, type RunHeader } from "../../records/metadata.js";
import {
  FEED_POSITION,
  INDEX,
  JOURNAL,
  METADATA,
  RESULTS,
  RUN_HEADER,
  readRecord,
  unreadable,
} from "../../store/files.js";
import { requireRunHeader } from "../../store/resume.js";
import { runInterval } from "../../store/statistics/interval.js";
import { count, counted } from "../report/text.js";
import { BatchReader } from "./feed/batch-reader.js";
import { FeedRolloutSource } from "./feed/feed-source.js";
import { FileChanged, type FileRolloutSource } from "./file-source.js";
import { FinishedRolloutSource } from "./finished-source.js";
import { JournalRolloutSource } from "./journal-source.js";
import { Rollouts, TURN_MS } from "./portable/rollouts.js";
import { type BatchPlots, type ListedRun, Refusal, type RunView, StillReading } from "./portable/shapes.js";

const MAX_TRIES = 4;
const LOCK_WAIT_MS = 50;

type IndexState = "used" | "missing" | "wrong";

/** What has been read of one generation of a run. */
type Reading = { generation: string; rollouts: Rollouts; batches?: BatchReader } & (
  | { finished: true; header: Metadata; rolloutSource: FinishedRolloutSource; index: IndexState }
  | { finished: false; header: RunHeader; rolloutSource: JournalRolloutSource | FeedRolloutSource }
);

/** One run directory, followed through its finish and any resume. It takes no lock, and writes nothing. */
export class RunReader {
  readonly name: string;
  readonly dir: string;
  readonly #mayLackResults: boolean;
  #reading: Reading | undefined;
  /** The generation whose index turned out not to fit its results. */
  #generationWithWrongIndex: string | undefined;
  #locked: Promise<boolean> | undefined;

  /** With `mayLackResults`, a run that was kept as its metadata and index has figures and no rollouts. */
  constructor(name: string, dir: string, { mayLackResults = false } = {}) {
    this.#mayLackResults = mayLackResults;
    this.name = name;
    this.dir = dir;
  }

  get rowsHeld(): number {
    return this.#reading?.rolloutSource.columns.length ?? 0;
  }

  /** Runs `act` on the run as it is now, and again if its files changed underneath. */
  use<T>(act: (run: { rollouts: Rollouts; rolloutSource: FileRolloutSource }) => T): T {
    return this.#use(act, TURN_MS);
  }

  async view(budgetMs = TURN_MS): Promise<RunView> {
    // The lock is checked before the files are read, so that a run which finishes in between does not seem stopped.
    const running = !existsSync(join(this.dir, METADATA)) && (await this.#isRunning());
    return this.#use((reading): RunView => {
      const metadata = reading.finished
        ? reading.header
        : reading.rolloutSource.tally.metadata(reading.header, { totalMs: 0, resumed: 0, dir: null });
      const unfinishedStatus = running ? "running" : "stopped";
      return {
        name: this.name,
        status: reading.finished ? "finished" : unfinishedStatus,
        metadata,
        interval: runInterval(metadata),
        num_planned: metadata.method === "batches" ? null : reading.header.num_rollouts,
        share_read: reading.finished ? 1 : reading.rolloutSource.share,
        generation: reading.generation,
        notices: reading.finished ? noticesOf(reading) : [],
      };
    }, budgetMs);
  }

  /** A feed's figures over its batches. */
  batches(budgetMs = TURN_MS): BatchPlots {
    return this.#use((reading) => {
      if (reading.header.method !== "batches") throw new Refusal(404, `${this.name} is not a feed's record.`);
      reading.batches ??= new BatchReader(this.dir, reading.header);
      return reading.batches.plots(budgetMs);
    }, 0);
  }

  /** Differs between runs, and changes whenever this one saves anything. */
  version(): string {
    const [journal, position] = [JOURNAL, FEED_POSITION].map((name) =>
      statSync(join(this.dir, name), { throwIfNoEntry: false }),
    );
    return JSON.stringify([this.dir, this.#generation(), journal?.size, position?.mtimeMs]);
  }

  /** Another machine's lock takes seconds to judge, and counts as live meanwhile. */
  #isRunning(): Promise<boolean> {
    this.#locked ??= isLocked(this.dir)
      .catch(() => false)
      .finally(() => {
        this.#locked = undefined;
      });
    return Promise.race([this.#locked, sleep(LOCK_WAIT_MS, true, { ref: false })]);
  }

  #use<T>(act: (reading: Reading) => T, budgetMs: number): T {
    for (let tries = 1; ; tries++) {
      const generation = this.#generation();
      try {
        const reading = this.#reading?.generation === generation ? this.#reading : this.#open(generation);
        this.#reading = reading;
        if (!reading.finished) reading.rolloutSource.advance(budgetMs);
        return act(reading);
      } catch (thrown) {
        if (thrown instanceof StillReading || thrown instanceof Refusal) throw thrown;
        const fileChanged = thrown instanceof FileChanged;
        if (!fileChanged && this.#generation() === generation) throw thrown;
        if (tries === MAX_TRIES) throw unreadable(this.dir, "keeps changing while it is read. Try again.");
        if (fileChanged) this.#generationWithWrongIndex = generation;
        this.#reading = undefined;
      }
    }
  }

  /**
   * A hash that changes when the run is finished, resumed or replaced. Every writer begins by replacing run.json, so
   * that file alone identifies an unfinished run, whose journal only grows.
   */
  #generation(): string {
    const names = existsSync(join(this.dir, METADATA)) ? [METADATA, RESULTS, INDEX] : [RUN_HEADER];
    const stats = names.map((name) => statSync(join(this.dir, name), { throwIfNoEntry: false }));
    return digest(JSON.stringify(stats.map((one) => [one?.ino, one?.size, one?.mtimeMs])));
  }

  #indexState(generation: string): IndexState {
    if (!existsSync(join(this.dir, INDEX))) return "missing";
    return this.#generationWithWrongIndex === generation ? "wrong" : "used";
  }

  #open(generation: string): Reading {
    const has = (name: string): boolean => existsSync(join(this.dir, name));
    const metadata = readRecord(join(this.dir, METADATA), metadataSchema);
    if (metadata) {
      const index = this.#indexState(generation);
      const rolloutSource = new FinishedRolloutSource(
        this.dir,
        metadata.num_rollouts,
        index === "used",
        this.#mayLackResults,
      );
      const rollouts = new Rollouts(rolloutSource, metadata, "");
      return { generation, finished: true, header: metadata, rolloutSource, index, rollouts };
    }
    const header = requireRunHeader(this.dir);
    if (header.method === "batches") {
      const rolloutSource = new FeedRolloutSource(this.dir, header);
      const rollouts = new Rollouts(rolloutSource, header, "The feed has not saved it yet.");
      return { generation, finished: false, header, rolloutSource, rollouts };
    }
    if (!has(JOURNAL) && has(RESULTS)) {
      throw unreadable(this.dir, `has lost its ${METADATA}. Resume the run to write it again.`);
    }
    if (!has(JOURNAL)) throw unreadable(this.dir, "has saved nothing yet.");
    const rolloutSource = new JournalRolloutSource(this.dir, header);
    const rollouts = new Rollouts(rolloutSource, header, "The run has not saved it yet.");
    return { generation, finished: false, header, rolloutSource, rollouts };
  }
}

function noticesOf({ index, rolloutSource, header }: Extract<Reading, { finished: true }>): string[] {
  if (rolloutSource.hasOnlyIndex) return [`There is no ${RESULTS}, so the run has figures but no transcripts.`];
  const found = rolloutSource.orderedCount;
  const expected = header.num_rollouts;
  return [
    index === "missing" && `There is no ${INDEX}, so sorting and filtering read all of ${RESULTS}.`,
    index === "wrong" &&
      `${RESULTS} does not match ${INDEX}. The rollouts are shown as they are now, and the summary as it was saved. "rollpool audit" names the differences.`,
    rolloutSource.damaged > 0 && `Left out as damaged: ${counted(rolloutSource.damaged, "line")} of ${RESULTS}.`,
    found !== expected && `${RESULTS} has ${counted(found, "result")}, and not ${count(expected)}.`,
  ].filter((notice) => notice !== false);
}

export function listed({ name, status, interval, num_planned, share_read, metadata }: RunView): ListedRun {
  const { env_id, model, method, created_at, shard, num_examples, num_rollouts, num_errors, avg_reward } = metadata;
  const figures = { num_examples, num_rollouts, num_errors, avg_reward };
  return {
    name,
    status,
    interval,
    num_planned,
    share_read,
    env_id,
    model,
    method,
    created_at,
    shard,
    merged_into: null,
    matrix: null,
    ...figures,
  };
}
