import { describe, expect, test } from "vitest";
import { isolations } from "../support/backends.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { baseline, codes, healthy, input, loadUnruly } from "./unruly.js";

describe.each(isolations)("stalls on a %s pool", (isolation) => {
  test("a block of half the limit is scored, and an endless spin fails", LONGER_ON_RETRY, async () => {
    const options = { isolation, stallTimeoutMs: scaled(2000), maxWorkerAttempts: 1, buildDataset: "eager" } as const;
    const { env } = await loadUnruly({ rows: healthy(1) }, options);
    const { rollouts } = await env.generate([input(`block:${scaled(1000)}`), input("spin")], baseline);
    expect(rollouts).toMatchObject([
      { reward: 1, attempts: 1 },
      { reward: null, error: { code: "WORKER_STALLED" } },
    ]);
    expect(rollouts[1]?.error?.message).toMatch(/stallTimeoutMs[\s\S]*about to spin/);
  });

  test(
    "the neighbours of a spinning row get no error, though their deadlines pass meanwhile",
    LONGER_ON_RETRY,
    async () => {
      const rows = ["sleep:50", "spin", "sleep:50"];
      const { env } = await loadUnruly(
        { rows },
        { isolation, numWorkers: 1, stallTimeoutMs: scaled(1000), maxWorkerAttempts: 1 },
      );
      const { rollouts } = await env.evaluate({ ...baseline, timeoutMs: scaled(900) });
      expect(codes(rollouts)).toEqual([null, "WORKER_STALLED", null]);
    },
  );

  test("a neighbour's finite block does not time a rollout out", LONGER_ON_RETRY, async () => {
    const { env } = await loadUnruly({ rows: ["sleep:200", `block:${scaled(1500)}`] }, { isolation, numWorkers: 1 });
    const { rollouts } = await env.evaluate({ ...baseline, timeoutMs: scaled(1000) });
    expect(codes(rollouts)).toEqual([null, "TIMEOUT"]);
  });

  test("many hooks that each await and then block neither stall nor time out", LONGER_ON_RETRY, async () => {
    // The results are too large for the pipe, so heartbeats queue up behind them.
    const args = { replyLength: 500_000 };
    const { env, exits } = await loadUnruly(args, { isolation, numWorkers: 1, stallTimeoutMs: scaled(700) });
    for (const deed of ["awaitThenBlock", "blockInParts", "shareThenBlock"]) {
      const inputs = [...healthy(3), ...new Array<string>(10).fill(`${deed}:${scaled(160)}`)].map((one) => input(one));
      const { rollouts } = await env.generate(inputs, { ...baseline, timeoutMs: scaled(1000) });
      expect(codes(rollouts), deed).toEqual(inputs.map(() => null));
    }
    expect(exits).toEqual([]);
  });

  test("a block after an await counts against its own rollout, and not a neighbour", LONGER_ON_RETRY, async () => {
    const rows = ["sleep:200", `lateBlock:${scaled(1500)}`];
    const { env } = await loadUnruly({ rows }, { isolation, numWorkers: 1 });
    const { rollouts } = await env.evaluate({ ...baseline, timeoutMs: scaled(1000) });
    expect(codes(rollouts)).toEqual([null, "TIMEOUT"]);
  });

  test("a slow synchronous dataset build is no stall", LONGER_ON_RETRY, async () => {
    const { env, exits } = await loadUnruly(
      { rows: healthy(1), build: `block:${scaled(1500)}` },
      { isolation, stallTimeoutMs: scaled(700) },
    );
    expect((await env.evaluate(baseline)).rollouts).toMatchObject([{ reward: 1, attempts: 1 }]);
    expect(exits).toEqual([]);
  });
});

test.each([0, 40])(
  "endless loops of awaits that block for %i ms each time are a stall",
  LONGER_ON_RETRY,
  async (ms) => {
    const rows = ["sleep:50", `awaitForEver:${ms}`, `awaitForEver:${ms}`];
    const { env } = await loadUnruly({ rows }, { numWorkers: 1, stallTimeoutMs: scaled(500), maxWorkerAttempts: 1 });
    expect(codes((await env.evaluate(baseline)).rollouts)).toEqual([null, "WORKER_STALLED", "WORKER_STALLED"]);
  },
);
