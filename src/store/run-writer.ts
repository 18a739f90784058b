import { existsSync, mkdirSync, renameSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { hint, words } from "../core/wording.js";
import type { Metadata, RunHeader } from "../records/metadata.js";
import {
  INDEX,
  JOURNAL,
  METADATA,
  RESULTS,
  RUN_HEADER,
  saveFailed,
  syncFolder,
  unreadable,
  writeRecord,
} from "./files.js";
import { type Entry, Journal } from "./journal.js";
import { lockDirectory, type Stoppable } from "./lock.js";
import { journalFromResults, type Layout, writeResults } from "./results.js";
import { differences, readRunHeader } from "./resume.js";

/** The one writer of a run directory. */
export class RunWriter {
  readonly dir: string;
  /** A resumed run keeps its id and its date. */
  readonly header: RunHeader;
  readonly journal: Journal;
  readonly #layout: Layout;
  readonly #leave: (empty: boolean) => void;

  private constructor(
    dir: string,
    header: RunHeader,
    journal: Journal,
    layout: Layout,
    leave: (empty: boolean) => void,
  ) {
    this.dir = dir;
    this.header = header;
    this.journal = journal;
    this.#layout = layout;
    this.#leave = leave;
  }

  static async open(
    dir: string,
    wanted: RunHeader,
    layout: Layout,
    resume: boolean,
    abort: Stoppable,
  ): Promise<RunWriter> {
    // A call that is already stopped must not take a finished run apart.
    abort.throwIfAborted();
    let unlock = (): void => {};
    try {
      const created = mkdirSync(dir, { recursive: true }) !== undefined;
      unlock = await lockDirectory(dir, abort);
      const has = (name: string): boolean => existsSync(join(dir, name));
      const held = fileToKeep(dir);
      if (held && !resume) {
        const advice = holdsRun(dir)
          ? words`a run. ${hint("resume-or-move", "Resume it, or choose another directory")}`
          : `a file named ${held}. Choose another directory`;
        throw new RollpoolError("RUN_EXISTS", words`${dir} already holds ${advice}.`);
      }
      const header = held || (resume && isSameRun(dir, wanted)) ? continuing(dir, wanted, held ?? JOURNAL) : wanted;
      const damaged = !has(JOURNAL) && has(RESULTS) && (await journalFromResults(dir, header.run_id, layout));
      await writeRecord(join(dir, RUN_HEADER), header);
      const journal = await Journal.open(join(dir, JOURNAL), layout.groups, "write");
      syncFolder(dir);
      // From here on the journal is the run, until it is finished again.
      remove(dir, METADATA);
      if (damaged) renameSync(join(dir, RESULTS), join(dir, `results.damaged-${Date.now()}.jsonl`));
      remove(dir, RESULTS, INDEX);
      return new RunWriter(dir, header, journal, layout, (empty) => {
        if (empty) remove(dir, JOURNAL, RUN_HEADER);
        unlock();
        if (empty && created) rmdirSync(dir);
      });
    } catch (thrown) {
      unlock();
      throw saveFailed(thrown, dir);
    }
  }

  append(entries: readonly Entry[]): void {
    try {
      this.journal.append(entries);
    } catch (thrown) {
      throw saveFailed(thrown, this.dir);
    }
  }

  /** A run is finished once `metadata.json` is there. Until then a death leaves the journal to resume from. */
  async finish(metadata: Metadata): Promise<void> {
    try {
      await writeResults(this.dir, this.journal, this.#layout);
      await writeRecord(join(this.dir, METADATA), metadata);
      syncFolder(this.dir);
      remove(this.dir, JOURNAL);
    } catch (thrown) {
      throw saveFailed(thrown, this.dir);
    }
  }

  /** With `discard`, the run leaves nothing behind. */
  async close(discard: boolean): Promise<void> {
    try {
      await this.journal.close();
      this.#leave(discard);
    } catch {
      // What is saved is safe, and the call has a better error to report.
    }
  }
}

function holdsRun(dir: string): boolean {
  try {
    return readRunHeader(dir) !== undefined;
  } catch {
    return false;
  }
}

function isSameRun(dir: string, wanted: RunHeader): boolean {
  const saved = readRunHeader(dir);
  return saved !== undefined && differences(saved, wanted).length === 0;
}

/** A file that a new run would destroy: saved work, or someone else's under one of our names. */
function fileToKeep(dir: string): string | undefined {
  return [RESULTS, METADATA, INDEX, JOURNAL, RUN_HEADER].find((name) => {
    const stats = statSync(join(dir, name), { throwIfNoEntry: false });
    if (!stats) return false;
    return name === JOURNAL ? stats.size > 0 : name !== RUN_HEADER || !holdsRun(dir);
  });
}

function continuing(dir: string, wanted: RunHeader, held: string): RunHeader {
  const saved = readRunHeader(dir);
  if (!saved)
    throw unreadable(dir, `has ${held} but no ${RUN_HEADER}, so it cannot be resumed. Choose another directory.`);
  const changed = differences(saved, wanted);
  if (changed.length === 0) return { ...wanted, run_id: saved.run_id, created_at: saved.created_at };
  const wayOut = "Run it as it was, or start a new run in another directory.";
  throw new RollpoolError(
    "RUN_MISMATCH",
    `The run in ${dir} cannot be resumed, because this differs: ${changed.join("; ")}. ${wayOut}`,
  );
}

function remove(dir: string, ...names: string[]): void {
  for (const name of names) rmSync(join(dir, name), { force: true });
}
