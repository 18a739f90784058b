import { relative, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { RollpoolError } from "../core/errors.js";
import { Budget } from "../cost/budget.js";
import type { Call } from "../records/call.js";
import { summariesOf } from "../records/group-block.js";
import type { GroupRequest } from "../records/group-request.js";
import type { Metadata, RunHeader } from "../records/metadata.js";
import type { Prices } from "../records/price.js";
import type { Summary } from "../records/summary.js";
import type { Entry } from "../store/journal.js";
import type { ReplyLog } from "../store/reply-log.js";
import { RunWriter } from "../store/run-writer.js";
import { Tally } from "../store/statistics/tally.js";
import type { CallScope } from "./call-scope.js";
import { joinGroup, withEarlierRollouts } from "./failed-group.js";
import { runHeaderOf } from "./header.js";
import { callListener } from "./listeners.js";
import type { CheckedRun } from "./options.js";
import { openReplyLog } from "./run-replies.js";
import { checkSockets } from "./sockets.js";
import { pricesOf, withUnusedReplies } from "./spending.js";
import { WeightedSemaphore } from "./weighted-semaphore.js";
import type { Lane, Workload } from "./workload.js";

/** Where a run's groups go, once they are saved. */
export interface Consumer {
  add(group: number, block: Buffer): void;
  /** Returns a promise while the consumer is too far behind to be given more work. */
  backpressure?(maxGroupsInFlight: number): Promise<void> | undefined;
  /** Picks the directory once the run is known, in place of `runDir`. */
  locate?(header: RunHeader): Promise<string>;
}

/** How long a run may keep the caller's event loop to itself, when its groups never wait for anything. */
const MAX_TURN_MS = 10;

/** How often a run looks whether its models have begun or ceased to slow it. */
const WATCH_MS = 250;

const READING_SAVED_RUN = "Reading the saved run";

const ONLY_LANE: Lane = { maxConcurrent: Number.POSITIVE_INFINITY, has: () => true };

/** One run over any back end. It starts groups as slots come free, then saves, counts and hands on each. */
export class Run {
  readonly #scope: CallScope;
  readonly #workload: Workload;
  readonly #options: CheckedRun;
  readonly #consumer: Consumer;
  readonly #slots: WeightedSemaphore;
  /** The saved groups in which a rollout failed, each with the number of good rollouts that it keeps. */
  readonly #failedGroups = new Map<number, number>();
  #prices: Prices = {};
  #tally: Tally;
  #budget: Budget | undefined;
  #writer: RunWriter | undefined;
  #replies: ReplyLog | undefined;
  #resumedRollouts = 0;
  /** The groups that have arrived since the last write to the journal. */
  #unsaved: Entry[] = [];
  #nextSave: Promise<void> | undefined;
  #turnStartedAt = performance.now();
  #reportedSlowed: string | undefined;
  #isClosed = false;

  constructor(scope: CallScope, workload: Workload, options: CheckedRun, consumer: Consumer) {
    this.#scope = scope;
    this.#workload = workload;
    this.#options = options;
    this.#consumer = consumer;
    this.#tally = new Tally({ pass_threshold: options.passThreshold, prices: null });
    this.#slots = new WeightedSemaphore(() => scope.concurrency.limit);
  }

  async execute(): Promise<Metadata> {
    const scope = this.#scope;
    checkSockets(scope, Math.min(scope.concurrency.max, this.#workload.rollouts));
    const unpriced = runHeaderOf(scope, this.#workload, this.#options);
    const dir = (await this.#consumer.locate?.(unpriced)) ?? this.#options.runDir;
    const newHeader = await this.#startCounting(unpriced, dir);
    const writer = dir === undefined ? undefined : await this.#openWriter(newHeader, dir);
    this.#writer = writer;
    // A resumed run keeps the id that it began with.
    const header = writer?.header ?? newHeader;
    this.#replies = writer && openReplyLog(writer, scope, this.#options);
    for (const [group, replies] of this.#replies?.entries() ?? []) this.#budget?.prepay(group, replies);
    const call = scope.open({ run_id: header.run_id, selection: this.#workload.selection }, this.#replies);
    try {
      const isKept = await this.#keepSavedGroups();
      await this.#runGroups(call, isKept);
      const metadata = this.#tally.metadata(header, {
        totalMs: performance.now() - scope.startedAt,
        earlierMs: writer?.earlierMs,
        resumed: this.#resumedRollouts,
        dir: writer?.dir ?? null,
      });
      metadata.stray_errors = scope.strays.all;
      await writer?.finish(metadata);
      await writer?.close(false);
      return metadata;
    } catch (thrown) {
      throw await this.#closeInterrupted(thrown);
    }
  }

  /** Resolves to the header with its prices. A cost limit that lacks one is refused here, before any file is touched. */
  async #startCounting(unpriced: RunHeader, dir: string | undefined): Promise<RunHeader> {
    const { maxCostUsd } = this.#options;
    this.#prices = await pricesOf(this.#scope, this.#options, unpriced, dir);
    if (maxCostUsd !== undefined) this.#budget = new Budget(maxCostUsd, this.#prices);
    const header = { ...unpriced, prices: this.#prices };
    this.#tally = new Tally(header);
    return header;
  }

  #openWriter(header: RunHeader, dir: string): Promise<RunWriter> {
    const located = { ...header, working_dir: relative(dir, ".") || "." };
    const { resume, acceptChanges } = this.#options;
    const wanted = { header: located, builtIn: this.#scope.backend.info.built_in ?? false, acceptChanges };
    const { abort, preparation } = this.#scope;
    return preparation.during(resume ? READING_SAVED_RUN : "Opening the run's directory", () =>
      RunWriter.open(resolve(dir), wanted, this.#workload, resume, abort),
    );
  }

  /** Resolves to the error that the call rejects with. */
  async #closeInterrupted(thrown: unknown): Promise<unknown> {
    const scope = this.#scope;
    scope.stop(thrown);
    // Groups that finish while the others are being cancelled are still saved.
    await scope.windDown();
    await nextTurn();
    this.#isClosed = true;
    const error = scope.abort.reason;
    const keepsDirectory = this.#isWorthResuming(error);
    if (error && this.#writer && keepsDirectory) error.runDir = this.#writer.dir;
    await this.#writer?.close(!keepsDirectory);
    return error;
  }

  /** A run that could not even begin leaves no directory behind. */
  #isWorthResuming(error: RollpoolError | undefined): boolean {
    if (error?.code === "CANCELLED" || error?.code === "DEADLINE_EXCEEDED") return true;
    // The rubric needs state that was never saved, and no resume could get past that.
    const wasResumed = this.#resumedRollouts > 0 || this.#failedGroups.size > 0;
    if (error?.code === "STATE_NOT_SAVED" && !wasResumed) return false;
    return this.#writer?.journal.isEmpty === false || this.#replies?.isEmpty === false;
  }

  /** Hands on each saved group that is whole and has no error. Resolves to a 1 for each of those groups. */
  async #keepSavedGroups(): Promise<Uint8Array> {
    const isKept = new Uint8Array(this.#workload.groups);
    const journal = this.#writer?.journal;
    for (let group = 0; journal?.isEmpty === false && group < isKept.length; group++) {
      const block = journal.read(group);
      if (!block) continue;
      this.#scope.preparation.update(`${READING_SAVED_RUN}'s groups`, group, isKept.length);
      const summaries = summariesOf(block);
      if (summaries.length !== this.#workload.sizeOf(group)) continue;
      this.#budget?.record(summaries);
      const goodRollouts = summaries.filter(({ error_code }) => error_code === null).length;
      if (goodRollouts < summaries.length) {
        this.#failedGroups.set(group, goodRollouts);
        continue;
      }
      isKept[group] = 1;
      this.#resumedRollouts += summaries.length;
      this.#deliver(group, block, summaries);
      if (this.#isTurnLong()) await this.#yieldTurn();
    }
    this.#report();
    return isKept;
  }

  async #runGroups(call: Call, isKept: Uint8Array): Promise<void> {
    const { abort } = this.#scope;
    const lanes = this.#workload.lanes ?? [ONLY_LANE];
    // No group ends during an outage, so progress would otherwise never say why the run stands still.
    const watch = setInterval(() => this.#scope.traffic.slowed !== this.#reportedSlowed && this.#report(), WATCH_MS);
    try {
      await abort.race(Promise.all(lanes.map((lane) => this.#startLane(call, lane, isKept))));
      await abort.race(this.#slots.idle());
    } finally {
      clearInterval(watch);
    }
    abort.throwIfAborted();
    this.#budget?.throwIfRefused();
  }

  /** Starts a lane's groups in order. Only one waits at a time, so a run of a million rows queues no more than one of ten. */
  async #startLane(call: Call, lane: Lane, isKept: Uint8Array): Promise<void> {
    const { abort, concurrency } = this.#scope;
    const laneSlots = new WeightedSemaphore(() => lane.maxConcurrent);
    const maxGroupsInFlight = Math.max(1, Math.floor(concurrency.max / (this.#workload.groupSize ?? 1)));
    for (let group = 0; group < isKept.length && !abort.reason; group++) {
      if (isKept[group] || !lane.has(group)) continue;
      const size = this.#workload.sizeOf(group);
      const backpressure = this.#consumer.backpressure?.(maxGroupsInFlight);
      if (backpressure) await backpressure;
      await laneSlots.acquire(size);
      await this.#slots.acquire(size);
      if (this.#budget && !(await this.#budget.reserve(size))) {
        this.#slots.release(size);
        return;
      }
      void this.#runGroup(call, group, laneSlots);
      if (this.#isTurnLong()) await this.#yieldTurn();
    }
  }

  #isTurnLong(): boolean {
    return performance.now() - this.#turnStartedAt > MAX_TURN_MS;
  }

  async #yieldTurn(): Promise<void> {
    await nextTurn();
    this.#turnStartedAt = performance.now();
  }

  /** A group holds its last slot until it is saved, so groups that wait to be saved cannot pile up. Never rejects. */
  async #runGroup(call: Call, group: number, laneSlots: WeightedSemaphore): Promise<void> {
    const scope = this.#scope;
    const size = this.#workload.sizeOf(group);
    const releaseSlots = scope.ledger.open(group, size, [laneSlots, this.#slots]);
    try {
      const block = await this.#request(call, group);
      this.#budget?.refund(group);
      this.#budget?.record(summariesOf(block));
      const failed = this.#failedBlock(group);
      await this.#saveSoon({ group, block: failed ? joinGroup(failed, block, this.#prices) : block });
    } catch (error) {
      scope.stop(error);
    }
    this.#budget?.release(size);
    releaseSlots();
  }

  /** Runs a group, with whatever replies it saved before the run was interrupted. */
  #request(call: Call, group: number): Promise<Buffer> {
    const scope = this.#scope;
    const whole = this.#workload.request(group);
    const failed = this.#failedBlock(group);
    const request = failed ? withEarlierRollouts(whole, failed, scope.backend) : whole;
    const send = (sent: GroupRequest): Promise<Buffer> =>
      scope.send((requestId) => scope.backend.runGroup(requestId, call, sent));
    const replies = this.#replies?.get(group);
    if (!replies) return send(request);
    if (scope.backend.capabilities.has("saved_replies")) return send({ ...request, replies });
    return send(request).then((block) => withUnusedReplies(block, replies, this.#prices));
  }

  #failedBlock(group: number): Buffer | undefined {
    return this.#failedGroups.has(group) ? this.#writer?.journal.read(group) : undefined;
  }

  /** Waiting one tick lets all the groups of one read from a worker go to the journal in one write. */
  #saveSoon(entry: Entry): Promise<void> {
    this.#unsaved.push(entry);
    this.#nextSave ??= new Promise((resolve) => {
      process.nextTick(() => {
        this.#save();
        resolve();
      });
    });
    return this.#nextSave;
  }

  #save(): void {
    const entries = this.#unsaved;
    this.#unsaved = [];
    this.#nextSave = undefined;
    if (this.#isClosed) return;
    try {
      this.#writer?.append(entries);
      for (const { group, block } of entries) {
        const summaries = summariesOf(block);
        this.#scope.concurrency.finished(summaries, this.#slots.inUse);
        this.#deliver(group, block, summaries);
        this.#report();
      }
    } catch (error) {
      this.#scope.stop(error);
    }
  }

  #deliver(group: number, block: Buffer, summaries: Summary[]): void {
    this.#resumedRollouts += this.#failedGroups.get(group) ?? 0;
    this.#tally.add(summaries);
    this.#consumer.add(group, block);
  }

  #report(): void {
    const { onProgress } = this.#options;
    if (!onProgress) return;
    const { rollouts, errors, reward } = this.#tally.overall;
    const { slowed } = this.#scope.traffic;
    this.#reportedSlowed = slowed;
    callListener(this.#scope, "onProgress", onProgress, {
      total: this.#workload.rollouts,
      done: rollouts,
      errors,
      resumed: this.#resumedRollouts,
      avgReward: reward.value,
      costUsd: this.#tally.cost.total,
      runDir: this.#writer?.dir ?? null,
      ...(slowed !== undefined && { slowed }),
    });
  }
}

export function checkResume({ resume, runDir }: Pick<CheckedRun, "resume" | "runDir">): void {
  if (resume && runDir === undefined) {
    throw new RollpoolError("INVALID_OPTIONS", "resume needs a runDir to resume from.");
  }
}
