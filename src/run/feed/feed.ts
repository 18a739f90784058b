import { RollpoolError } from "../../core/errors.js";
import { validate, wholeNumber } from "../../core/validation.js";
import type { CallScope } from "../call-scope.js";
import { checkResume } from "../run.js";
import { type Batch, completeBatch } from "./batch.js";
import { Batcher } from "./batcher.js";
import type { CheckedBatches, FeedPosition } from "./options.js";
import { FeedRecord } from "./record.js";
import { type CheckedChanges, checkChanges, type FeedChanges, refuseSecrets } from "./steering.js";

/** Batches for as long as it is iterated. Leaving the loop cancels what is running. */
export interface BatchFeed extends AsyncIterable<Batch> {
  /** Says that the model server now has these weights. Groups that are then too far behind are cancelled. */
  setPolicyVersion(version: number): void;
  /**
   * Changes ratios from the next batch on, and sampling and the model's name for groups that start from now on. It also
   * retires tasks. If it throws, nothing has changed. Before the first batch, the loop throws for an unknown name.
   */
  steer(changes: FeedChanges): void;
  /** Where the feed stood after its last batch. Before the first, it is the one that was given or resumed, if any. */
  readonly position: FeedPosition | undefined;
}

/** Runs `work` as one call of an environment. */
type RunAsCall = (work: (scope: CallScope) => Promise<void>) => Promise<void>;

export class Feed implements BatchFeed, AsyncIterator<Batch, undefined> {
  readonly #options: CheckedBatches;
  readonly #runAsCall: RunAsCall;
  readonly #record: FeedRecord | undefined;
  #version: number;
  /** The changes that were made before the feed knew its rows. */
  readonly #earlyChanges: CheckedChanges[] = [];
  #opening: Promise<Batcher> | undefined;
  #batcher: Batcher | undefined;
  /** The latest call of `next`, which the one after it waits for. */
  #latest: Promise<unknown> = Promise.resolve();
  #call: { scope: CallScope; ended: Promise<unknown> } | undefined;
  #wasLeft = false;

  constructor(given: CheckedBatches, runAsCall: RunAsCall) {
    checkResume(given);
    this.#record = given.runDir === undefined ? undefined : new FeedRecord(given.runDir, given);
    const options = { ...given, position: this.#record?.start ?? given.position };
    this.#options = options;
    this.#runAsCall = runAsCall;
    this.#version = options.policyVersion ?? options.position?.policy_version ?? 0;
  }

  get position(): FeedPosition | undefined {
    return this.#record?.positionBeforeUnsaved ?? this.#batcher?.position ?? this.#options.position;
  }

  setPolicyVersion(version: number): void {
    this.#version = validate(
      wholeNumber(this.#version),
      version,
      "INVALID_OPTIONS",
      "A policy version never goes back, so it",
    );
    this.#batcher?.setPolicyVersion(version);
    this.#record?.savePosition();
  }

  steer(given: FeedChanges): void {
    if (this.#wasLeft) throw new RollpoolError("CLOSED", "The feed has ended, so it cannot be steered.");
    const changes = checkChanges(given);
    if (this.#record) refuseSecrets(changes);
    if (this.#batcher) this.#batcher.steer(changes);
    else this.#earlyChanges.push(changes);
    this.#record?.savePosition();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<Batch, undefined>> {
    const next = this.#latest.then(() => this.#next());
    this.#latest = next.catch(() => {});
    return next;
  }

  async #next(): Promise<IteratorResult<Batch, undefined>> {
    try {
      if (!this.#wasLeft) {
        this.#opening ??= this.#open();
        const batcher = await this.#opening;
        const batch = completeBatch(await batcher.next(), this.#version, this.#options.passThreshold);
        await this.#record?.save(batch, this.#version);
        return { done: false, value: batch };
      }
    } catch (error) {
      // A loop that ends with an error does not call `return`.
      if (!this.#wasLeft) {
        await this.return();
        throw error;
      }
    }
    return { done: true, value: undefined };
  }

  /** The feed is one call of its environment, which lasts until something stops it. */
  #open(): Promise<Batcher> {
    return new Promise((resolve, reject) => {
      let scope: CallScope | undefined;
      const ended = this.#runAsCall(async (given) => {
        scope = given;
        resolve(this.#openBatcher(given));
        await new Promise<void>((stopped) => given.abort.on(stopped));
        await this.#record?.close();
      }).catch(reject);
      this.#call = scope && { scope, ended };
    });
  }

  async #openBatcher(scope: CallScope): Promise<Batcher> {
    const batcher = await Batcher.open(scope, this.#options, () => this.#version);
    for (const changes of this.#earlyChanges.splice(0)) batcher.steer(changes);
    this.#batcher = batcher;
    await this.#record?.open(scope, batcher);
    return batcher;
  }

  async return(): Promise<IteratorResult<Batch, undefined>> {
    this.#wasLeft = true;
    this.#call?.scope.stop(new RollpoolError("CANCELLED", "The loop over the batches was left."));
    await this.#call?.ended;
    return { done: true, value: undefined };
  }
}
