import { cancelled } from "../core/errors.js";
import type { RecentRows } from "./recent-rows.js";
import type { Cursor, RowSource } from "./source.js";

type Waiter = { resolve(row: unknown): void; reject(error: unknown): void };

/** Reads rows as a run asks for them. When asked for a row that it has passed and has not kept, it starts again. */
export class ForwardReader {
  readonly #source: RowSource;
  readonly #recent: RecentRows | undefined;
  readonly #waiting = new Map<number, Waiter[]>();
  #cursor: Cursor | undefined;
  #nextIndex = 0;
  #lastWantedIndex = -1;
  #reading = false;
  #closed = false;

  constructor(source: RowSource, recent?: RecentRows) {
    this.#recent = recent;
    this.#source = source;
  }

  /** Resolves to undefined past the end. */
  get(index: number): Promise<unknown> {
    const kept = this.#recent?.get(index);
    if (kept !== undefined) return Promise.resolve(kept);
    return new Promise((resolve, reject) => {
      const waiters = this.#waiting.get(index) ?? [];
      waiters.push({ resolve, reject });
      this.#waiting.set(index, waiters);
      this.#lastWantedIndex = Math.max(this.#lastWantedIndex, index);
      if (!this.#reading) void this.#read();
    });
  }

  async #read(): Promise<void> {
    this.#reading = true;
    try {
      while (this.#waiting.size > 0) {
        if (this.#closed) throw cancelled();
        if (this.#lastWantedIndex < this.#nextIndex) await this.#rewind();
        this.#cursor ??= await this.#source.open();
        const next = await this.#cursor.next();
        const index = this.#nextIndex;
        this.#nextIndex++;
        if (next.done) {
          const pastTheEnd = [...this.#waiting.keys()].filter((wanted) => wanted >= index);
          for (const wanted of pastTheEnd) this.#answer(wanted, undefined);
          await this.#rewind();
        } else {
          this.#recent?.add(index, next.value);
          this.#answer(index, next.value);
        }
      }
    } catch (error) {
      for (const waiter of [...this.#waiting.values()].flat()) waiter.reject(error);
      this.#waiting.clear();
      void this.#rewind();
    }
    this.#reading = false;
    if (this.#closed) await this.#rewind();
  }

  #answer(index: number, row: unknown): void {
    for (const waiter of this.#waiting.get(index) ?? []) waiter.resolve(row);
    this.#waiting.delete(index);
  }

  async #rewind(): Promise<void> {
    const cursor = this.#cursor;
    this.#cursor = undefined;
    this.#nextIndex = 0;
    this.#lastWantedIndex = [...this.#waiting.keys()].reduce((a, b) => Math.max(a, b), -1);
    await cursor?.close();
  }

  /** A read that is under way stops at its next row, and closes the cursor itself. */
  async close(): Promise<void> {
    this.#closed = true;
    if (!this.#reading) await this.#rewind();
  }
}
