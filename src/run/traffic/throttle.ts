// Finds how much one model's server takes, from nothing but which calls it refuses. It has no clock of its own, so
// tests drive it with simulated servers.
//
// A server limits either the calls at once, or the calls or tokens in a stretch of time, and need not say which.
// - A refusal while other calls are being served lowers the limit to those calls.
// - Refusals one after another mean that the server is closed. Everything then pauses, and single calls test it.
// - If refusals stay frequent, the calls accepted between two of them give a rate, and starts are spaced to that.
// Accepted calls earn credit. While there is some, the limit and the rate rise until the server refuses again.
// The constants suit simulated servers like those of test/run/throttle.test.ts.

/** One model call that has been let through. */
export interface Ticket {
  serial: number;
  startedAt: number;
  /** Whether it took the last place under the limit. If not, its refusal speaks of the rate. */
  filledLimit: boolean;
}

/** One refusal is paid for by this many calls, which keeps refusals to a few percent. */
const CALLS_PER_REFUSAL = 55;
const MAX_CREDIT = 1.5;
const MIN_CREDIT = -1;
const REFUSALS_TO_CLOSE = 2;
/** A hint is meant for the refused call. It holds all the others back only once the server is clearly closed. */
const REFUSALS_TO_OBEY_HINT = 4;
const FIRST_PAUSE_MS = 40;
const MAX_PAUSE_MS = 3200;
const MAX_HINT_MS = 600_000;
const MAX_CAUTION_MS = 1000;
const CAUTION_DECAY = 0.7;
/** Calls may be so slow that earning credit would take too long. The limit then rises after this long with no start. */
const MAX_STANDSTILL_MS = 20_000;
const MIN_CALLS_TO_MEASURE = 3;
/** A server that accepts more calls than this between closings has a long window. Bursts and pauses suit it better. */
const MAX_CALLS_TO_SPACE = 300;
const MAX_TRUSTED_GAP_MS = 200;
/** A first measure tends to fall short, so that rate grows by this factor with each call until one is refused. */
const FIRST_GUESS_RISE = 1.012;
/** One measure may be far off, so it lowers a known rate by no more than this factor. */
const MAX_RATE_DROP = 1.06;
/** Two measures in a row are trusted more. The rate is then at most this many times the faster of the two. */
const MAX_RATE_OVER_MEASURES = 1.5;
/** The rate grows by the first factor with each call, and by the second once many have been accepted in a row. */
const SLOW_RISE = 1.001;
const FAST_RISE = 1.02;
const CALLS_BEFORE_FAST_RISE = 1000;

export class Throttle {
  #inFlight = 0;
  #started = 0;
  #refused = 0;
  /** How many more refusals it can afford. */
  #credit = 0;
  #limit = Number.POSITIVE_INFINITY;
  /** The time between starts. It is 0 until the server has shown a rate. */
  #gapMs = 0;
  #isFirstGuess = false;
  /** How long the latest refusal took to arrive. A call that has lasted longer was probably accepted. */
  #refusalMs = 0;
  /** An extra gap after a refusal, which shrinks with each start, so that few calls go to a server that has closed. */
  #cautionMs = 0;
  #lastStartAt = 0;
  #dueAt = 0;
  #pausedUntil = 0;
  /** The refusals that came one after another, the number of the last call started by then, and the limit before them. */
  #streak = { length: 0, lastSerial: -1, limitBefore: Number.POSITIVE_INFINITY };
  /** When the server's allowance was last seen to be used up, the calls accepted by then, and the gap measured then. */
  #lastExhausted: { at: number; accepted: number; measuredGapMs: number | undefined } | undefined;

  get inFlight(): number {
    return this.#inFlight;
  }

  /** How many calls may be in flight. */
  get limit(): number {
    return this.#limit;
  }

  /** How many calls may start in a minute. */
  get perMinute(): number {
    return 60_000 / this.#gapMs;
  }

  /** Whether the server has refused every call since some time. */
  get isClosed(): boolean {
    return this.#streak.length >= REFUSALS_TO_CLOSE && this.#started <= this.#streak.lastSerial + 1;
  }

  /** The earliest time for the next start, unless a call ends before then. */
  nextStartAt(): number {
    const earliest = Math.max(this.#dueAt, this.#pausedUntil);
    if (this.#inFlight < this.#limit) return earliest;
    return Math.max(earliest, this.#lastStartAt + (this.#credit >= 1 ? this.#refusalMs : MAX_STANDSTILL_MS));
  }

  start(now: number): Ticket {
    this.#inFlight++;
    this.#started++;
    this.#limit = Math.max(this.#limit, this.#inFlight);
    this.#credit = Math.min(MAX_CREDIT, this.#credit + 1 / CALLS_PER_REFUSAL);
    if (this.#isFirstGuess) this.#gapMs /= FIRST_GUESS_RISE;
    else if (this.#credit >= 1) this.#raiseRate();
    this.#lastStartAt = now;
    // Timers fire late, so a start may make up for lost time, but only for one gap.
    const spacedAt = Math.max(this.#dueAt, now - this.#gapMs) + this.#gapMs;
    this.#dueAt = Math.max(spacedAt, now + this.#cautionMs);
    this.#cautionMs = this.#cautionMs < 1 ? 0 : this.#cautionMs * CAUTION_DECAY;
    return { serial: this.#started, startedAt: now, filledLimit: this.#inFlight === this.#limit };
  }

  #raiseRate(): void {
    const acceptedInARow = this.#started - this.#streak.lastSerial;
    this.#gapMs /= acceptedInARow > CALLS_BEFORE_FAST_RISE ? FAST_RISE : SLOW_RISE;
    if (this.#gapMs < 0.01) this.#gapMs = 0;
  }

  /** A call has ended without being refused. */
  ended(): void {
    this.#inFlight--;
  }

  /** The server said that it is busy. */
  refused(ticket: Ticket, now: number, hintMs: number): void {
    const isNews = this.#noteRefusal(ticket, now);
    const { length } = this.#streak;
    if (isNews) this.#isFirstGuess = false;
    if (length >= REFUSALS_TO_CLOSE) {
      this.#pause(now, length >= REFUSALS_TO_OBEY_HINT ? Math.min(hintMs, MAX_HINT_MS) : 0);
      if (isNews && length === REFUSALS_TO_CLOSE) this.#measureRate(now);
    } else if (this.#inFlight > 0 && (ticket.filledLimit || this.#gapMs === 0)) {
      this.#limit = Math.min(this.#limit, this.#inFlight);
    } else {
      // With nothing else in flight, it cannot have been too many calls at once.
      if (this.#inFlight === 0 && !isNews) this.#limit = this.#streak.limitBefore;
      if (isNews) this.#measureRate(now);
    }
  }

  /** The server is down, which says nothing of how much it takes when it is up. */
  foundAway(ticket: Ticket, now: number): void {
    const credit = this.#credit;
    this.#noteRefusal(ticket, now);
    this.#credit = credit;
    this.#lastExhausted = undefined;
    if (this.#streak.length >= REFUSALS_TO_CLOSE) this.#pause(now, 0);
  }

  /** Returns false for a call that was already under way at the previous refusal, and so tells nothing new. */
  #noteRefusal({ serial, startedAt }: Ticket, now: number): boolean {
    const streak = this.#streak;
    const isNews = serial > streak.lastSerial;
    if (serial === streak.lastSerial + 1) {
      streak.length++;
    } else if (isNews) {
      streak.length = 1;
      streak.limitBefore = this.#limit;
    }
    streak.lastSerial = this.#started;
    if (isNews && streak.length <= REFUSALS_TO_CLOSE) this.#credit = Math.max(MIN_CREDIT, this.#credit - 1);
    this.#inFlight--;
    this.#refused++;
    // The call was under way at the last measure, which took it for accepted.
    if (this.#lastExhausted && startedAt <= this.#lastExhausted.at && !isNews) this.#lastExhausted.accepted--;
    this.#cautionMs = Math.min(MAX_CAUTION_MS, 2 * (now - startedAt) + 1);
    this.#refusalMs = this.#cautionMs / 2;
    return isNews;
  }

  #pause(now: number, atLeastMs: number): void {
    const backoffMs = Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (this.#streak.length - REFUSALS_TO_CLOSE));
    this.#pausedUntil = Math.max(this.#pausedUntil, now + Math.max(backoffMs, atLeastMs));
    // A closed server refuses any number of calls, so what these refusals did to the limit is undone.
    this.#limit = this.#streak.limitBefore;
  }

  #measureRate(now: number): void {
    const accepted = this.#started - this.#refused;
    const last = this.#lastExhausted;
    if (last && accepted - last.accepted < MIN_CALLS_TO_MEASURE) return;
    const measuredGapMs = last && (now - last.at) / (accepted - last.accepted);
    this.#lastExhausted = { at: now, accepted, measuredGapMs };
    // While there is credit, refusals are rare enough without spacing.
    if (!last || measuredGapMs === undefined || this.#credit >= 0) return;
    if (this.#gapMs > 0) {
      const leastGapMs = Math.min(measuredGapMs, last.measuredGapMs ?? 0) / MAX_RATE_OVER_MEASURES;
      this.#gapMs = Math.max(leastGapMs, Math.min(measuredGapMs, this.#gapMs * MAX_RATE_DROP));
    } else {
      if (accepted - last.accepted > MAX_CALLS_TO_SPACE) return;
      // A measure that spans a closed window is far too slow, so a slow first rate must be seen twice.
      const confirmedGapMs = measuredGapMs <= MAX_TRUSTED_GAP_MS ? measuredGapMs : last.measuredGapMs;
      if (confirmedGapMs === undefined) return;
      this.#gapMs = Math.min(measuredGapMs, confirmedGapMs);
      this.#isFirstGuess = true;
    }
    // It is the rate that the server limits, and not the calls at once.
    this.#limit = Number.POSITIVE_INFINITY;
    this.#streak.limitBefore = Number.POSITIVE_INFINITY;
  }
}
