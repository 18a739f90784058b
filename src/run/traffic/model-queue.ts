import type { Admission, AdmissionEnd } from "../../records/call.js";
import { Throttle, type Ticket } from "./throttle.js";

/** Why a model's calls are being held back. */
export type Slowdown =
  { reason: "outage" } | { reason: "rate_limit"; limit: number; perMinute: number; isPaused: boolean };

/** What a model call is told when it may start. */
export interface QueueStatus {
  isSlowed: boolean;
  /** Whether the server is working on other calls. */
  isServing: boolean;
  msSinceAnswer: number | null;
}

/** With no refusal and no waiting for this long, workers go back to calling the server without asking. */
const CALM_MS = 90_000;

/** Admits one model's calls from all workers, in the order asked, as fast as its `Throttle` allows. */
export class ModelQueue {
  readonly #throttle = new Throttle();
  /** Each of these starts a call that waits. */
  readonly #waiting = new Set<(now: number) => void>();
  readonly #listeners = new Set<() => void>();
  #trouble: { reason: Slowdown["reason"]; lastSeenAt: number } | undefined;
  #lastAnswerAt: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  get slowdown(): Slowdown | undefined {
    if (!this.#trouble || performance.now() - this.#trouble.lastSeenAt > CALM_MS) return undefined;
    if (this.#trouble.reason === "outage") return { reason: "outage" };
    const { limit, perMinute, isClosed } = this.#throttle;
    return { reason: "rate_limit", limit, perMinute, isPaused: isClosed };
  }

  /** Whether any call of the environment is using this queue. */
  get isWatched(): boolean {
    return this.#listeners.size > 0;
  }

  /** The listener is called after each refusal, and when an outage ends. Returns a function that removes it. */
  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A call that is already under way is counted at once, whatever the limit. */
  request<G>(
    isUnderWay: boolean,
    toGrant: (status: QueueStatus) => G,
  ): Pick<Admission, "end"> & { granted: Promise<G> } {
    let ticket: Ticket | undefined;
    let start = (_now: number): void => {};
    const granted = new Promise<G>((resolve) => {
      start = (now) => {
        resolve(toGrant(this.#status(now)));
        ticket = this.#throttle.start(now);
      };
    });
    if (isUnderWay) {
      start(performance.now());
    } else {
      this.#waiting.add(start);
      this.#startWaiting();
    }
    const end = (how: AdmissionEnd): void => {
      this.#waiting.delete(start);
      if (ticket) this.#noteEnd(ticket, how);
      ticket = undefined;
      this.#startWaiting();
    };
    return { granted, end };
  }

  #status(now: number): QueueStatus {
    return {
      // Calls that waited out an outage are still let through in order, so that they do not all come at once.
      isSlowed: this.slowdown !== undefined || this.#waiting.size > 0,
      isServing: this.#throttle.inFlight > 0 && !this.#throttle.isClosed,
      msSinceAnswer: this.#lastAnswerAt === undefined ? null : now - this.#lastAnswerAt,
    };
  }

  #noteEnd(ticket: Ticket, how: AdmissionEnd): void {
    const now = performance.now();
    if (how.kind === "busy") {
      this.#throttle.refused(ticket, now, how.retry_after_ms ?? 0);
      this.#setTrouble({ reason: "rate_limit", lastSeenAt: now });
    } else if (how.kind === "away") {
      this.#throttle.foundAway(ticket, now);
      this.#setTrouble({ reason: "outage", lastSeenAt: now });
    } else {
      this.#throttle.ended();
      if (how.kind !== "answered") return;
      this.#lastAnswerAt = now;
      if (this.#trouble?.reason === "outage") this.#setTrouble(undefined);
    }
  }

  #setTrouble(trouble: { reason: Slowdown["reason"]; lastSeenAt: number } | undefined): void {
    this.#trouble = trouble;
    for (const listener of this.#listeners) listener();
  }

  #startWaiting(): void {
    clearTimeout(this.#timer);
    for (const start of this.#waiting) {
      const now = performance.now();
      const waitMs = this.#throttle.nextStartAt() - now;
      if (waitMs > 0) {
        if (this.#trouble) this.#trouble.lastSeenAt = now;
        // Whoever waits has a request in flight, which keeps the process alive.
        this.#timer = setTimeout(() => this.#startWaiting(), Math.ceil(waitMs)).unref();
        return;
      }
      this.#waiting.delete(start);
      start(now);
    }
  }
}
