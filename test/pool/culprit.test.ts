import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { isolations } from "../support/backends.js";
import { baseline, codes, input, loadUnruly, startGatedModel, until } from "./unruly.js";

describe.each(isolations)("finding the culprit on a %s pool", (isolation) => {
  test("several rows that exit, one after an await, fail while slow neighbours are scored", async () => {
    const rows = new Array<string>(24).fill("sleep:100").with(5, "lateExit").with(17, "exit");
    const { env } = await loadUnruly({ rows }, { isolation });
    const { rollouts } = await env.evaluate({ ...baseline, rolloutsPerExample: 2 });
    const expected = rows.map((deed) => (deed === "sleep:100" ? null : "WORKER_CRASHED"));
    expect(codes(rollouts)).toEqual(expected.flatMap((code) => [code, code]));
  });

  test("a timer left by a finished group is not blamed on the next, even with one attempt", async () => {
    const model = await startGatedModel();
    const { env, trigger } = await loadUnruly({}, { isolation, numWorkers: 1, maxWorkerAttempts: 1 });
    await env.runRollout(input("mine"), baseline);
    const innocent = env.runRollout(input("ok"), model.options);
    await until(() => model.load.now).toBe(1);
    writeFileSync(trigger, "");
    await until(() => env.stats().crashes).toBe(1);
    model.open();
    expect(await innocent).toMatchObject({ reward: 1, attempts: 2 });
  });

  test("healthy work goes on while a suspect runs alone, even with one worker", async () => {
    const { env, logged, trigger } = await loadUnruly({}, { isolation, numWorkers: 1 });
    const suspect = env.runRollout(input("exitOnCue"), baseline);
    await until(() => logged("run exitOnCue").length).toBe(2);
    expect(await env.runRollout(input("ok"), baseline)).toMatchObject({ reward: 1, attempts: 1 });
    expect(
      env
        .stats()
        .workers.map(({ state }) => state)
        .sort(),
    ).toEqual(["isolating", "ready"]);
    writeFileSync(trigger, "");
    expect((await suspect).error?.code).toBe("WORKER_CRASHED");
  });

  test("a dataset that crashes its worker fails its own call, and not a neighbour that needs none", async () => {
    const model = await startGatedModel();
    const { env } = await loadUnruly({ build: "exit" }, { isolation, numWorkers: 1, maxWorkerAttempts: 1 });
    const innocent = env.runRollout(input("ok"), model.options);
    await expect(env.evaluate(baseline)).rejects.toMatchObject({ code: "DATASET_FAILED" });
    model.open();
    expect((await innocent).reward).toBe(1);
  });
});
