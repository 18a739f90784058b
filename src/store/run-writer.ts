import { existsSync, mkdirSync, renameSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { lockDirectory, type Stoppable } from "../core/file-lock.js";
import { hint, words } from "../core/wording.js";
import type { Metadata, RunHeader } from "../records/metadata.js";
import { adviceOnChanges, withChangesAccepted } from "./changes.js";
import { type LastCall, readLastCall, resumptionAfter } from "./earlier-time.js";
import {
  INDEX,
  JOURNAL,
  METADATA,
  RESULTS,
  RUN_HEADER,
  SAVED_REPLIES,
  saveFailed,
  syncFolder,
  unreadable,
  writeRecord,
} from "./files.js";
import { type Entry, Journal } from "./journal.js";
import { ReplyLog, type ReplyLogOptions } from "./reply-log.js";
import { journalFromResults, type Layout, writeResults } from "./results.js";
import { differences, readRunHeader, type WantedRun } from "./resume.js";

interface Started {
  journal: Journal;
  earlierMs: number;
}

/** The one writer of a run directory. */
export class RunWriter {
  readonly dir: string;
  /** A resumed run keeps its id and its date. */
  readonly header: RunHeader;
  readonly journal: Journal;
  /** The wall time of the calls that this one resumes. */
  readonly earlierMs: number;
  readonly #layout: Layout;
  readonly #release: (discard: boolean) => void;

  #replies: ReplyLog | undefined;

  private constructor(
    dir: string,
    header: RunHeader,
    { journal, earlierMs }: Started,
    layout: Layout,
    release: (discard: boolean) => void,
  ) {
    this.dir = dir;
    this.header = header;
    this.journal = journal;
    this.earlierMs = earlierMs;
    this.#layout = layout;
    this.#release = release;
  }

  static async open(
    dir: string,
    wanted: WantedRun,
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
      const header = headerToWrite(dir, wanted, resume);
      const lastCall = header === wanted.header ? undefined : readLastCall(dir);
      const started = await startJournal(dir, header, layout, lastCall);
      return new RunWriter(dir, header, started, layout, (discard) => {
        if (discard) remove(dir, JOURNAL, RUN_HEADER);
        unlock();
        if (discard && created) rmdirSync(dir);
      });
    } catch (thrown) {
      unlock();
      throw saveFailed(thrown, dir);
    }
  }

  /** Starts keeping the replies of unfinished groups, beginning with those that an earlier call left. */
  openReplies(options: ReplyLogOptions): ReplyLog {
    this.#replies = new ReplyLog({ dir: this.dir, runId: this.header.run_id, journal: this.journal }, options);
    return this.#replies;
  }

  append(entries: readonly Entry[]): void {
    try {
      this.journal.append(entries);
      for (const { group } of entries) this.#replies?.forget(group);
    } catch (thrown) {
      throw saveFailed(thrown, this.dir);
    }
  }

  /** A run is finished once `metadata.json` is there. If the process dies before that, the journal is left to resume from. */
  async finish(metadata: Metadata): Promise<void> {
    this.#replies?.remove();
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
    if (discard) this.#replies?.remove();
    else this.#replies?.close();
    try {
      await this.journal.close();
      this.#release(discard);
    } catch {
      // The results are already saved, and an error from here would hide the one that ended the run.
    }
  }
}

/** The header of a new run, or of the run that is resumed. It throws if writing would destroy what the folder holds. */
export function headerToWrite(dir: string, wanted: WantedRun, resume: boolean): RunHeader {
  const existingFile = fileToKeep(dir);
  if (existingFile === undefined) {
    const continues = resume && (holdsReplies(dir) || isSameRun(dir, wanted.header));
    return continues ? resumedHeader(dir, wanted, JOURNAL) : wanted.header;
  }
  if (resume) return resumedHeader(dir, wanted, existingFile);
  const advice = holdsRun(dir)
    ? words`a run. ${hint("resume-or-move", "Resume it, or choose another directory")}`
    : `a file named ${existingFile}. Choose another directory`;
  throw new RollpoolError("RUN_EXISTS", words`${dir} already holds ${advice}.`);
}

/** Opens the journal for writing. A finished run is first turned back into a journal. */
async function startJournal(
  dir: string,
  header: RunHeader,
  layout: Layout,
  lastCall: LastCall | undefined,
): Promise<Started> {
  const isFinished = !existsSync(join(dir, JOURNAL)) && existsSync(join(dir, RESULTS));
  const damaged = isFinished && (await journalFromResults(dir, header.run_id, layout));
  if (!lastCall) await writeRecord(join(dir, RUN_HEADER), header);
  const journal = await Journal.open(join(dir, JOURNAL), layout.groups, "write");
  const resumed = lastCall && resumptionAfter(lastCall, journal);
  if (resumed) await writeRecord(join(dir, RUN_HEADER), { ...header, resumed });
  syncFolder(dir);
  // The journal now holds all of the run, so the finished files can go until they are written again.
  remove(dir, METADATA);
  if (damaged) renameSync(join(dir, RESULTS), join(dir, `results.damaged-${Date.now()}.jsonl`));
  remove(dir, RESULTS, INDEX);
  return { journal, earlierMs: resumed?.earlier_ms ?? 0 };
}

function holdsRun(dir: string): boolean {
  try {
    return readRunHeader(dir) !== undefined;
  } catch {
    return false;
  }
}

/** A run that stopped before any group had ended may still have paid for many calls. */
function holdsReplies(dir: string): boolean {
  return holdsRun(dir) && existsSync(join(dir, SAVED_REPLIES));
}

function isSameRun(dir: string, wanted: RunHeader): boolean {
  const saved = readRunHeader(dir);
  return saved !== undefined && differences(saved, wanted).length === 0;
}

/** Finds a file that a new run would destroy: saved work, or someone else's file that has one of our names. */
function fileToKeep(dir: string): string | undefined {
  return [RESULTS, METADATA, INDEX, JOURNAL, RUN_HEADER].find((name) => {
    const stats = statSync(join(dir, name), { throwIfNoEntry: false });
    if (!stats) return false;
    if (name === JOURNAL) return stats.size > 0;
    // A header of ours holds no saved work.
    return name !== RUN_HEADER || !holdsRun(dir);
  });
}

export function resumedHeader(
  dir: string,
  { header, builtIn, acceptChanges }: WantedRun,
  existingFile: string,
): RunHeader {
  const saved = readRunHeader(dir);
  if (!saved) {
    const why = `has ${existingFile} but no ${RUN_HEADER}, so it cannot be resumed. Choose another directory.`;
    throw unreadable(dir, why);
  }
  const accepted = withChangesAccepted(saved, header);
  const changed = differences(acceptChanges ? accepted : saved, header, builtIn);
  if (changed.length === 0) return continuedHeader(accepted, header);
  const canAccept = differences(accepted, header).length === 0;
  const wayOut = canAccept ? adviceOnChanges(accepted) : "Run it as it was, or start a new run in another directory.";
  throw new RollpoolError(
    "RUN_MISMATCH",
    words`The run in ${dir} cannot be resumed, because this differs: ${changed.join("; ")}. ${wayOut}`,
  );
}

function continuedHeader(saved: RunHeader, wanted: RunHeader): RunHeader {
  const { run_id, created_at, accepted_changes } = saved;
  // A host of release 0.1.0 reports none of these, and a later resume elsewhere still needs them.
  const env_files = wanted.env_files ?? saved.env_files;
  const env_args_check = wanted.env_args_check ?? saved.env_args_check;
  const task_hashes = wanted.task_hashes ?? saved.task_hashes;
  const { rubric, source_rubrics } = Object.keys(wanted.rubric).length > 0 ? wanted : saved;
  return {
    ...wanted,
    rubric,
    source_rubrics,
    run_id,
    created_at,
    accepted_changes,
    env_files,
    env_args_check,
    ...(task_hashes && { task_hashes }),
  };
}

function remove(dir: string, ...names: string[]): void {
  for (const name of names) rmSync(join(dir, name), { force: true });
}
