import { RollpoolError } from "../../core/errors.js";
import { validate, wholeNumber } from "../../core/validation.js";
import type { CallScope } from "../call-scope.js";
import { type Batch, Batcher } from "./batcher.js";
import type { CheckedBatches, FeedPosition } from "./options.js";

/** Batches for as long as it is iterated. Leaving the loop cancels what is running. */
export interface BatchFeed extends AsyncIterable<Batch> {
  /** Says that the model server now has these weights. Groups that are then too far behind are cancelled. */
  setPolicyVersion(version: number): void;
  /** As of the last batch that was yielded. Before the first, the position that it was given, if any. */
  readonly position: FeedPosition | undefined;
}

/** Runs `work` as one call of an environment. */
type Within = (work: (scope: CallScope) => Promise<void>) => Promise<void>;

export class Feed implements BatchFeed, AsyncIterator<Batch, undefined> {
  readonly #options: CheckedBatches;
  readonly #within: Within;
  #version: number;
  #opening: Promise<Batcher> | undefined;
  #batcher: Batcher | undefined;
  /** Calls of `next` take turns. */
  #latest: Promise<unknown> = Promise.resolve();
  #call: { scope: CallScope; ended: Promise<unknown> } | undefined;
  #left = false;

  constructor(options: CheckedBatches, within: Within) {
    this.#options = options;
    this.#within = within;
    this.#version = options.policyVersion ?? options.position?.policy_version ?? 0;
  }

  get position(): FeedPosition | undefined {
    return this.#batcher?.position ?? this.#options.position;
  }

  setPolicyVersion(version: number): void {
    this.#version = validate(
      wholeNumber(this.#version),
      version,
      "INVALID_OPTIONS",
      "A policy version never goes back, so it",
    );
    this.#batcher?.announce(version);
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
      if (!this.#left) {
        this.#opening ??= this.#open();
        this.#batcher = await this.#opening;
        return { done: false, value: await this.#batcher.next() };
      }
    } catch (error) {
      // A loop that ends with an error does not call `return`.
      if (!this.#left) throw await this.return().then(() => error);
    }
    return { done: true, value: undefined };
  }

  #open(): Promise<Batcher> {
    return new Promise((resolve, reject) => {
      let scope: CallScope | undefined;
      const ended = this.#within(async (given) => {
        scope = given;
        resolve(Batcher.open(given, this.#options, () => this.#version));
        await new Promise<void>((stopped) => given.abort.on(stopped));
      }).catch(reject);
      this.#call = scope && { scope, ended };
    });
  }

  async return(): Promise<IteratorResult<Batch, undefined>> {
    this.#left = true;
    this.#call?.scope.stop(new RollpoolError("CANCELLED", "The loop over the batches was left."));
    await this.#call?.ended;
    return { done: true, value: undefined };
  }
}
