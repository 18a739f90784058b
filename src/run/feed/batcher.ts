import { hasAdvantage } from "../../records/actors.js";
import type { Call } from "../../records/call.js";
import { resultsOf } from "../../records/group-block.js";
import type { PlayRowRequest } from "../../records/group-request.js";
import type { RolloutResult } from "../../records/result.js";
import type { Spending } from "../../records/summary.js";
import type { CallScope } from "../call-scope.js";
import { heldInMemory, type SelectedRows, selectRows } from "../selected-rows.js";
import { checkSockets } from "../sockets.js";
import { WeightedSemaphore } from "../weighted-semaphore.js";
import { Curriculum } from "./curriculum.js";
import { countDropped, type Dropped, type DroppedTask } from "./dropped.js";
import type { FeedSource } from "./feed-source.js";
import { groupsOfOneNotice, noStepVersionsNotice, outrunNotice, rewrittenTokensNotice } from "./notices.js";
import type { CheckedBatches, FeedPosition } from "./options.js";
import { checkPosition, noUsableGroups } from "./refusals.js";
import { type Attempt, type Room, Schedule } from "./schedule.js";
import type { CheckedChanges } from "./steering.js";
import { UnusedCalls } from "./unused-calls.js";

export interface TakenBatch {
  /** Counts from 0, and goes on from a restored position. */
  index: number;
  /** Whole groups, each one's rollouts together. */
  rollouts: RolloutResult[];
  /** Groups that were dropped since the batch before. */
  dropped: Dropped;
}

type GroupAttempt = Attempt<FeedSource, RolloutResult[]>;

/** Runs the groups that the schedule chooses, and hands each batch over once it is whole. */
export class Batcher {
  readonly #scope: CallScope;
  readonly #call: Call;
  readonly #options: CheckedBatches;
  readonly #rows: SelectedRows;
  readonly #curriculum: Curriculum;
  readonly #sources: readonly FeedSource[];
  readonly #schedule: Schedule<FeedSource, RolloutResult[]>;
  readonly #slots: WeightedSemaphore;
  /** The request of each attempt that is running. */
  readonly #requestIds = new Map<GroupAttempt, string>();
  /** Only a feed with a record counts them. */
  readonly #unusedCalls: UnusedCalls<GroupAttempt> | undefined;
  #dropped: DroppedTask[] = [];
  #nextGroup = 0;
  #hasToldOfRewrites = false;
  /** Set while the trainer waits for a batch. */
  #wakeTrainer: (() => void) | undefined;

  /** The version is read only once the rows are known, since the trainer may have announced another meanwhile. */
  static async open(scope: CallScope, options: CheckedBatches, version: () => number): Promise<Batcher> {
    const rows = await selectRows(scope, { split: "train", withIds: true }, options.rolloutsPerExample);
    return new Batcher(scope, options, rows, version());
  }

  private constructor(scope: CallScope, options: CheckedBatches, rows: SelectedRows, version: number) {
    const { position, batchSize, maxOffPolicySteps } = options;
    checkPosition(options, rows.fingerprint);
    const isOutOfOrder = rows.sources.length > 1 || options.shuffleSeed !== undefined;
    this.#scope = scope;
    scope.policyVersion.set(version);
    const selection = isOutOfOrder ? heldInMemory(rows.selection) : rows.selection;
    this.#unusedCalls = options.runDir === undefined ? undefined : new UnusedCalls();
    this.#call = scope.open({ selection, repeats_rows: true }, this.#unusedCalls);
    this.#options = options;
    this.#rows = rows;
    this.#curriculum = new Curriculum(scope, options, rows);
    this.#sources = this.#curriculum.sources;
    this.#schedule = new Schedule({
      mix: this.#curriculum.mix,
      maxOffPolicySteps,
      version,
      nextBatchIndex: position?.batches ?? 0,
      sources: this.#sources.map((source) => {
        const { credit = 0, pending = [] } = position?.sources[source.name] ?? {};
        const turns = pending.map((number) => source.sampler.turn(number));
        return { source, credit, pending: turns.filter((turn) => !this.#curriculum.isRetired(turn)) };
      }),
    });
    this.#slots = new WeightedSemaphore(() => scope.concurrency.limit);
    scope.ledger.onFreed = () => this.#startGroups();
    const batchesAtOnce = 1 + Math.min(maxOffPolicySteps, this.#spareBatches);
    checkSockets(scope, Math.min(scope.concurrency.max, batchesAtOnce * batchSize));
    const notice = groupsOfOneNotice(this.#sources);
    if (notice) scope.tellOnce(notice);
    if (!scope.backend.capabilities.has("policy_version")) scope.tellOnce(noStepVersionsNotice());
  }

  /** Enough batches to keep the allowed rollouts in flight, beside those that have ended and wait for their siblings. */
  get #spareBatches(): number {
    const { concurrency, ledger } = this.#scope;
    return Math.ceil((concurrency.max + ledger.givenBack) / this.#options.batchSize);
  }

  get rows(): SelectedRows {
    return this.#rows;
  }

  get position(): FeedPosition {
    const schedule = this.#schedule;
    const sources = this.#sources.map((source) => {
      const pending = schedule.drawsOf(source).map(({ number }) => number);
      pending.sort((one, other) => one - other);
      return [source.name, { drawn: source.sampler.drawn, pending, credit: schedule.creditOf(source) }];
    });
    return {
      version: 1,
      dataset_fingerprint: this.#rows.fingerprint,
      shuffle_seed: this.#options.shuffleSeed ?? null,
      batches: schedule.nextBatchIndex,
      policy_version: schedule.version,
      sources: Object.fromEntries(sources),
      ...this.#curriculum.position,
    };
  }

  /** What was spent on groups that can reach no batch any more, since this was last asked. */
  takeDiscarded(): Spending[] {
    const isWanted = (attempt: GroupAttempt): boolean => this.#schedule.isWanted(attempt);
    return this.#unusedCalls?.take(this.#scope.abort.reason ? undefined : isWanted) ?? [];
  }

  setPolicyVersion(version: number): void {
    this.#scope.policyVersion.set(version);
    for (const { attempt, wasOutrun, isGivenUp } of this.#schedule.announce(version)) {
      const { source, outruns } = attempt.draw;
      this.#cancel(attempt);
      this.#noteDropped(attempt, "stale", attempt.result ?? [], !isGivenUp);
      if (isGivenUp) this.#scope.tellOnce(outrunNotice());
      // Versions that come faster than groups end would keep a trainer waiting for ever.
      if (wasOutrun && outruns > 1) source.unusable.stale++;
    }
    for (const source of this.#sources) this.#stopIfUnusable(source);
    // Of several versions that are announced at once, only the last is worth starting a group under.
    setImmediate(() => this.#carryOn());
  }

  steer(changes: CheckedChanges): void {
    this.#curriculum.steer(changes);
    this.#schedule.setMix(this.#curriculum.mix);
    const draws = this.#sources.flatMap((source) => this.#schedule.drawsOf(source));
    for (const draw of draws.filter((draw) => this.#curriculum.isRetired(draw))) {
      const { attempt } = draw;
      this.#schedule.drop(draw);
      if (!attempt) continue;
      this.#cancel(attempt);
      this.#noteDropped(attempt, "retired", attempt.result ?? []);
    }
    // The version that goes with a new model's name may be announced next.
    setImmediate(() => this.#carryOn());
  }

  async next(): Promise<TakenBatch> {
    const { abort } = this.#scope;
    this.#schedule.ask();
    this.#startGroups();
    for (;;) {
      abort.throwIfAborted();
      const batch = this.#takeBatch();
      if (batch) return batch;
      const changed = new Promise<void>((resolve) => {
        this.#wakeTrainer = resolve;
      });
      await abort.race(changed);
      this.#wakeTrainer = undefined;
    }
  }

  /** Undefined while any group of the next batch is not ready. */
  #takeBatch(): TakenBatch | undefined {
    const index = this.#schedule.nextBatchIndex;
    const groups = this.#schedule.take();
    if (!groups) return undefined;
    for (const { draw, result } of groups) this.#curriculum.learnFrom(draw, result);
    this.#unusedCalls?.handOver(groups);
    const dropped = countDropped(this.#dropped);
    this.#dropped = [];
    return { index, rollouts: groups.flatMap(({ result }) => result), dropped };
  }

  /** Follows any change that may let a group start, or complete a batch. */
  #carryOn(): void {
    this.#startGroups();
    this.#wakeTrainer?.();
  }

  #startGroups(): void {
    if (this.#scope.abort.reason) return;
    const roomFor = ({ groupSize, slots }: FeedSource): Room => {
      if (!this.#slots.hasRoomFor(groupSize)) return "none";
      return slots.hasRoomFor(groupSize) ? "free" : "not_for_source";
    };
    this.#schedule.startGroups(this.#spareBatches, roomFor, (attempt) => void this.#runGroup(attempt));
  }

  /** The caller has seen that there is room for the group. Never rejects. */
  async #runGroup(attempt: GroupAttempt): Promise<void> {
    const { name, groupSize, slots } = attempt.draw.source;
    void this.#slots.acquire(groupSize);
    void slots.acquire(groupSize);
    const group = this.#nextGroup;
    this.#nextGroup++;
    const releaseSlots = this.#scope.ledger.open(group, groupSize, [slots, this.#slots]);
    const steering = this.#curriculum.steeredPolicy;
    this.#unusedCalls?.start(group, attempt, name || null);
    try {
      const block = await this.#request(group, attempt);
      this.#unusedCalls?.end(group, block);
      if (block && this.#schedule.isWanted(attempt)) {
        const rollouts = resultsOf(block);
        if (steering) for (const rollout of rollouts) rollout.steering = steering;
        this.#scope.concurrency.finished(rollouts, this.#slots.inUse);
        this.#keepOrDrop(attempt, rollouts);
      }
    } catch (error) {
      this.#scope.stop(error);
    }
    releaseSlots();
    this.#carryOn();
  }

  /** Resolves to undefined for a group that failed after it was cancelled: its failure does not stop the feed. */
  #request(group: number, attempt: GroupAttempt): Promise<Buffer | undefined> {
    const { row, source } = attempt.draw;
    const overrides = this.#curriculum.overridesFor(attempt.draw);
    const request: PlayRowRequest = {
      kind: "play_row",
      group,
      position: row,
      size: source.groupSize,
      hash: this.#rows.hashOf(row),
      policy_version: attempt.version,
      ...(overrides && { overrides: JSON.stringify(overrides) }),
    };
    return this.#scope.send(async (requestId) => {
      this.#requestIds.set(attempt, requestId);
      try {
        return await this.#scope.backend.runGroup(requestId, this.#call, request);
      } catch (error) {
        if (this.#schedule.isWanted(attempt)) throw error;
        return undefined;
      } finally {
        this.#requestIds.delete(attempt);
      }
    });
  }

  #cancel(attempt: GroupAttempt): void {
    const requestId = this.#requestIds.get(attempt);
    if (requestId !== undefined) this.#scope.backend.cancel(requestId);
  }

  #keepOrDrop(attempt: GroupAttempt, rollouts: RolloutResult[]): void {
    const { draw } = attempt;
    const { source } = draw;
    for (const rollout of rollouts) {
      rollout.policy_version = attempt.version;
      rollout.row = draw.row;
    }
    this.#tellOfRewrittenTokens(rollouts);
    const error = rollouts.find((rollout) => rollout.error)?.error;
    if (error) {
      this.#noteDropped(attempt, "failed", rollouts);
      source.unusable.failed++;
      source.unusable.lastError = error;
    } else if (this.#options.dropZeroAdvantage && !rollouts.some(hasAdvantage)) {
      this.#noteDropped(attempt, "zero_advantage", rollouts);
      source.unusable.zeroAdvantage++;
      this.#curriculum.learnFrom(draw, rollouts);
    } else {
      this.#schedule.finish(attempt, rollouts);
      source.unusable = { failed: 0, zeroAdvantage: 0, stale: 0 };
      return;
    }
    this.#schedule.drop(draw);
    this.#stopIfUnusable(source);
  }

  /** Each such rollout has its own warning, so the first stands for them all. */
  #tellOfRewrittenTokens(rollouts: readonly RolloutResult[]): void {
    const notice = this.#hasToldOfRewrites ? undefined : rewrittenTokensNotice(rollouts);
    if (!notice) return;
    this.#hasToldOfRewrites = true;
    this.#scope.emitNotice(notice);
  }

  /** `rollouts` is empty for a group that had not ended. */
  #noteDropped(
    { draw, version }: GroupAttempt,
    reason: DroppedTask["reason"],
    rollouts: readonly RolloutResult[],
    runsAgain = false,
  ): void {
    this.#dropped.push({
      reason,
      source: draw.source.name || null,
      example_id: rollouts[0]?.example_id ?? this.#rows.ids?.at(draw.row) ?? null,
      row: draw.row,
      policy_version: version,
      rewards: rollouts.map(({ reward }) => reward),
      error: rollouts.find(({ error }) => error)?.error ?? null,
      runs_again: runsAgain,
    });
  }

  #stopIfUnusable(source: FeedSource): void {
    const { failed, zeroAdvantage, stale } = source.unusable;
    const { maxUnusableGroups } = this.#options;
    if (failed + zeroAdvantage + stale >= maxUnusableGroups)
      this.#scope.stop(noUsableGroups(source, maxUnusableGroups));
  }
}
