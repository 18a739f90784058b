import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { readAll, take } from "../support/feeds.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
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
      num_dropped: { failed: 0, zero_advantage: 0, stale: 0 },
      sources: { a: { num_rollouts: 6, avg_reward: 1 }, b: { num_rollouts: 3, avg_reward: 0 } },
    });
    expect(Object.keys(summary.avg_metrics)).toEqual(Object.keys(rollouts[0].metrics));
  });
});
