/** Timers fire late, so the pacer may catch up by this much. It saves up no more than that for a burst. */
const SLACK_MS = 5;

/** Gives permits evenly spaced, in the order asked. */
class Pacer {
  readonly #gapMs: number;
  readonly #waiting = new Set<() => void>();
  #nextAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(perMinute: number) {
    this.#gapMs = 60_000 / perMinute;
  }

  /** Resolves on abort too, and then uses up no permit. */
  wait(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        this.#waiting.delete(end);
        signal.removeEventListener("abort", end);
        resolve();
      };
      signal.addEventListener("abort", end);
      this.#waiting.add(end);
      if (!this.#timer) this.#grant();
    });
  }

  #grant(): void {
    this.#timer = undefined;
    for (const permit of this.#waiting) {
      const now = performance.now();
      if (now < this.#nextAt) {
        // Whoever waits has a request in flight, which keeps the process alive.
        this.#timer = setTimeout(() => this.#grant(), Math.ceil(this.#nextAt - now)).unref();
        return;
      }
      this.#nextAt = Math.max(this.#nextAt, now - SLACK_MS) + this.#gapMs;
      permit();
    }
  }
}

const pacers = new WeakMap<object, Map<number, Pacer>>();

/** Calls to one environment that give the same rate share it. */
export function pacerOf(owner: object, perMinute: number): Pacer {
  const known = pacers.get(owner) ?? new Map<number, Pacer>();
  pacers.set(owner, known);
  const pacer = known.get(perMinute) ?? new Pacer(perMinute);
  known.set(perMinute, pacer);
  return pacer;
}
