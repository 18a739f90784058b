import { type HookOwner, HookTimer, type StallWatch } from "./hook-timer.js";

const TICK_MS = 100;
/** A longer gap between two ticks means that the loop was blocked. */
const BLOCK_MS = 300;
/** Hooks are followed across their awaits for this long after a block, since more are likely to come. */
const FOLLOW_MS = 60_000;
/**
 * The most time that a deadline is extended by for blocks whose cause is unknown, such as a timer's callback. Without
 * this bound, a rollout could extend its own deadline for ever.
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
  #lastBlockAt = Number.NEGATIVE_INFINITY;
  readonly hooks: HookTimer;
  #deadlines = 0;
  /** The most deadlines that have run at once since there was none. */
  peakDeadlines = 0;

  constructor(stallWatch?: StallWatch) {
    this.hooks = new HookTimer(stallWatch);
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

  addDeadline(): void {
    this.#deadlines++;
    this.peakDeadlines = this.#deadlines === 1 ? 1 : Math.max(this.peakDeadlines, this.#deadlines);
  }

  removeDeadline(): void {
    this.#deadlines--;
  }

  /** Runs a hook of the environment, and tells its owner for how long it blocks the loop. */
  runHook<T>(owner: HookOwner, code: () => T): T {
    // A hook that runs after the last tick could turn the following on, and nothing would turn it off.
    if (!this.#timer) return code();
    if (performance.now() - this.#lastTick > BLOCK_MS) this.hooks.follow();
    return this.hooks.run(owner, code);
  }

  blockedMs(now: number): number {
    const gap = now - this.#lastTick;
    return this.#blockedMs + (this.#wasShared && gap > BLOCK_MS ? gap : 0);
  }

  #tick(): void {
    const now = performance.now();
    this.#blockedMs = this.blockedMs(now);
    if (now - this.#lastTick > BLOCK_MS) this.#lastBlockAt = now;
    this.#lastTick = now;
    this.hooks.nextTurn(now);
    if (now - this.#lastBlockAt > FOLLOW_MS) this.hooks.rest();
    this.#wasShared = this.#groups > 1;
    if (this.#groups > 0) return;
    this.hooks.reset();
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
  readonly #slowAtStart: number;
  #ownSlowMs = 0;
  #isCleared = false;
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
    this.#slowAtStart = loop.hooks.slowMs;
    loop.addDeadline();
    this.#timer = setTimeout(() => this.#fire(), limitMs);
  }

  /** Reports time that this rollout's own code ran without yielding. */
  ranFor(ms: number): void {
    this.#ownSlowMs += ms;
  }

  pause(): void {
    if (this.#openPauses === 0) this.#pausedAt = performance.now();
    this.#openPauses++;
  }

  resume(): void {
    this.#openPauses--;
    if (this.#openPauses === 0) this.#pausedMs += performance.now() - this.#pausedAt;
  }

  /** The length of the pauses so far, with one that is still going on. */
  get pausedMs(): number {
    return this.#pausedMs + (this.#openPauses > 0 ? performance.now() - this.#pausedAt : 0);
  }

  leftMs(now: number): number {
    const countedUpTo = this.#openPauses > 0 ? this.#pausedAt : now;
    const usedMs = countedUpTo - this.#startedAt - this.#pausedMs;
    return this.#limitMs - usedMs + this.#creditMs(now);
  }

  #creditMs(now: number): number {
    const slowMs = this.#loop.hooks.slowMs - this.#slowAtStart;
    const unexplainedMs = this.#loop.blockedMs(now) - this.#blockedAtStart - slowMs;
    // Each neighbour may use up a whole limit. Beyond that, a busy worker must not keep a hung rollout for ever.
    const neighboursMs = Math.min(
      slowMs - this.#ownSlowMs,
      Math.max(MAX_CREDIT_MS, this.#loop.peakDeadlines * this.#limitMs),
    );
    return neighboursMs + Math.min(Math.max(unexplainedMs, 0), MAX_CREDIT_MS);
  }

  clear(): void {
    clearTimeout(this.#timer);
    if (!this.#isCleared) this.#loop.removeDeadline();
    this.#isCleared = true;
  }

  #fire(): void {
    const left = this.leftMs(performance.now());
    if (left > 0) this.#timer = setTimeout(() => this.#fire(), Math.ceil(left));
    else this.#expire();
  }
}
