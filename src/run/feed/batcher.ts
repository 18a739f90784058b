import { RollpoolError } from "../../core/errors.js";
import type { Call } from "../../records/call.js";
import { resultsOf } from "../../records/group-block.js";
import type { PlayRowRequest } from "../../records/group-request.js";
import type { RolloutResult } from "../../records/result.js";
import { checkSockets } from "../admission.js";
import type { CallScope } from "../call-scope.js";
import { heldInMemory, type SelectedRows, selectRows } from "../selected-rows.js";
import { Mix } from "./mix.js";
import type { CheckedBatches, FeedPosition } from "./options.js";
import { type Draw, Supply } from "./source-sampler.js";

export interface Batch {
  /** Counts from 0, and goes on from a restored position. */
  index: number;
  /** Whole groups, each one's rollouts together. */
  rollouts: RolloutResult[];
  /** Groups that were replaced since the batch before. */
  dropped: { failed: number; zero_advantage: number; stale: number };
}

interface Planned {
  slots: Supply[];
  /** The sources' credits before it. */
  credits: Map<Supply, number>;
}

/** Keeps groups running for the next few batches, and hands each batch over once it is whole. */
export class Batcher {
  readonly #scope: CallScope;
  readonly #call: Call;
  readonly #options: CheckedBatches;
  readonly #rows: SelectedRows;
  readonly #supplies: Supply[];
  readonly #mix: Mix<Supply>;
  readonly #planned: Planned[] = [];
  /** After the last planned batch. */
  readonly #credits: Map<Supply, number>;
  #dropped = { failed: 0, zero_advantage: 0, stale: 0 };
  #delivered: number;
  #version: number;
  #groups = 0;
  #inFlight = 0;
  /** Set while the trainer waits for a batch. */
  #wake: (() => void) | undefined;

  static async open(scope: CallScope, options: CheckedBatches, version: () => number): Promise<Batcher> {
    const rows = await selectRows(scope, { split: "train" });
    return new Batcher(scope, options, rows, version());
  }

  private constructor(scope: CallScope, options: CheckedBatches, rows: SelectedRows, version: number) {
    const { position, shuffleSeed = null, dropZeroAdvantage } = options;
    const refuse = (code: string, message: string): RollpoolError => new RollpoolError(code, message);
    if (position && (position.dataset_fingerprint !== rows.fingerprint || position.shuffle_seed !== shuffleSeed))
      throw refuse(
        "RUN_MISMATCH",
        "That position is of a feed with other rows or another shuffleSeed. Leave it out to start afresh.",
      );
    const isOutOfOrder = rows.sources.length > 1 || shuffleSeed !== null;
    this.#scope = scope;
    this.#call = scope.open({ selection: isOutOfOrder ? heldInMemory(rows.selection) : rows.selection });
    this.#options = options;
    this.#rows = rows;
    this.#supplies = rows.sources
      .filter(({ held_out }) => !held_out)
      .map((source) => new Supply(source, rows, options));
    if (this.#supplies.length === 0)
      throw refuse("DATASET_EMPTY", "Every source is held out, so there is nothing to train on.");
    if (dropZeroAdvantage && this.#supplies.some(({ groupSize }) => groupSize < 2))
      throw refuse(
        "INVALID_OPTIONS",
        "A group of one has no advantage, so dropZeroAdvantage needs rolloutsPerExample of 2 or more.",
      );
    this.#mix = new Mix(this.#supplies, options.batchSize);
    this.#credits = new Map(this.#supplies.map((supply) => [supply, position?.sources[supply.name]?.credit ?? 0]));
    this.#delivered = position?.batches ?? 0;
    this.#version = version;
    checkSockets(scope, Math.min(scope.concurrency.max, this.#batchesAhead * options.batchSize));
  }

  /** Enough to keep the allowed rollouts in flight, and none that would be stale at a version a batch. */
  get #batchesAhead(): number {
    const { batchSize, maxOffPolicySteps } = this.#options;
    return 1 + Math.min(maxOffPolicySteps, Math.ceil(this.#scope.concurrency.max / batchSize));
  }

  get position(): FeedPosition {
    const credits = this.#planned[0]?.credits ?? this.#credits;
    const sources = this.#supplies.map((supply) => [
      supply.name,
      { ...supply.position, credit: credits.get(supply) ?? 0 },
    ]);
    return {
      version: 1,
      dataset_fingerprint: this.#rows.fingerprint,
      shuffle_seed: this.#options.shuffleSeed ?? null,
      batches: this.#delivered,
      policy_version: this.#version,
      sources: Object.fromEntries(sources),
    };
  }

  announce(version: number): void {
    this.#version = version;
    // A feed that has stopped keeps its position.
    for (const supply of this.#scope.abort.reason ? [] : this.#supplies) {
      for (const draw of [...supply.draws]) {
        if (version - draw.version <= this.#options.maxOffPolicySteps) continue;
        const triesAgain = supply.dropStale(draw);
        this.#dropped.stale++;
        // Versions that come faster than groups end would keep a trainer waiting for ever.
        if (this.#wake && !triesAgain && !draw.rollouts) supply.unusable.stale++;
      }
      this.#stopIfUnusable(supply);
    }
    this.#launch();
  }

  /** More batches are planned only here, so a trainer that does not ask holds the feed back. */
  async next(): Promise<Batch> {
    const { abort } = this.#scope;
    while (this.#planned.length < this.#batchesAhead) {
      const credits = new Map(this.#credits);
      this.#planned.push({ credits, slots: this.#mix.next(this.#credits) });
    }
    this.#launch();
    for (;;) {
      abort.throwIfAborted();
      const batch = this.#take();
      if (batch) return batch;
      await abort.race(new Promise<void>((resolve) => (this.#wake = resolve)));
      this.#wake = undefined;
    }
  }

  #take(): Batch | undefined {
    const ready = new Map(this.#supplies.map((supply) => [supply, supply.ready.reverse()]));
    const taken: [Supply, Draw][] = [];
    for (const supply of this.#planned[0]?.slots ?? []) {
      const draw = ready.get(supply)?.pop();
      if (!draw) return undefined;
      taken.push([supply, draw]);
    }
    for (const [supply, draw] of taken) supply.remove(draw);
    this.#planned.shift();
    const dropped = this.#dropped;
    this.#dropped = { failed: 0, zero_advantage: 0, stale: 0 };
    return { index: this.#delivered++, rollouts: taken.flatMap(([, draw]) => draw.rollouts ?? []), dropped };
  }

  /** Starts a group for each planned slot that has none under way, the earliest first. */
  #launch(): void {
    const { abort, concurrency } = this.#scope;
    const counted = new Map<Supply, number>();
    for (const { slots } of abort.reason ? [] : this.#planned) {
      for (const supply of slots) {
        const wanted = (counted.get(supply) ?? 0) + 1;
        counted.set(supply, wanted);
        if (wanted <= supply.draws.size) continue;
        if (this.#inFlight > 0 && this.#inFlight + supply.groupSize > concurrency.limit) return;
        if (supply.inFlight === 0 || supply.inFlight + supply.groupSize <= supply.cap) void this.#run(supply);
      }
    }
  }

  async #run(supply: Supply): Promise<void> {
    const { backend, concurrency } = this.#scope;
    const draw = supply.draw(this.#version);
    const position = draw.row;
    const request: PlayRowRequest = {
      kind: "play_row",
      group: this.#groups++,
      position,
      size: supply.groupSize,
      hash: this.#rows.hashOf(position),
    };
    this.#inFlight += request.size;
    supply.inFlight += request.size;
    try {
      const block = await this.#scope.send((requestId) => {
        draw.cancel = () => backend.cancel(requestId);
        // Nobody wants a stale group, however it ends.
        return backend
          .runGroup(requestId, this.#call, request)
          .catch((error) => (supply.draws.has(draw) ? Promise.reject(error) : undefined));
      });
      if (block && supply.draws.has(draw)) {
        const rollouts = resultsOf(block);
        concurrency.finished(rollouts, this.#inFlight);
        this.#judge(supply, draw, rollouts);
      }
    } catch (error) {
      this.#scope.stop(error);
    }
    this.#inFlight -= request.size;
    supply.inFlight -= request.size;
    this.#launch();
    this.#wake?.();
  }

  #judge(supply: Supply, draw: Draw, rollouts: RolloutResult[]): void {
    const { dropZeroAdvantage } = this.#options;
    const { unusable } = supply;
    const error = rollouts.find((rollout) => rollout.error)?.error;
    if (!error && !(dropZeroAdvantage && rollouts.every(({ advantage }) => !advantage))) {
      for (const rollout of rollouts) Object.assign(rollout, { policy_version: draw.version, row: draw.row });
      Object.assign(unusable, { failed: 0, flat: 0, stale: 0, lastError: "" });
      Object.assign(draw, { rollouts, cancel: undefined });
      return;
    }
    supply.remove(draw);
    this.#dropped[error ? "failed" : "zero_advantage"]++;
    unusable[error ? "failed" : "flat"]++;
    if (error) unusable.lastError = ` The last error: ${error.code}: ${error.message}`;
    this.#stopIfUnusable(supply);
  }

  #stopIfUnusable({ name, unusable: { failed, flat, stale, lastError } }: Supply): void {
    const { maxUnusableGroups } = this.#options;
    if (failed + flat + stale < maxUnusableGroups) return;
    const what = `${maxUnusableGroups} groups in a row${name && ` of "${name}"`} were of no use (maxUnusableGroups)`;
    const late = stale > 0 ? ` ${stale} went stale twice before they ended: raise maxOffPolicySteps.` : "";
    const why = `${failed} failed, and ${flat} had no advantage.${late}${lastError}`;
    this.#scope.stop(new RollpoolError("NO_USABLE_GROUPS", `${what}: ${why}`));
  }
}
