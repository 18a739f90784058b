import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decideRetry, FIRST_TRY, retryWaitMs } from "../../dist/src/model/retry-policy.js";

const FAILURES = {
  serverError: { kind: "transient" },
  silent: { kind: "transient", silentMs: 1000 },
  overloaded: { kind: "transient", overloaded: true },
  rateLimited: { kind: "transient", overloaded: true, rateLimited: true },
  loading: { kind: "transient", loading: true },
  unreachable: { kind: "unreachable" },
};
const FINAL_KINDS = ["auth", "quota", "rejected", "overflow", "forbidden", "missing"];

const DEFAULT_RULES = { maxRetries: 4, waitsWhenBusy: false, outageTimeoutMs: 600_000 };
const anyRules = fc.record({
  maxRetries: fc.integer({ min: 0, max: 8 }),
  waitsWhenBusy: fc.boolean(),
  outageTimeoutMs: fc.option(fc.integer({ min: 1, max: 900_000 })),
});
const anyFailure = fc
  .tuple(fc.constantFrom(...Object.values(FAILURES)), fc.option(fc.nat(50_000), { nil: undefined }))
  .map(([failure, retryAfterMs]) => ({ ...failure, retryAfterMs }));
const anyFailures = fc.array(anyFailure, { minLength: 1, maxLength: 6 });
const anyRandom = fc.double({ min: 0, max: 1, noNaN: true });

/** Plays one call that always fails, with these failures in turn, until the policy gives up. */
function failUntilGivenUp(rules, failures, { othersAreAnswered = false, isKnownUp = true, random = 0.5 } = {}) {
  const waits: { waitMs: number; hintMs: number }[] = [];
  let state = FIRST_TRY;
  let elapsedMs = 0;
  let answersOthers: boolean | undefined;
  while (waits.length < 100_000) {
    const failure = failures[waits.length % failures.length];
    const silentForMs = othersAreAnswered ? 0 : elapsedMs;
    const seen = {
      failure,
      answersOthers,
      failingForMs: elapsedMs,
      silentForMs,
      isKnownUp,
      isSilenceRepeated: !othersAreAnswered,
    };
    const decision = decideRetry(rules, state, seen, random);
    if (decision.action === "give_up") return { blame: decision.blame, elapsedMs, waits };
    if (decision.action === "probe") {
      expect(answersOthers).toBeUndefined();
      answersOthers = othersAreAnswered;
      continue;
    }
    waits.push({ waitMs: decision.waitMs, hintMs: failure.retryAfterMs ?? 0 });
    elapsedMs += decision.waitMs;
    state = decision.state;
    answersOthers = state.isLastTry ? othersAreAnswered : undefined;
  }
  throw new Error("The call was never given up.");
}

describe("whatever the rules and the failures", () => {
  test("an outage ends in the end, and never blames the request", () => {
    fc.assert(
      fc.property(anyRules, anyFailures, fc.boolean(), anyRandom, (rules, failures, isKnownUp, random) => {
        expect(failUntilGivenUp(rules, failures, { isKnownUp, random }).blame).toBe("server");
      }),
    );
  });

  test("a server that has answered is waited for as long as the outage timeout", () => {
    fc.assert(
      fc.property(anyRules, anyFailures, anyRandom, (rules, failures, random) => {
        const { elapsedMs } = failUntilGivenUp(rules, failures, { random });
        expect(elapsedMs).toBeGreaterThanOrEqual(rules.outageTimeoutMs ?? 0);
      }),
    );
  });

  test("a request that alone keeps failing is blamed, and never stops the run", () => {
    const kinds = fc.constantFrom(FAILURES.serverError, FAILURES.silent, FAILURES.overloaded, FAILURES.rateLimited);
    fc.assert(
      fc.property(anyRules, fc.array(kinds, { minLength: 1, maxLength: 6 }), (rules, failures) => {
        expect(failUntilGivenUp(rules, failures, { othersAreAnswered: true }).blame).toBe("request");
      }),
    );
  });

  test("no wait is shorter than the server's hint, or than the first back-off", () => {
    fc.assert(
      fc.property(anyRules, anyFailures, anyRandom, (rules, failures, random) => {
        for (const { waitMs, hintMs } of failUntilGivenUp(rules, failures, { random }).waits) {
          expect(waitMs).toBeGreaterThanOrEqual(Math.max(hintMs, 200));
        }
      }),
    );
  });

  test("a caller who set the retries gets exactly that many", () => {
    const notLoading = anyFailure.filter((failure) => !("loading" in failure));
    fc.assert(
      fc.property(fc.nat(8), fc.array(notLoading, { minLength: 1 }), (maxRetries, failures) => {
        const rules = { maxRetries, waitsWhenBusy: false, outageTimeoutMs: null };
        expect(failUntilGivenUp(rules, failures).waits).toHaveLength(maxRetries);
      }),
    );
  });

  test("a failure that no wait cures is not tried again", () => {
    fc.assert(
      fc.property(anyRules, fc.constantFrom(...FINAL_KINDS), fc.boolean(), (rules, kind, othersAreAnswered) => {
        expect(failUntilGivenUp(rules, [{ kind }], { othersAreAnswered }).waits).toEqual([]);
      }),
    );
  });
});

test.each(["unreachable", "serverError", "overloaded"])(
  "a server that never answered (%s) fails in seconds",
  (name) => {
    expect(failUntilGivenUp(DEFAULT_RULES, [FAILURES[name]], { isKnownUp: false }).elapsedMs).toBeLessThan(10_000);
  },
);

test.each(["rateLimited", "loading"])("a server that says it is there (%s) is waited for from the start", (name) => {
  const { elapsedMs } = failUntilGivenUp(DEFAULT_RULES, [FAILURES[name]], { isKnownUp: false });
  expect(Math.round(elapsedMs / 60_000)).toBe(10);
});

test("a model that never finishes loading is given ten minutes, even with one retry", () => {
  const rules = { maxRetries: 1, waitsWhenBusy: false, outageTimeoutMs: null };
  const { elapsedMs, blame } = failUntilGivenUp(rules, [FAILURES.loading]);
  expect(blame).toBe("server");
  expect(Math.round(elapsedMs / 60_000)).toBe(10);
});

test("a lone request that is always rate-limited is not taken for an outage while a probe is answered", () => {
  const seen = { failure: FAILURES.rateLimited, failingForMs: 700_000, silentForMs: 700_000, isKnownUp: true };
  const state = { ...FIRST_TRY, failuresInRound: 100, waits: 100 };
  expect(decideRetry(DEFAULT_RULES, state, seen, 0)).toEqual({ action: "probe" });
  expect(decideRetry(DEFAULT_RULES, state, { ...seen, answersOthers: true }, 0)).toEqual({
    action: "give_up",
    blame: "request",
  });
});

test("waits double, have jitter, and are capped", () => {
  expect([0, 1, 2, 99].map((doublings) => retryWaitMs(doublings, 0, 1))).toEqual([400, 800, 1600, 60_000]);
  expect(retryWaitMs(1, 0, 0)).toBe(400);
  expect(retryWaitMs(0, 1000, 0)).toBe(1000);
  expect(retryWaitMs(0, 1000, 0.5)).toBeGreaterThan(1000);
});

test("a wild hint is capped", () => {
  const rules = { maxRetries: 1, waitsWhenBusy: false, outageTimeoutMs: null };
  const { elapsedMs } = failUntilGivenUp(rules, [{ ...FAILURES.rateLimited, retryAfterMs: 1e9 }], { random: 0 });
  expect(elapsedMs).toBe(60_000);
});
