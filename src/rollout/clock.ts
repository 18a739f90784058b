import type { Abort } from "../core/abort.js";
import { RollpoolError } from "../core/errors.js";
import type { Caller } from "../records/call.js";
import type { Span } from "../records/result.js";
import type { StrayError } from "../records/stray-error.js";
import { Deadline } from "./deadline.js";
import type { GroupScope } from "./group-scope.js";
import type { HookOwner } from "./hook-timer.js";
import { runHook } from "./run-hook.js";

/** One rollout's time: its limit, and a span for each thing that it did. */
export class Clock implements HookOwner {
  readonly startedAt = performance.now();
  readonly spans: Span[] = [];
  /** How long the rollout held its slot only to wait for its siblings, if it had to. */
  heldMs: number | undefined;
  stray: StrayError | undefined;
  /** The deadline of the `scoreGroup` entry that is running, while the rollout's own has stopped. */
  groupDeadline: Deadline | undefined;
  readonly #limitMs: number;
  readonly #group: GroupScope;
  readonly #abort: Abort;
  #deadline: Deadline | undefined;
  #finishedAt: number | undefined;
  #leftMs = 0;
  #metricsMs = 0;
  #metricBeganAt: number | undefined;
  /** Spans that have not ended, with their exact starts. */
  readonly #open = new Map<Span, number>();

  constructor(group: GroupScope, abort: Abort) {
    this.#limitMs = group.settings.timeout_ms;
    this.#group = group;
    this.#abort = abort;
  }

  /**
   * How long a `scoreGroup` entry may take, once the clock has stopped. An entry of weight 0 is only a metric, and
   * should not cost a rollout its reward, so a weighted entry gets back the time that such entries used.
   */
  leftMsFor(entry: { weight: number }): number {
    return entry.weight === 0 ? this.#leftMs : this.#leftMs + this.#metricsMs;
  }

  /** Takes the time that a `scoreGroup` entry has used off what is left. */
  spend(entry: { weight: number }, ms: number): void {
    this.#leftMs -= ms;
    if (entry.weight === 0) this.#metricsMs += ms;
  }

  /** A metric that scores this rollout alone runs from now until `endMetric`, or until the clock stops. */
  beginMetric(): void {
    this.#metricBeganAt = performance.now();
  }

  endMetric(): void {
    if (this.#metricBeganAt === undefined) return;
    this.#metricsMs += performance.now() - this.#metricBeganAt;
    this.#metricBeganAt = undefined;
  }

  /** Starts the whole time limit afresh. The rollout is aborted when that is over. */
  start(): void {
    this.#deadline?.clear();
    this.#deadline = new Deadline(this.#group.loop, this.#limitMs, () => this.#timeOut());
  }

  stop(): void {
    this.endMetric();
    const now = performance.now();
    this.#leftMs = this.#deadline?.leftMs(now) ?? 0;
    this.#deadline?.clear();
    this.#deadline = undefined;
    for (const span of this.#open.keys()) this.closeSpan(span, now);
  }

  /** Marks the end of a rollout that needs nothing more of its group. */
  finish(): void {
    this.#finishedAt = performance.now();
  }

  get totalMs(): number {
    return roundMs((this.#finishedAt ?? performance.now()) - this.startedAt);
  }

  #timeOut(): void {
    this.#abort.abort(new RollpoolError("TIMEOUT", `The rollout took longer than ${this.#limitMs} ms (timeoutMs).`));
  }

  /** Runs the rollout's own code. If that blocks the event loop, the time counts against this rollout's limit. */
  charge<T>(code: () => T): T {
    return runHook(this.#group, this, code);
  }

  get caller(): Caller {
    return this.#group.caller;
  }

  ranFor(ms: number): void {
    (this.#deadline ?? this.groupDeadline)?.ranFor(ms);
  }

  /** The length of the excused waits since the clock was started. */
  get excusedMs(): number {
    return this.#deadline?.pausedMs ?? 0;
  }

  /** Awaits a model server that is limiting calls or is down. That time does not count against the limit. */
  async excuse<T>(wait: Promise<T>): Promise<T> {
    const deadline = this.#deadline;
    deadline?.pause();
    try {
      return await wait;
    } finally {
      deadline?.resume();
    }
  }

  /** Throws if the rollout is aborted or out of time. The timer alone cannot tell while code blocks the event loop. */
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
