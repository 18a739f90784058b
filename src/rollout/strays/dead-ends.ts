/** How long after a stray error the search begins. */
const MIN_DELAY_MS = 1000;
/** A search collects all garbage, so the next waits this many times as long as the last one took. */
const REST_FACTOR = 20;

interface Wait {
  promise: WeakRef<Promise<unknown>>;
  giveUp(): void;
}

/**
 * Finds work that can never end, as when a callback threw before it could resolve a promise. A promise that nothing
 * refers to cannot be settled, so the garbage collector tells such work from slow work, and is never wrong.
 */
export class DeadEnds {
  readonly #waits = new Set<Wait>();
  #timer: NodeJS.Timeout | undefined;
  #delayMs = MIN_DELAY_MS;

  /** Settles as `work` does. The caller must keep no reference to `work` itself. */
  watch<T>(work: Promise<T>, giveUp: () => void): { settled: Promise<T>; forget(): void } {
    const wait: Wait = { promise: new WeakRef(work), giveUp };
    this.#waits.add(wait);
    return { settled: work.then(), forget: () => this.#waits.delete(wait) };
  }

  searchSoon(): void {
    this.#timer ??= setTimeout(() => void this.#search(), this.#delayMs).unref();
  }

  async #search(): Promise<void> {
    this.#timer = undefined;
    if (this.#waits.size === 0) return;
    const startedAt = performance.now();
    await collectGarbage();
    this.#delayMs = Math.max(MIN_DELAY_MS, REST_FACTOR * (performance.now() - startedAt));
    for (const { promise, giveUp } of [...this.#waits]) {
      if (promise.deref() === undefined) giveUp();
    }
  }
}

async function collectGarbage(): Promise<void> {
  try {
    const { Session } = await import("node:inspector/promises");
    const session = new Session();
    session.connect();
    await session.post("HeapProfiler.collectGarbage");
    // The inspector is still inside its callback, where disconnecting would deadlock.
    await new Promise(setImmediate);
    session.disconnect();
  } catch {
    // Node can be built without an inspector. Work that can never end then runs into its time limit.
  }
}
