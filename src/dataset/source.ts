import { failedBecause, RollpoolError } from "../core/errors.js";
import { preview } from "../core/validation.js";
import type { MaybePromise } from "../records/context.js";

type Rows<R> = Iterable<R> | AsyncIterable<R>;
/** Called on each worker that needs rows, and must give the same rows each time. An array serves too. */
export type DatasetBuilder<R> = (() => MaybePromise<Rows<R>>) | readonly R[];

/**
 * Runs `work`, and tells the supervisor that the worker is building a dataset, so that it is not taken for stalled.
 * `whole` is false when the work reads only one more row of an iterable.
 */
export type BuildWatch = <T>(work: () => Promise<T>, whole: boolean) => Promise<T>;

export interface Cursor {
  next(): Promise<IteratorResult<unknown>>;
  close(): Promise<void>;
}

/** One split: an array that is built once, or an iterable that can be read again from its start. */
export class RowSource {
  readonly #builder: DatasetBuilder<unknown>;
  #firstBuild: Promise<Rows<unknown>> | undefined;
  #firstWasOpened = false;

  constructor(builder: DatasetBuilder<unknown>) {
    this.#builder = builder;
  }

  /** The rows, if the builder gives an array. */
  async array(): Promise<readonly unknown[] | undefined> {
    this.#firstBuild ??= this.#build();
    try {
      const rows = await this.#firstBuild;
      return Array.isArray(rows) ? rows : undefined;
    } catch (error) {
      this.#firstBuild = undefined;
      throw error;
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<unknown> {
    const array = await this.array();
    if (array) return yield* array;
    const cursor = await this.open();
    try {
      for (let next = await cursor.next(); !next.done; next = await cursor.next()) yield next.value;
    } finally {
      await cursor.close();
    }
  }

  /** Starts at the first row. An iterable may be readable only once, so each cursor after the first builds anew. */
  async open(): Promise<Cursor> {
    const unread = this.#firstBuild && !this.#firstWasOpened ? this.#firstBuild : this.#build();
    this.#firstWasOpened = true;
    const rows = await unread;
    const iterator = Symbol.asyncIterator in rows ? rows[Symbol.asyncIterator]() : rows[Symbol.iterator]();
    return {
      async next() {
        try {
          return await iterator.next();
        } catch (thrown) {
          throw buildError(thrown);
        }
      },
      async close() {
        try {
          await iterator.return?.();
        } catch {
          // The rows that were wanted have been read, so a failure to close loses nothing.
        }
      },
    };
  }

  async #build(): Promise<Rows<unknown>> {
    try {
      const rows = await (typeof this.#builder === "function" ? this.#builder() : this.#builder);
      if (typeof rows === "object" && rows !== null && (Symbol.asyncIterator in rows || Symbol.iterator in rows)) {
        return rows;
      }
      throw new RollpoolError(
        "DATASET_FAILED",
        `The dataset builder must return an array or an iterable (got ${preview(rows)}).`,
      );
    } catch (thrown) {
      throw buildError(thrown);
    }
  }
}

function buildError(thrown: unknown): RollpoolError {
  return RollpoolError.is(thrown) ? thrown : failedBecause("DATASET_FAILED", "The dataset could not be built", thrown);
}

/**
 * Visits rows from the start, until `visit` returns false. Resolves to how many it read. `afterRows` is told how many
 * that is so far, and may hold the scan up.
 */
export async function scan(
  source: RowSource,
  visit: (row: unknown, index: number) => boolean,
  afterRows?: (count: number) => Promise<void> | undefined,
): Promise<number> {
  const cursor = await source.open();
  try {
    for (let index = 0; ; index++) {
      const next = await cursor.next();
      if (next.done) return index;
      if (!visit(next.value, index)) return index + 1;
      const pause = afterRows?.(index + 1);
      if (pause) await pause;
    }
  } finally {
    await cursor.close();
  }
}
