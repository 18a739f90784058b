const TICK_MS = 100;
/** A longer gap between two ticks means that the loop was blocked. */
const BLOCK_MS = 300;
/** Bounds the grace of a rollout that itself blocks the loop again and again, after an await. */
const MAX_CREDIT_MS = 60_000;

/** Measures how long the event loop was blocked while several groups shared it. */
export class SharedLoop {
  #groups = 0;
  #shared = false;
  #blockedMs = 0;
  #lastTick = 0;
  #timer: NodeJS.Timeout | undefined;
  /** Called after a slow hook. Many of them in one turn of the loop keep timers from firing, yet are no stall. */
  readonly progressed: () => void;

  constructor(progressed: () => void = () => {}) {
    this.progressed = progressed;
  }

  get groups(): number {
    return this.#groups;
  }

  enter(): void {
    if (++this.#groups > 1) this.#shared = true;
    if (this.#timer) return;
    this.#lastTick = performance.now();
    this.#timer = setInterval(() => this.#tick(), TICK_MS).unref();
  }

  leave(): void {
    this.#groups--;
  }

  blockedMs(now: number): number {
    const gap = now - this.#lastTick;
    return this.#blockedMs + (this.#shared && gap > BLOCK_MS ? gap : 0);
  }

  #tick(): void {
    const now = performance.now();
    this.#blockedMs = this.blockedMs(now);
    this.#lastTick = now;
    this.#shared = this.#groups > 1;
    if (this.#groups > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

/** A rollout's time limit. Time for which a neighbour blocked the loop does not count against it. */
export class Deadline {
  readonly #loop: SharedLoop;
  readonly #limitMs: number;
  readonly #expire: () => void;
  readonly #startedAt = performance.now();
  readonly #blockedAtStart: number;
  #ownBlockMs = 0;
  #timer: NodeJS.Timeout;

  constructor(loop: SharedLoop, limitMs: number, expire: () => void) {
    this.#loop = loop;
    this.#limitMs = limitMs;
    this.#expire = expire;
    this.#blockedAtStart = loop.blockedMs(this.#startedAt);
    this.#timer = setTimeout(() => this.#fire(), limitMs);
  }

  /** Reports time that this rollout's own code ran without yielding. */
  ranFor(ms: number): void {
    if (ms > 1) this.#loop.progressed();
    if (ms > BLOCK_MS / 2) this.#ownBlockMs += ms;
  }

  leftMs(now: number): number {
    const credit = this.#loop.blockedMs(now) - this.#blockedAtStart - this.#ownBlockMs;
    return this.#limitMs - (now - this.#startedAt) + Math.min(Math.max(credit, 0), MAX_CREDIT_MS);
  }

  clear(): void {
    clearTimeout(this.#timer);
  }

  #fire(): void {
    const left = this.leftMs(performance.now());
    if (left > 0) this.#timer = setTimeout(() => this.#fire(), Math.ceil(left));
    else this.#expire();
  }
}
