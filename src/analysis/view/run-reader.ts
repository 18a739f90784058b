import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isLocked } from "../../core/file-lock.js";
import { digest } from "../../records/identity.js";
import { type Metadata, metadataSchema, type RunHeader } from "../../records/metadata.js";
import { INDEX, JOURNAL, METADATA, RESULTS, RUN_HEADER, readRecord, unreadable } from "../../store/files.js";
import { requireRunHeader } from "../../store/resume.js";
import { runInterval } from "../../store/statistics/interval.js";
import { count, counted } from "../report/text.js";
import { type FileShelf, Mismatch } from "./file-shelf.js";
import { FinishedShelf } from "./finished-shelf.js";
import { JournalShelf } from "./journal-shelf.js";
import { Rollouts, TURN_MS } from "./portable/rollouts.js";
import { type ListedRun, Refusal, type RunView, StillReading } from "./portable/shapes.js";

const MAX_TRIES = 4;
const LOCK_WAIT_MS = 50;

type Reading = { generation: string; rollouts: Rollouts } & (
  | { finished: true; header: Metadata; shelf: FinishedShelf; index: "used" | "missing" | "wrong" }
  | { finished: false; header: RunHeader; shelf: JournalShelf }
);

/** One run directory, followed through its finish and any resume. It takes no lock, and writes nothing. */
export class RunReader {
  readonly name: string;
  readonly dir: string;
  #reading: Reading | undefined;
  /** The generation whose index turned out not to fit its results. */
  #distrusted: string | undefined;
  #locked: Promise<boolean> | undefined;

  constructor(name: string, dir: string) {
    this.name = name;
    this.dir = dir;
  }

  get rowsHeld(): number {
    return this.#reading?.shelf.columns.length ?? 0;
  }

  /** Runs `act` on the run as it is now, and again if its files changed underneath. */
  use<T>(act: (run: { rollouts: Rollouts; shelf: FileShelf }) => T): T {
    return this.#use(act, TURN_MS);
  }

  async view(budgetMs = TURN_MS): Promise<RunView> {
    // Asked first, so that a run which finishes in between is not taken for a stopped one.
    const running = !existsSync(join(this.dir, METADATA)) && (await this.#isRunning());
    return this.#use((reading): RunView => {
      const metadata = reading.finished
        ? reading.header
        : reading.shelf.tally.metadata(reading.header, { totalMs: 0, resumed: 0, dir: null });
      return {
        name: this.name,
        status: reading.finished ? "finished" : running ? "running" : "stopped",
        metadata,
        interval: runInterval(metadata),
        num_planned: reading.header.num_rollouts,
        share_read: reading.finished ? 1 : reading.shelf.share,
        generation: reading.generation,
        notices: reading.finished ? noticesOf(reading) : [],
      };
    }, budgetMs);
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
        if (!reading.finished) reading.shelf.advance(budgetMs);
        return act(reading);
      } catch (thrown) {
        if (thrown instanceof StillReading || thrown instanceof Refusal) throw thrown;
        const mismatch = thrown instanceof Mismatch;
        if (!mismatch && this.#generation() === generation) throw thrown;
        if (tries === MAX_TRIES) throw unreadable(this.dir, "keeps changing while it is read. Try again.");
        if (mismatch) this.#distrusted = generation;
        this.#reading = undefined;
      }
    }
  }

  /** Every writer begins by replacing the header. Until the metadata is there, only the journal counts. */
  #generation(): string {
    const names = existsSync(join(this.dir, METADATA)) ? [METADATA, RESULTS, INDEX] : [RUN_HEADER];
    const stats = names.map((name) => statSync(join(this.dir, name), { throwIfNoEntry: false }));
    return digest(JSON.stringify(stats.map((one) => [one?.ino, one?.size, one?.mtimeMs])));
  }

  #open(generation: string): Reading {
    const has = (name: string): boolean => existsSync(join(this.dir, name));
    const metadata = readRecord(join(this.dir, METADATA), metadataSchema);
    if (metadata) {
      const index = !has(INDEX) ? "missing" : this.#distrusted === generation ? "wrong" : "used";
      const shelf = new FinishedShelf(this.dir, metadata.num_rollouts, index === "used");
      const rollouts = new Rollouts(shelf, metadata, "");
      return { generation, finished: true, header: metadata, shelf, index, rollouts };
    }
    const header = requireRunHeader(this.dir);
    if (!has(JOURNAL) && has(RESULTS))
      throw unreadable(this.dir, `has lost its ${METADATA}. Resume the run to write it again.`);
    if (!has(JOURNAL)) throw unreadable(this.dir, "has saved nothing yet.");
    const shelf = new JournalShelf(this.dir, header);
    const rollouts = new Rollouts(shelf, header, "The run has not saved it yet.");
    return { generation, finished: false, header, shelf, rollouts };
  }
}

function noticesOf({ index, shelf, header }: Extract<Reading, { finished: true }>): string[] {
  const [found, expected] = [shelf.orderedCount, header.num_rollouts];
  return [
    index === "missing" && `There is no ${INDEX}, so sorting and filtering read all of ${RESULTS}.`,
    index === "wrong" &&
      `${RESULTS} does not match ${INDEX}. The rollouts are shown as they are now, and the summary as it was saved. "rollpool audit" names the differences.`,
    shelf.damaged > 0 && `Left out as damaged: ${counted(shelf.damaged, "line")} of ${RESULTS}.`,
    found !== expected && `${RESULTS} has ${counted(found, "result")}, and not ${count(expected)}.`,
  ].filter((notice) => notice !== false);
}

export function listed({ name, status, interval, num_planned, share_read, metadata }: RunView): ListedRun {
  const { env_id, model, created_at, num_examples, num_rollouts, num_errors, avg_reward } = metadata;
  const figures = { num_examples, num_rollouts, num_errors, avg_reward };
  return { name, status, interval, num_planned, share_read, env_id, model, created_at, ...figures };
}
