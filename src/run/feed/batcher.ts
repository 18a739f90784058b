import type { Call } from "../../records/call.js";
import { resultsOf } from "../../records/group-block.js";
import type { PlayRowRequest } from "../../records/group-request.js";
import type { RolloutResult } from "../../records/result.js";
import type { CallScope } from "../call-scope.js";
import { heldInMemory, type SelectedRows, selectRows } from "../selected-rows.js";
import { checkSockets } from "../sockets.js";
import { WeightedSemaphore } from "../weighted-semaphore.js";
import { SourceMix } from "./mix.js";
import type { CheckedBatches, FeedPosition } from "./options.js";
import { checkPosition, checkSources, noUsableGroups } from "./refusals.js";
import { type Draw, SourceSampler } from "./source-sampler.js";

export interface Batch {
  /** Counts from 0, and goes on from a restored position. */
  index: number;
  /** Whole groups, each one's rollouts together. */
  rollouts: RolloutResult[];
  /** Groups that were replaced since the batch before. */
  dropped: { failed: number; zero_advantage: number; stale: number };
}

/** A batch whose sources have been chosen, and that has not been handed over yet. */
interface UpcomingBatch {
  /** The source of each of its groups. */
  sources: SourceSampler[];
  /** Each source's credit before these were chosen. */
  creditsBefore: Map<SourceSampler, number>;
}

/** Keeps groups running for the next few batches, and hands each batch over once it is whole. */
export class Batcher {
  readonly #scope: CallScope;
  readonly #call: Call;
  readonly #options: CheckedBatches;
  readonly #rows: SelectedRows;
  readonly #sources: SourceSampler[];
  readonly #mix: SourceMix<SourceSampler>;
  readonly #slots: WeightedSemaphore;
  readonly #upcoming: UpcomingBatch[] = [];
  /** Each source's credit after the last upcoming batch. */
  readonly #credits: Map<SourceSampler, number>;
  #dropped = { failed: 0, zero_advantage: 0, stale: 0 };
  #nextBatchIndex: number;
  /** The batch that the trainer asked for last. */
  #askedIndex = Number.NEGATIVE_INFINITY;
  #nextGroup = 0;
  #version: number;
  /** Set while the trainer waits for a batch. */
  #wakeTrainer: (() => void) | undefined;

  /** The version is read only once the rows are known, since the trainer may have announced another meanwhile. */
  static async open(scope: CallScope, options: CheckedBatches, version: () => number): Promise<Batcher> {
    const rows = await selectRows(scope, { split: "train" }, options.rolloutsPerExample);
    return new Batcher(scope, options, rows, version());
  }

  private constructor(scope: CallScope, options: CheckedBatches, rows: SelectedRows, version: number) {
    const { position } = options;
    checkPosition(options, rows.fingerprint);
    const isOutOfOrder = rows.sources.length > 1 || options.shuffleSeed !== undefined;
    this.#scope = scope;
    this.#call = scope.open({ selection: isOutOfOrder ? heldInMemory(rows.selection) : rows.selection });
    this.#options = options;
    this.#rows = rows;
    this.#sources = rows.sources
      .filter(({ held_out }) => !held_out)
      .map((source) => new SourceSampler(source, rows, options));
    checkSources(options, this.#sources);
    this.#mix = new SourceMix(this.#sources, options.batchSize);
    this.#slots = new WeightedSemaphore(() => scope.concurrency.limit);
    this.#credits = new Map(this.#sources.map((source) => [source, position?.sources[source.name]?.credit ?? 0]));
    this.#nextBatchIndex = position?.batches ?? 0;
    this.#version = version;
    scope.ledger.onFreed = () => this.#lineUpAndStart();
    checkSockets(scope, Math.min(scope.concurrency.max, this.#batchesAhead * options.batchSize));
  }

  /**
   * How many batches to work on at once: enough to keep the allowed rollouts in flight, beside those that have ended and
   * wait for their siblings. A trainer usually makes a new version after each batch, so working further ahead than
   * `maxOffPolicySteps` would only make stale groups.
   */
  get #batchesAhead(): number {
    const { batchSize, maxOffPolicySteps } = this.#options;
    const { concurrency, ledger } = this.#scope;
    return 1 + Math.min(maxOffPolicySteps, Math.ceil((concurrency.max + ledger.givenBack) / batchSize));
  }

  get position(): FeedPosition {
    const credits = this.#upcoming[0]?.creditsBefore ?? this.#credits;
    const sources = this.#sources.map((source) => [
      source.name,
      { ...source.position, credit: credits.get(source) ?? 0 },
    ]);
    return {
      version: 1,
      dataset_fingerprint: this.#rows.fingerprint,
      shuffle_seed: this.#options.shuffleSeed ?? null,
      batches: this.#nextBatchIndex,
      policy_version: this.#version,
      sources: Object.fromEntries(sources),
    };
  }

  setPolicyVersion(version: number): void {
    this.#version = version;
    // A feed that has stopped keeps its position.
    if (this.#scope.abort.reason) return;
    for (const source of this.#sources) this.#dropStaleGroups(source);
    this.#startGroups();
  }

  #dropStaleGroups(source: SourceSampler): void {
    for (const draw of [...source.draws]) {
      if (this.#version - draw.version <= this.#options.maxOffPolicySteps) continue;
      const runsAgain = source.dropStale(draw);
      this.#dropped.stale++;
      // Versions that come faster than groups end would keep a trainer waiting for ever.
      const isTrainerWaiting = this.#wakeTrainer !== undefined;
      if (isTrainerWaiting && !runsAgain && !draw.rollouts) source.unusable.stale++;
    }
    this.#stopIfUnusable(source);
  }

  async next(): Promise<Batch> {
    const { abort } = this.#scope;
    this.#askedIndex = this.#nextBatchIndex;
    this.#lineUpAndStart();
    for (;;) {
      abort.throwIfAborted();
      const batch = this.#takeBatch();
      if (batch) return batch;
      const groupEnded = new Promise<void>((resolve) => {
        this.#wakeTrainer = resolve;
      });
      await abort.race(groupEnded);
      this.#wakeTrainer = undefined;
    }
  }

  /** Batches are counted from the one that was last asked for, so a trainer that does not ask holds the feed back. */
  #lineUpAndStart(): void {
    while (this.#nextBatchIndex + this.#upcoming.length < this.#askedIndex + this.#batchesAhead) {
      const creditsBefore = new Map(this.#credits);
      this.#upcoming.push({ creditsBefore, sources: this.#mix.next(this.#credits) });
    }
    this.#startGroups();
  }

  /** Undefined while any group of the next batch is not ready. */
  #takeBatch(): Batch | undefined {
    const newestFirst = new Map(this.#sources.map((source) => [source, source.ready.reverse()]));
    const taken: { source: SourceSampler; draw: Draw }[] = [];
    for (const source of this.#upcoming[0]?.sources ?? []) {
      const draw = newestFirst.get(source)?.pop();
      if (!draw) return undefined;
      taken.push({ source, draw });
    }
    for (const { source, draw } of taken) source.remove(draw);
    const rollouts = taken.flatMap(({ draw }) => draw.rollouts ?? []);
    const batch = { index: this.#nextBatchIndex, rollouts, dropped: this.#dropped };
    this.#upcoming.shift();
    this.#nextBatchIndex++;
    this.#dropped = { failed: 0, zero_advantage: 0, stale: 0 };
    return batch;
  }

  /** Starts a group for each place in an upcoming batch that has none under way, the earliest first. */
  #startGroups(): void {
    if (this.#scope.abort.reason) return;
    const wantedSoFar = new Map<SourceSampler, number>();
    for (const { sources } of this.#upcoming) {
      for (const source of sources) {
        const wanted = (wantedSoFar.get(source) ?? 0) + 1;
        wantedSoFar.set(source, wanted);
        if (wanted <= source.draws.size) continue;
        if (!this.#slots.hasRoomFor(source.groupSize)) return;
        if (source.slots.hasRoomFor(source.groupSize)) void this.#runGroup(source);
      }
    }
  }

  /** The caller has seen that there is room for the group. Never rejects. */
  async #runGroup(source: SourceSampler): Promise<void> {
    const size = source.groupSize;
    void this.#slots.acquire(size);
    void source.slots.acquire(size);
    const group = this.#nextGroup;
    this.#nextGroup++;
    const releaseSlots = this.#scope.ledger.open(group, size, [source.slots, this.#slots]);
    const draw = source.draw(this.#version);
    try {
      const block = await this.#request(group, source, draw);
      if (block && source.draws.has(draw)) {
        const rollouts = resultsOf(block);
        this.#scope.concurrency.finished(rollouts, this.#slots.inUse);
        this.#keepOrDrop(source, draw, rollouts);
      }
    } catch (error) {
      this.#scope.stop(error);
    }
    releaseSlots();
    this.#startGroups();
    this.#wakeTrainer?.();
  }

  /** Resolves to undefined for a stale group that failed: nobody wants it, so its failure does not stop the feed. */
  #request(group: number, source: SourceSampler, draw: Draw): Promise<Buffer | undefined> {
    const { backend } = this.#scope;
    const request: PlayRowRequest = {
      kind: "play_row",
      group,
      position: draw.row,
      size: source.groupSize,
      hash: this.#rows.hashOf(draw.row),
    };
    return this.#scope.send(async (requestId) => {
      draw.cancel = () => backend.cancel(requestId);
      try {
        return await backend.runGroup(requestId, this.#call, request);
      } catch (error) {
        if (source.draws.has(draw)) throw error;
        return undefined;
      }
    });
  }

  #keepOrDrop(source: SourceSampler, draw: Draw, rollouts: RolloutResult[]): void {
    const error = rollouts.find((rollout) => rollout.error)?.error;
    if (error) {
      this.#dropped.failed++;
      source.unusable.failed++;
      source.unusable.lastError = error;
    } else if (this.#options.dropZeroAdvantage && rollouts.every(({ advantage }) => !advantage)) {
      this.#dropped.zero_advantage++;
      source.unusable.zeroAdvantage++;
    } else {
      this.#keep(source, draw, rollouts);
      return;
    }
    source.remove(draw);
    this.#stopIfUnusable(source);
  }

  #keep(source: SourceSampler, draw: Draw, rollouts: RolloutResult[]): void {
    for (const rollout of rollouts) {
      rollout.policy_version = draw.version;
      rollout.row = draw.row;
    }
    draw.rollouts = rollouts;
    draw.cancel = undefined;
    source.unusable = { failed: 0, zeroAdvantage: 0, stale: 0 };
  }

  #stopIfUnusable(source: SourceSampler): void {
    const { failed, zeroAdvantage, stale } = source.unusable;
    const { maxUnusableGroups } = this.#options;
    if (failed + zeroAdvantage + stale >= maxUnusableGroups)
      this.#scope.stop(noUsableGroups(source, maxUnusableGroups));
  }
}
