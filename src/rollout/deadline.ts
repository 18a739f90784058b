const TICK_MS = 100;
/** A longer gap between two ticks means that the loop was blocked. */
const BLOCK_MS = 300;
/**
 * The most time that a deadline is extended by. A rollout that blocks the loop after an await cannot be told from
 * its neighbours, and without this bound it could extend its own deadline for ever.
 */
const MAX_CREDIT_MS = 60_000;

/** Measures how long the event loop was blocked while several groups shared it. */
export class EventLoopMonitor {
  #groups = 0;
  /** Whether more than one group has been running at any time since the last tick. */
  #wasShared = false;
  #blockedMs = 0;
  #lastTick = 0;
  #timer: NodeJS.Timeout | undefined;
  /** Is called after a slow hook. Many such hooks in a row keep timers from firing, yet the worker has not stalled. */
  readonly onProgress: () => void;

  constructor(onProgress: () => void = () => {}) {
    this.onProgress = onProgress;
  }

  get groups(): number {
    return this.#groups;
  }

  enter(): void {
    this.#groups++;
    if (this.#groups > 1) this.#wasShared = true;
    if (this.#timer) return;
    this.#lastTick = performance.now();
    this.#timer = setInterval(() => this.#tick(), TICK_MS).unref();
  }

  leave(): void {
    this.#groups--;
  }

  blockedMs(now: number): number {
    const gap = now - this.#lastTick;
    return this.#blockedMs + (this.#wasShared && gap > BLOCK_MS ? gap : 0);
  }

  #tick(): void {
    const now = performance.now();
    this.#blockedMs = this.blockedMs(now);
    this.#lastTick = now;
    this.#wasShared = this.#groups > 1;
    if (this.#groups > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

/** A rollout's time limit. Time for which a neighbour blocked the loop does not count against it. */
export class Deadline {
  readonly #loop: EventLoopMonitor;
  readonly #limitMs: number;
  readonly #expire: () => void;
  readonly #startedAt = performance.now();
  readonly #blockedAtStart: number;
  #ownBlockMs = 0;
  /** Pauses may overlap, since a rollout can make several model calls at once. */
  #openPauses = 0;
  #pausedAt = 0;
  #pausedMs = 0;
  #timer: NodeJS.Timeout;

  constructor(loop: EventLoopMonitor, limitMs: number, expire: () => void) {
    this.#loop = loop;
    this.#limitMs = limitMs;
    this.#expire = expire;
    this.#blockedAtStart = loop.blockedMs(this.#startedAt);
    this.#timer = setTimeout(() => this.#fire(), limitMs);
  }

  /** Reports time that this rollout's own code ran without yielding. */
  ranFor(ms: number): void {
    if (ms > 1) this.#loop.onProgress();
    if (ms > BLOCK_MS / 2) this.#ownBlockMs += ms;
  }

  pause(): void {
    if (this.#openPauses === 0) this.#pausedAt = performance.now();
    this.#openPauses++;
  }

  resume(): void {
    this.#openPauses--;
    if (this.#openPauses === 0) this.#pausedMs += performance.now() - this.#pausedAt;
  }

  leftMs(now: number): number {
    const countedUpTo = this.#openPauses > 0 ? this.#pausedAt : now;
    const usedMs = countedUpTo - this.#startedAt - this.#pausedMs;
    const credit = this.#loop.blockedMs(now) - this.#blockedAtStart - this.#ownBlockMs;
    return this.#limitMs - usedMs + Math.min(Math.max(credit, 0), MAX_CREDIT_MS);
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
