import { describe, expect, test } from "vitest";
import { isolations } from "../support/backends.js";
import { baseline, healthy, input, loadUnruly, startGatedModel, until } from "./unruly.js";

describe.each(isolations)("recycling on a %s pool", (isolation) => {
  test("by groups, nothing is lost or run twice, and each worker is closed", async () => {
    const { env, logged } = await loadUnruly({}, { isolation, numWorkers: 1, maxGroupsPerWorker: 3 });
    const { rollouts } = await env.generate(
      healthy(8).map((_, row) => input("sleep:20", `row ${row}`)),
      baseline,
    );
    expect(rollouts).toMatchObject(
      [1, 1, 1, 2, 2, 2, 3, 3].map((id) => ({ reward: 1, timing: { worker_id: `worker-${id}` } })),
    );
    await until(() => env.stats().recycled).toBe(2);
    expect(logged("run")).toHaveLength(8);
    expect(logged("close")).toHaveLength(2);
  });

  test("by memory, a worker finishes what it has before it goes", async () => {
    const model = await startGatedModel();
    const { env, exits } = await loadUnruly({}, { isolation, numWorkers: 1, maxWorkerMemoryMb: 250 });
    const held = env.runRollout(input("ok"), model.options);
    await env.runRollout(input("hoard"), baseline);
    await until(() => env.stats().workers[0]?.state).toBe("draining");
    expect((await env.runRollout(input("ok"), baseline)).timing.worker_id).toBe("worker-2");
    model.open();
    expect(await held).toMatchObject({ reward: 1, attempts: 1 });
    await until(() => exits).toEqual([{ workerId: "worker-1", reason: "recycled", message: null, inFlight: 0 }]);
  });
});

test("however quick the group that takes a worker past its memory, it is the worker's last", async () => {
  const { env } = await loadUnruly({}, { isolation: "thread", numWorkers: 1, maxWorkerMemoryMb: 250 });
  const inputs = [...healthy(20), "reserve", "ok"].map((answer, row) => input(answer, `row ${row}`));
  const { rollouts } = await env.generate(inputs, { ...baseline, maxConcurrent: 1 });
  expect(rollouts.slice(-2).map(({ timing }) => timing.worker_id)).toEqual(["worker-1", "worker-2"]);
});
