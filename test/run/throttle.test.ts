// The throttle has no clock, so these tests run it against simulated servers, in simulated time.
import { expect, test } from "vitest";
import { Throttle } from "../../dist/src/run/traffic/throttle.js";

/** Returns 0 if it accepts a call of this size, and otherwise how long to wait. */
type Limiter = (now: number, inFlight: number, size: number) => number;

const atOnce =
  (limit: number): Limiter =>
  (_, inFlight) =>
    inFlight < limit ? 0 : 50;

function bucket(perSecond: number, capacity: number): Limiter {
  let tokens = capacity;
  let filledAt = 0;
  return (now, _, size) => {
    tokens = Math.min(capacity, tokens + ((now - filledAt) * perSecond) / 1000);
    filledAt = now;
    if (tokens < size) return ((size - tokens) / perSecond) * 1000;
    tokens -= size;
    return 0;
  };
}

function fixedWindow(allowed: number, windowMs: number): Limiter {
  const used = new Map<number, number>();
  return (now, _, size) => {
    const window = Math.floor(now / windowMs);
    const wanted = (used.get(window) ?? 0) + size;
    if (wanted > allowed) return (window + 1) * windowMs - now;
    used.set(window, wanted);
    return 0;
  };
}

function slidingWindow(allowed: number, windowMs: number): Limiter {
  const starts: number[] = [];
  return (now) => {
    while (starts[0] <= now - windowMs) starts.shift();
    if (starts.length >= allowed) return starts[0] + windowMs - now;
    starts.push(now);
    return 0;
  };
}

const CALLS = 2000;
const MAX_CONCURRENT = 128;
const MEAN_REPLY_MS = 200;

function simulate(limiter: Limiter, { hints = true, unevenSizes = false } = {}) {
  let seed = 1;
  const random = () => {
    seed = (seed * 1664525 + 1013904223) % 2 ** 32;
    return seed / 2 ** 32;
  };
  const throttle = new Throttle();
  const events: { at: number; run(): void }[] = [];
  const waiting: number[] = [];
  const count = { made: 0, done: 0, refused: 0, inFlight: 0, peakAtEnd: 0 };
  let now = 0;
  let wakeAt = -1;

  const after = (ms: number, run: () => void) => {
    const at = now + ms;
    events.splice(events.findLastIndex((event) => event.at > at) + 1, 0, { at, run });
  };
  const addCall = () => {
    count.made++;
    waiting.push(unevenSizes ? 0.2 + 1.6 * random() : 1);
  };
  const send = (size: number) => {
    const ticket = throttle.start(now);
    const waitMs = limiter(now, count.inFlight, size);
    if (waitMs > 0) {
      const hintMs = hints ? waitMs : 0;
      count.refused++;
      after(2, () => throttle.refused(ticket, now, hintMs));
      after(2 + Math.max(hintMs, 200 + 200 * random()), () => waiting.push(size));
      return;
    }
    count.inFlight++;
    if (count.done > CALLS / 2) count.peakAtEnd = Math.max(count.peakAtEnd, count.inFlight);
    after(MEAN_REPLY_MS * (0.2 + 1.6 * random()), () => {
      count.inFlight--;
      count.done++;
      throttle.ended();
      if (count.made < CALLS) addCall();
    });
  };

  while (count.made < MAX_CONCURRENT) addCall();
  while (count.done < CALLS) {
    while (waiting.length > 0 && throttle.nextStartAt() <= now) send(waiting.shift());
    if (waiting.length > 0 && wakeAt !== throttle.nextStartAt()) {
      wakeAt = throttle.nextStartAt();
      after(Math.ceil(wakeAt - now), () => {});
    }
    const event = events.pop();
    now = event.at;
    event.run();
  }
  return { tookMs: now, refusedShare: count.refused / (count.refused + CALLS), peakAtEnd: count.peakAtEnd };
}

const LIMITS = [
  { name: "1 at once", limiter: () => atOnce(1), bestMs: CALLS * MEAN_REPLY_MS },
  { name: "16 at once", limiter: () => atOnce(16), bestMs: (CALLS * MEAN_REPLY_MS) / 16 },
  { name: "a bucket of a minute", limiter: () => bucket(10, 600), bestMs: (CALLS - 600) * 100 },
  { name: "a bucket of a second", limiter: () => bucket(50, 50), bestMs: (CALLS - 50) * 20 },
  { name: "a bucket of tokens", limiter: () => bucket(30, 60), bestMs: ((CALLS - 60) / 30) * 1000, unevenSizes: true },
  { name: "a fixed minute", limiter: () => fixedWindow(500, 60_000), bestMs: CALLS * 120 },
  { name: "a fixed minute of tokens", limiter: () => fixedWindow(600, 60_000), bestMs: CALLS * 100, unevenSizes: true },
  { name: "a sliding minute", limiter: () => slidingWindow(500, 60_000), bestMs: CALLS * 120 },
];

test.each(LIMITS.flatMap((limit) => [true, false].map((hints) => ({ ...limit, hints }))))(
  "against $name (hints: $hints) it comes near the best speed, and few calls are refused",
  ({ limiter, bestMs, hints, unevenSizes }) => {
    const { tookMs, refusedShare } = simulate(limiter(), { hints, unevenSizes });
    expect(bestMs / tookMs).toBeGreaterThan(0.9);
    expect(refusedShare).toBeLessThan(0.1);
  },
);

test("it holds nothing back from a server that never refuses", () => {
  expect(simulate(() => 0)).toMatchObject({ refusedShare: 0, peakAtEnd: MAX_CONCURRENT });
});

test.each([2, 4, 8])("it soon follows a rate that falls from 50 calls a second to %i", (perSecond) => {
  const before = bucket(50, 10);
  const after = bucket(perSecond, perSecond);
  let refusedAfter = 0;
  simulate((now, inFlight, size) => {
    if (now < 10_000) return before(now, inFlight, size);
    const waitMs = after(now, inFlight, size);
    if (waitMs > 0) refusedAfter++;
    return waitMs;
  });
  expect(refusedAfter).toBeLessThan(CALLS / 25);
});

test("it is back at the ceiling once a limit on calls at once is lifted", () => {
  const { peakAtEnd } = simulate((now, inFlight) => (now < 10_000 ? atOnce(4)(now, inFlight, 1) : 0));
  expect(peakAtEnd).toBe(MAX_CONCURRENT);
});

test("a moment in which everything is refused leaves no limit behind", () => {
  const { tookMs } = simulate((now) => (now < 100 ? 50 : 0));
  expect(tookMs).toBeLessThan(simulate(() => 0).tookMs + 1000);
});
