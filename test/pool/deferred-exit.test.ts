import { describe, expect, test } from "vitest";
import { isolations, loadPool } from "../support/backends.js";
import { CARELESS, inputsOf, startWorkingModel } from "./careless.js";
import { codes, files, healthy, startGatedModel, until } from "./unruly.js";

describe.each(isolations)("process.exit on a %s", (isolation) => {
  test("lets its neighbours' calls land, so that none is paid for twice, and no code follows it", async () => {
    const { paths, logged } = files();
    const env = await loadPool(CARELESS, paths, { isolation, numWorkers: 1, maxWorkerAttempts: 1 });
    const model = await startWorkingModel(2, 400);
    const answers = healthy(30).with(3, "exit in tool").with(20, "catchExit in reward");
    const { rollouts } = await env.generate(inputsOf(answers), model.options);
    expect(codes(rollouts)).toEqual(answers.map((answer) => (answer === "ok" ? null : "WORKER_CRASHED")));
    expect(rollouts[3]?.error?.message).toContain("exited with code 3");
    // The row that exits in its tool never reaches its second turn.
    expect(model.requests).toHaveLength(2 * 30 - 1);
    expect(logged("went on")).toEqual([]);
  });
});

test("process.exit does not wait long for a call that never lands", async () => {
  const env = await loadPool(CARELESS, {}, { numWorkers: 1, maxWorkerAttempts: 1 });
  const model = await startGatedModel();
  const neighbour = env.runRollout({ question: "Wait.", answer: "ok" }, model.options);
  await until(() => model.load.now).toBe(1);
  const culprit = await env.runRollout({ question: "Exit.", answer: "exit in setup" }, model.options);
  expect(culprit.error?.code).toBe("WORKER_CRASHED");
  model.open();
  expect((await neighbour).reward).toBe(1);
});
