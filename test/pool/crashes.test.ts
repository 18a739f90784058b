import { describe, expect, test } from "vitest";
import { isolations } from "../support/backends.js";
import { baseline, healthy, input, loadUnruly, startGatedModel, until } from "./unruly.js";

describe.each(isolations)("a crash on a %s pool", (isolation) => {
  test.each([
    ["exit", /exited with code 3/],
    ...(isolation === "process" ? [["kill", /killed by SIGKILL/] as const] : []),
  ])("row 3 of 6 does %s: it alone fails, with its row and the last output", async (deed, cause) => {
    const { env } = await loadUnruly({ rows: healthy(6).with(3, deed) }, { isolation, numWorkers: 1 });
    const { rollouts, metadata } = await env.evaluate(baseline);
    expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, 1, null, 1, 1]);
    expect(metadata).toMatchObject({ num_errors: 1, avg_reward: 1 });
    expect(rollouts[3]).toMatchObject({
      row: 3,
      example_id: 3,
      answer: deed,
      prompt: [{ role: "user", content: "row 3" }],
      error: { code: "WORKER_CRASHED" },
    });
    expect(rollouts[3]?.error?.message).toMatch(cause);
    expect(rollouts[3]?.error?.message).toContain(`about to ${deed}`);
  });

  test.each([1, 3])("a group may take down maxWorkerAttempts = %i workers", async (maxWorkerAttempts) => {
    const { env, logged } = await loadUnruly({}, { isolation, maxWorkerAttempts });
    const result = await env.runRollout(input("exit"), baseline);
    expect(result).toMatchObject({ error: { code: "WORKER_CRASHED" }, attempts: maxWorkerAttempts, answer: "exit" });
    expect(logged("run exit")).toHaveLength(maxWorkerAttempts);
  });
});

test("2 workers, 8 groups, one worker killed: 8 results and no error", async () => {
  const model = await startGatedModel();
  const { env } = await loadUnruly({ rows: healthy(8) }, { buildDataset: "eager" });
  const run = env.evaluate(model.options);
  await until(() => model.load.now).toBe(8);
  process.kill(env.stats().workers[0]?.pid ?? Number.NaN, "SIGKILL");
  await until(() => model.requests.length).toBe(12);
  model.open();
  const { rollouts } = await run;
  expect(rollouts.map(({ row, reward }) => [row, reward])).toEqual(healthy(8).map((_, row) => [row, 1]));
  expect(rollouts.map(({ attempts }) => attempts).sort()).toEqual([1, 1, 1, 1, 2, 2, 2, 2]);
});
