import { relative, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { failedBecause, RollpoolError } from "../core/errors.js";
import type { Call } from "../records/call.js";
import { isThenable } from "../records/context.js";
import { summariesOf } from "../records/group-block.js";
import type { Metadata, RunHeader } from "../records/metadata.js";
import type { Summary } from "../records/summary.js";
import type { Entry } from "../store/journal.js";
import { RunWriter } from "../store/run-writer.js";
import { Tally } from "../store/statistics/tally.js";
import { Admission, checkSockets } from "./admission.js";
import type { CallScope } from "./call-scope.js";
import { runHeaderOf } from "./header.js";
import type { CheckedRun } from "./options.js";
import { Gate } from "./weighted-semaphore.js";
import type { Lane, Workload } from "./workload.js";

/** Where a run's groups go, once they are saved. */
export interface Consumer {
  add(group: number, block: Buffer): void;
  /** A promise while it is too far behind to be given more work. `width` is the most groups in flight. */
  behind?(width: number): Promise<void> | undefined;
  /** Picks the directory once the run is known, in place of `runDir`. */
  locate?(header: RunHeader): Promise<string>;
}

/** How long a run may keep the caller's loop to itself, when its groups never wait for anything. */
const MAX_TURN_MS = 10;

/** One run over any back end: admits groups, then saves, counts and hands on each as it arrives. */
export class Run {
  readonly #scope: CallScope;
  readonly #workload: Workload;
  readonly #options: CheckedRun;
  readonly #consumer: Consumer;
  readonly #tally: Tally;
  readonly #adaptive: Gate | undefined;
  #writer: RunWriter | undefined;
  #resumed = 0;
  #arrived: { entries: Entry[]; saved: Promise<void> } | undefined;
  #turnStartedAt = performance.now();
  #ended = false;

  constructor(scope: CallScope, workload: Workload, options: CheckedRun, consumer: Consumer) {
    this.#scope = scope;
    this.#workload = workload;
    this.#options = options;
    this.#consumer = consumer;
    this.#tally = new Tally(options.passThreshold);
    this.#adaptive = scope.concurrency.adapts ? new Gate(() => scope.concurrency.limit) : undefined;
  }

  async execute(): Promise<Metadata> {
    const scope = this.#scope;
    checkSockets(scope, Math.min(scope.concurrency.max, this.#workload.rollouts));
    const wanted = runHeaderOf(scope, this.#workload, this.#options);
    const dir = (await this.#consumer.locate?.(wanted)) ?? this.#options.runDir;
    if (dir !== undefined) wanted.working_dir = relative(dir, ".") || ".";
    const builtIn = scope.backend.info.built_in ?? false;
    const writer =
      dir === undefined
        ? undefined
        : await RunWriter.open(
            resolve(dir),
            { header: wanted, builtIn },
            this.#workload,
            this.#options.resume,
            scope.abort,
          );
    const header = writer?.header ?? wanted;
    this.#writer = writer;
    const call = scope.open({ run_id: header.run_id, selection: this.#workload.selection });
    try {
      await this.#runGroups(call, await this.#keepSaved());
      const ending = { totalMs: performance.now() - scope.startedAt, resumed: this.#resumed, dir: writer?.dir ?? null };
      const metadata = this.#tally.metadata(header, ending);
      await writer?.finish(metadata);
      await writer?.close(false);
      return metadata;
    } catch (thrown) {
      throw await this.#interrupted(thrown);
    }
  }

  async #interrupted(thrown: unknown): Promise<unknown> {
    const [scope, writer] = [this.#scope, this.#writer];
    scope.stop(thrown);
    // Groups that finish while the others are being cancelled are still saved.
    await scope.windDown();
    await nextTurn();
    this.#ended = true;
    const error = scope.abort.reason;
    // A run that was stopped keeps its directory; one that could not even begin leaves no litter.
    const stopped = error?.code === "CANCELLED" || error?.code === "DEADLINE_EXCEEDED";
    // Nor does a rubric that was refused, since no resume could get past that.
    const refused = error?.code === "STATE_NOT_SAVED" && this.#resumed === 0;
    const keep = stopped || (writer?.journal.isEmpty === false && !refused);
    if (error && writer && keep) error.runDir = writer.dir;
    await writer?.close(!keep);
    return error;
  }

  /** Marks the saved groups that have no error. */
  async #keepSaved(): Promise<Uint8Array> {
    const kept = new Uint8Array(this.#workload.groups);
    const journal = this.#writer?.journal;
    for (let group = 0; journal?.isEmpty === false && group < kept.length; group++) {
      const block = journal.read(group);
      const summaries = block ? summariesOf(block) : [];
      if (
        !block ||
        summaries.length !== this.#workload.sizeOf(group) ||
        summaries.some((one) => one.error_code !== null)
      )
        continue;
      kept[group] = 1;
      this.#resumed += summaries.length;
      this.#deliver(group, block, summaries);
      if (this.#turnIsLong()) await this.#yieldTurn();
    }
    this.#report();
    return kept;
  }

  async #runGroups(call: Call, kept: Uint8Array): Promise<void> {
    const { abort, concurrency } = this.#scope;
    const admission = new Admission(this.#workload, concurrency.max);
    const feed = async (lane?: Lane): Promise<void> => {
      const gates = [lane && new Gate(() => lane.cap), this.#adaptive].filter((gate) => gate !== undefined);
      for (let group = 0; group < kept.length && !abort.reason; group++) {
        if (kept[group] || lane?.has(group) === false) continue;
        const size = this.#workload.sizeOf(group);
        const behind = this.#consumer.behind?.(admission.width);
        if (behind) await behind;
        for (const gate of gates) await gate.enter(size);
        await admission.admit(size, () => this.#runGroup(call, group, gates));
        if (this.#turnIsLong()) await this.#yieldTurn();
      }
    };
    await abort.race(Promise.all(this.#workload.lanes?.map(feed) ?? [feed()]).then(() => admission.idle()));
    abort.throwIfAborted();
  }

  #turnIsLong(): boolean {
    return performance.now() - this.#turnStartedAt > MAX_TURN_MS;
  }

  async #yieldTurn(): Promise<void> {
    await nextTurn();
    this.#turnStartedAt = performance.now();
  }

  /** Holds its slot until the group is saved, so a killed run loses only what was in flight. */
  async #runGroup(call: Call, group: number, gates: readonly Gate[]): Promise<void> {
    const scope = this.#scope;
    try {
      const block = await scope.send((requestId) =>
        scope.backend.runGroup(requestId, call, this.#workload.request(group)),
      );
      // The groups of one read from a worker go to the journal in one write.
      this.#arrived ??= { entries: [], saved: new Promise((saved) => process.nextTick(() => saved(this.#save()))) };
      this.#arrived.entries.push({ group, block });
      await this.#arrived.saved;
    } catch (error) {
      scope.stop(error);
    }
    for (const gate of gates) gate.leave(this.#workload.sizeOf(group));
  }

  #save(): void {
    const entries = this.#arrived?.entries ?? [];
    this.#arrived = undefined;
    if (this.#ended) return;
    try {
      this.#writer?.append(entries);
      for (const { group, block } of entries) {
        const summaries = summariesOf(block);
        if (this.#adaptive) this.#scope.concurrency.finished(summaries, this.#adaptive.inFlight);
        this.#deliver(group, block, summaries);
        this.#report();
      }
    } catch (error) {
      this.#scope.stop(error);
    }
  }

  #deliver(group: number, block: Buffer, summaries: Summary[]): void {
    this.#tally.add(summaries);
    this.#consumer.add(group, block);
  }

  #report(): void {
    const { onProgress } = this.#options;
    if (!onProgress) return;
    const { rollouts: done, errors, reward } = this.#tally.overall;
    const fail = (thrown: unknown): void => this.#scope.stop(failedBecause("CANCELLED", "onProgress threw", thrown));
    try {
      const runDir = this.#writer?.dir ?? null;
      const returned = onProgress({
        total: this.#workload.rollouts,
        done,
        errors,
        resumed: this.#resumed,
        avgReward: reward.value,
        runDir,
      });
      if (isThenable(returned)) returned.then(undefined, fail);
    } catch (thrown) {
      fail(thrown);
    }
  }
}

export function checkResume({ resume, runDir }: CheckedRun): void {
  if (resume && runDir === undefined)
    throw new RollpoolError("INVALID_OPTIONS", "resume needs a runDir to resume from.");
}
