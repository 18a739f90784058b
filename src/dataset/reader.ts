import { cancelled } from "../core/errors.js";
import type { Cursor, RowSource } from "./source.js";

type Waiter = { resolve(row: unknown): void; reject(error: unknown): void };

/** Reads along with a run and holds no rows. Asked for a row that it has passed, it starts again. */
export class ForwardReader {
  readonly #source: RowSource;
  readonly #waiting = new Map<number, Waiter[]>();
  #cursor: Cursor | undefined;
  #next = 0;
  #farthest = -1;
  #reading = false;
  #closed = false;

  constructor(source: RowSource) {
    this.#source = source;
  }

  /** Resolves to undefined past the end. */
  get(index: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(index, [...(this.#waiting.get(index) ?? []), { resolve, reject }]);
      this.#farthest = Math.max(this.#farthest, index);
      if (!this.#reading) void this.#read();
    });
  }

  async #read(): Promise<void> {
    this.#reading = true;
    try {
      while (this.#waiting.size > 0) {
        if (this.#closed) throw cancelled();
        if (this.#farthest < this.#next) await this.#rewind();
        this.#cursor ??= await this.#source.open();
        const next = await this.#cursor.next();
        const index = this.#next++;
        const answered = next.done ? [...this.#waiting.keys()].filter((wanted) => wanted >= index) : [index];
        for (const wanted of answered) {
          for (const waiter of this.#waiting.get(wanted) ?? []) waiter.resolve(next.done ? undefined : next.value);
          this.#waiting.delete(wanted);
        }
        if (next.done) await this.#rewind();
      }
    } catch (error) {
      for (const waiters of this.#waiting.values()) for (const waiter of waiters) waiter.reject(error);
      this.#waiting.clear();
      void this.#rewind();
    }
    this.#reading = false;
    if (this.#closed) await this.#rewind();
  }

  async #rewind(): Promise<void> {
    const cursor = this.#cursor;
    this.#cursor = undefined;
    this.#next = 0;
    this.#farthest = [...this.#waiting.keys()].reduce((a, b) => Math.max(a, b), -1);
    await cursor?.close();
  }

  /** A read that is under way stops at its next row, and closes the cursor itself. */
  async close(): Promise<void> {
    this.#closed = true;
    if (!this.#reading) await this.#rewind();
  }
}
