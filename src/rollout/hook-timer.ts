import { promiseHooks } from "node:v8";
import type { Caller } from "../records/call.js";
import type { StrayError } from "../records/stray-error.js";

/** Code that runs for this long without an await is slow. Shorter stretches are charged to nobody. */
const SLOW_MS = 20;

const HOOK = Symbol("rollpool.hook");
type TaggedPromise = Promise<unknown> & { [HOOK]?: RunningHook };

/** Whom a hook runs for. */
export interface HookOwner {
  /** Is told of each slow stretch of the hook's code. */
  ranFor(ms: number): void;
  readonly caller: Caller;
  /** The first stray error that is known to come from one of its hooks. */
  stray?: StrayError;
}

/** One call of a hook. */
interface RunningHook {
  readonly owner: HookOwner;
  hasEnded: boolean;
  /** The turn of the event loop in which its code last ran, and how long its slow stretches have taken in that turn. */
  turn: number;
  slowMsInTurn: number;
}

/** How a worker shows that it has not stalled, while hooks keep its timers from firing. */
export interface StallWatch {
  onProgress(): void;
  /** How long one hook may keep the event loop from turning. */
  limitMs: number;
}

/**
 * Measures how long each hook keeps the event loop to itself, also after an await.
 *
 * Many hooks can resume one after another with no code of ours between them, so only V8's promise hooks can tell them
 * apart. Those slow every promise a little, and are on only while hooks overlap or `follow` has asked for them.
 */
export class HookTimer {
  /** The total length of all slow stretches. */
  slowMs = 0;
  readonly #watch: StallWatch | undefined;
  /** The hooks whose promises have not settled. */
  readonly #pending = new Set<RunningHook>();
  #turn = 0;
  #current: RunningHook | undefined;
  #currentSince = 0;
  #stopFollowing: (() => void) | undefined;
  /** The latest progress: when it was, the slow hook that made it if one did, and `slowMs` at that time. */
  #progressAt = 0;
  #progressBy: RunningHook | undefined;
  #slowMsAtProgress = 0;

  constructor(watch: StallWatch | undefined) {
    this.#watch = watch;
  }

  /** Whose hook made this promise, if that is known. */
  static ownerOf(promise: TaggedPromise): HookOwner | undefined {
    return promise[HOOK]?.owner;
  }

  run<T>(owner: HookOwner, code: () => T): T {
    if (this.#pending.size > 0) this.follow();
    const hook: RunningHook = { owner, hasEnded: false, turn: -1, slowMsInTurn: 0 };
    const outer = this.#current;
    let value: T | undefined;
    this.#switchTo(hook);
    try {
      value = code();
      return value;
    } finally {
      this.#switchTo(outer);
      if (value instanceof Promise) this.#awaitEnd(hook, value);
      else this.#end(hook);
    }
  }

  /** Counts a block of a process that the hooks share, such as a Python environment's, as a slow stretch. */
  chargeBlockElsewhere(owner: HookOwner, ms: number): void {
    this.slowMs += ms;
    owner.ranFor(ms);
  }

  /** Follows hooks across their awaits, until `rest` is called. */
  follow(): void {
    if (this.#stopFollowing) return;
    const stop = promiseHooks.createHook({
      init: (promise: TaggedPromise) => {
        if (this.#current) promise[HOOK] = this.#current;
      },
      before: (promise: TaggedPromise) => this.#switchTo(promise[HOOK]),
      after: () => this.#switchTo(undefined),
    });
    this.#stopFollowing = () => stop();
  }

  /** Stops following hooks, unless some overlap. */
  rest(): void {
    if (this.#pending.size > 1) return;
    this.#stopFollowing?.();
    this.#stopFollowing = undefined;
  }

  /** Forgets the hooks that have outlasted their rollouts, once none is running. They may never end. */
  reset(): void {
    this.#pending.clear();
    this.rest();
  }

  /** Notes that the event loop has turned. */
  nextTurn(now: number): void {
    this.#turn++;
    this.#noteProgress(now, undefined);
  }

  #awaitEnd(hook: RunningHook, promise: Promise<unknown>): void {
    this.#pending.add(hook);
    const end = (): void => {
      this.#pending.delete(hook);
      this.#end(hook);
    };
    promise.then(end, end);
  }

  #end(hook: RunningHook): void {
    hook.hasEnded = true;
    this.#noteProgress(performance.now(), undefined);
  }

  #switchTo(next: RunningHook | undefined): void {
    const previous = this.#current;
    if (next === previous) return;
    const now = performance.now();
    const ranMs = now - this.#currentSince;
    this.#current = next;
    this.#currentSince = now;
    // What an ended hook left running may be a queue that now works for other rollouts.
    if (previous && !previous.hasEnded && ranMs >= SLOW_MS) this.#chargeSlowStretch(previous, ranMs, now);
    if (!next || next.turn === this.#turn) return;
    next.turn = this.#turn;
    next.slowMsInTurn = 0;
    this.#noteProgress(now, undefined);
  }

  /**
   * A slow stretch is progress only while hooks take turns, each within its limit. An endless loop of awaits is one
   * hook alone, or passes the limit, or spends most of its time in short stretches.
   */
  #chargeSlowStretch(hook: RunningHook, ms: number, now: number): void {
    this.slowMs += ms;
    hook.slowMsInTurn += ms;
    hook.owner.ranFor(ms);
    const isWithinLimit = this.#watch !== undefined && hook.slowMsInTurn <= this.#watch.limitMs;
    const isMostlySlow = this.slowMs - this.#slowMsAtProgress >= (now - this.#progressAt) / 2;
    if (hook !== this.#progressBy && isWithinLimit && isMostlySlow) this.#noteProgress(now, hook);
  }

  #noteProgress(now: number, slowHook: RunningHook | undefined): void {
    this.#progressAt = now;
    this.#progressBy = slowHook;
    this.#slowMsAtProgress = this.slowMs;
    this.#watch?.onProgress();
  }
}
