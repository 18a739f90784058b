import type { RunReader } from "./run-reader.js";

/** Keeps the last thing that was worked out from whole runs, for as long as none of them has changed. */
export class LastReading<Value> {
  #last: { key: string; value: Promise<Value> } | undefined;

  /** `question` is whatever else the value depends on. */
  async of(runs: readonly RunReader[], question: string, read: () => Promise<Value>): Promise<Value> {
    const key = JSON.stringify([runs.map((run) => run.version()), question]);
    const last = this.#last?.key === key ? this.#last : { key, value: read() };
    this.#last = last;
    try {
      return await last.value;
    } catch (thrown) {
      if (this.#last === last) this.#last = undefined;
      throw thrown;
    }
  }
}
