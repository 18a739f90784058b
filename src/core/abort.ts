import type { RollpoolError } from "./errors.js";

/** An abort controller for the hot path: it makes a real `AbortSignal` only when someone reads one. */
export class Abort {
  #reason: RollpoolError | undefined;
  #controller: AbortController | undefined;
  #listeners: (() => void)[] = [];

  get reason(): RollpoolError | undefined {
    return this.#reason;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  abort(reason: RollpoolError): void {
    if (this.#reason) return;
    this.#reason = reason;
    for (const listener of this.#listeners.splice(0)) listener();
    this.#controller?.abort(reason);
  }

  throwIfAborted(): void {
    if (this.#reason) throw this.#reason;
  }

  /** Calls `listener` on abort, or at once if the abort has already happened. */
  on(listener: () => void): void {
    if (this.#reason) listener();
    else this.#listeners.push(listener);
  }

  off(listener: () => void): void {
    const index = this.#listeners.lastIndexOf(listener);
    if (index >= 0) this.#listeners.splice(index, 1);
  }

  /** Settles with `work`, or rejects on abort even if `work` never ends. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const stop = (): void => reject(this.#reason);
      this.on(stop);
      work.then(
        (value) => {
          this.off(stop);
          resolve(value);
        },
        (error) => {
          this.off(stop);
          reject(error);
        },
      );
    });
  }

  /** Resolves after `ms` milliseconds, or rejects on abort. */
  async sleep(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const elapsed = new Promise<void>((resolve) => {
      timer = setTimeout(resolve, ms);
    });
    try {
      await this.race(elapsed);
    } finally {
      clearTimeout(timer);
    }
  }
}
