import type { Abort } from "../core/abort.js";
import { RollpoolError } from "../core/errors.js";
import type { Span } from "../records/result.js";
import { Deadline, type SharedLoop } from "./deadline.js";

/** One rollout's time: its limit, and a span for each thing that it did. */
export class Clock {
  readonly startedAt = performance.now();
  readonly spans: Span[] = [];
  /** Once stopped, what remains of `timeoutMs` for scoring the group. */
  leftMs = 0;
  readonly #limitMs: number;
  readonly #abort: Abort;
  #deadline: Deadline | undefined;
  /** Spans that have not ended, with their exact starts. */
  readonly #open = new Map<Span, number>();

  constructor(limitMs: number, abort: Abort) {
    this.#limitMs = limitMs;
    this.#abort = abort;
  }

  start(loop: SharedLoop): void {
    this.#deadline = new Deadline(loop, this.#limitMs, () => this.#timeOut());
  }

  stop(): void {
    const now = performance.now();
    this.leftMs = this.#deadline?.leftMs(now) ?? 0;
    this.#deadline?.clear();
    this.#deadline = undefined;
    for (const span of this.#open.keys()) this.closeSpan(span, now);
  }

  #timeOut(): void {
    this.#abort.abort(new RollpoolError("TIMEOUT", `The rollout took longer than ${this.#limitMs} ms (timeoutMs).`));
  }

  /** Runs the rollout's own code: time for which that blocks the loop is not forgiven as a neighbour's. */
  charge<T>(code: () => T): T {
    const before = performance.now();
    try {
      return code();
    } finally {
      this.#deadline?.ranFor(performance.now() - before);
    }
  }

  /** A timer cannot fire while code runs without yielding. */
  check(): void {
    if (this.#deadline && this.#deadline.leftMs(performance.now()) <= 0) this.#timeOut();
    this.#abort.throwIfAborted();
  }

  openSpan(kind: Span["kind"], name: string): Span {
    const now = performance.now();
    const span = { kind, name, start_ms: roundMs(now - this.startedAt), duration_ms: 0 };
    this.spans.push(span);
    this.#open.set(span, now);
    return span;
  }

  closeSpan(span: Span, now = performance.now()): void {
    const openedAt = this.#open.get(span);
    if (openedAt === undefined) return;
    span.duration_ms = roundMs(now - openedAt);
    this.#open.delete(span);
  }
}

export function roundMs(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}
