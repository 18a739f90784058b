import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { readAll, take } from "../support/feeds.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { column, conformance, MIXED } from "./suite.js";

conformance("a feed's record", ({ shared }) => {
  const mixed = () => shared({ a: { ratio: 3, groupSize: 2 }, b: { groupSize: 3 }, c: { heldOut: true } }, MIXED);

  test("a resumed feed goes on with its numbers, and the run holds just what the trainer got", async () => {
    const model = await startModel(({ last }) => (last.startsWith("a") ? "1" : "0"));
    const runDir = join(scratchDir(), "run");
    const options = { ...model.options, batchSize: 9, runDir, resume: true };
    const first = await take((await mixed()).batches(options), 2);
    const second = await take((await mixed()).batches(options), 2);
    const batches = [...first, ...second];
    expect(column(batches, "index")).toEqual([0, 1, 2, 3]);

    const run = await loadRun(runDir);
    const saved = await readAll(run);
    expect(saved).toEqual(batches.flatMap(({ rollouts }) => rollouts));
    expect(column(saved, "batch")).toEqual([0, 1, 2, 3].flatMap((index) => Array(9).fill(index)));
    expect(new Set(column(saved, "id")).size).toBe(36);
    expect(run.finished).toBe(true);
    expect(run.metadata).toMatchObject({ method: "batches", num_rollouts: 36, num_resumed: 18, avg_reward: 0.75 });
    const lines = readFileSync(join(runDir, "batches.jsonl"), "utf8").trim().split("\n");
    expect(lines.map((line) => JSON.parse(line).summary)).toEqual(column(batches, "summary"));
  });

  test("a run counts every call that was paid for: of dropped groups, undone batches and groups that were ahead", async () => {
    let calls = 0;
    // The first two groups get equal rewards.
    const model = await startModel(({ body }) => {
      calls++;
      return calls <= 4 ? "0" : String(Number(body.seed) % 2);
    });
    const env = await shared({ a: { rows: 7 } }, MIXED);
    const runDir = join(scratchDir(), "run");
    const options = {
      ...model.options,
      samplingArgs: { seed: 0 },
      price: { input: 1, output: 2 },
      batchSize: 2,
      rolloutsPerExample: 2,
      maxOffPolicySteps: 0,
      dropZeroAdvantage: true,
      runDir,
      resume: true,
    };
    const first = env.batches(options);
    const [{ dropped, summary }] = await take(first, 1);
    expect(dropped.zero_advantage).toBe(2);
    expect(summary.usage.policy?.total_tokens).toBe(30);
    await take(env.batches(options), 2);
    await take(env.batches({ ...options, position: first.position, onNotice: () => {} }), 1);

    const { metadata } = await loadRun(runDir);
    expect(calls).toBe(12);
    expect(metadata).toMatchObject({
      num_rollouts: 4,
      usage: { policy: { total_tokens: 12 * 15 } },
      cost_usd: (12 * 20) / 1e6,
      sources: { a: { cost_usd: (12 * 20) / 1e6 } },
      discarded: { calls: 8, usage: { policy: { total_tokens: 8 * 15 } }, cost_usd: (8 * 20) / 1e6 },
    });
    expect((await auditRun(runDir)).problems).toEqual([]);
  });

  test(
    "a run counts the calls of a group that was cancelled half way when the loop was left",
    LONGER_ON_RETRY,
    async () => {
      // The first game takes four calls. The second gets two answers, and then none.
      const model = await startModel(() => (model.requests.length <= 6 ? "1" : new Promise(() => {})));
      const runDir = join(scratchDir(), "run");
      const env = await shared({ kind: "loop" }, fixture("conformance/nim.mjs"));
      const options = { ...model.options, batchSize: 1, maxOffPolicySteps: 1, maxConcurrent: 1, runDir };
      for await (const _ of env.batches({ ...options, onNotice: () => {} })) {
        await expect.poll(() => model.requests.length).toBe(7);
        // A cluster does not wait for a cancelled group, whose replies are sent up once it is 200 ms old.
        await sleep(scaled(500));
        break;
      }
      const { metadata } = await loadRun(runDir);
      expect(metadata.usage.policy?.total_tokens).toBe(6 * 15);
      expect(metadata.discarded.calls).toBe(2);
    },
  );

  test("a batch has its figures without a runDir too", async () => {
    const model = await startModel(({ last }) => (last.startsWith("a") ? "1" : "0"));
    const [{ summary, rollouts }] = await take((await mixed()).batches({ ...model.options, batchSize: 9 }), 1);
    expect(summary).toMatchObject({
      num_examples: 4,
      num_rollouts: 9,
      avg_reward: 0.75,
      avg_turns: 1,
      avg_completion_tokens: rollouts[0].token_usage.policy?.completion_tokens,
      avg_staleness: 0,
      num_dropped: { failed: 0, zero_advantage: 0, stale: 0, retired: 0 },
      sources: { a: { num_rollouts: 6, avg_reward: 1 }, b: { num_rollouts: 3, avg_reward: 0 } },
    });
    expect(Object.keys(summary.avg_metrics)).toEqual(Object.keys(rollouts[0].metrics));
  });
});
