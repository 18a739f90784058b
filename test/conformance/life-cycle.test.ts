import { expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { startModel } from "../support/model-server.js";
import { baseline, conformance, eventLog, never, patiently, SCRIPTED } from "./suite.js";

conformance("life cycle", ({ shared, load }) => {
  const multi = () => shared({ kind: "multi" });

  test("hooks run in order, and cleanup after the group is scored", async () => {
    const { log, lines } = eventLog();
    await (await multi()).runRollout({ question: "q", turns: 1, log }, baseline);
    expect(lines()).toEqual(["setup", "respond", "reward", "metric", "group", "cleanup"]);
  });

  test.each(["setup", "respond", "reward", "group"])(
    "a throw in %s keeps its stack, and cleans up once",
    async (throwIn) => {
      const { log, count } = eventLog();
      const result = await (await multi()).runRollout({ question: "q", turns: 1, log, throwIn }, baseline);
      expect(result).toMatchObject({
        reward: null,
        error: {
          message: expect.stringContaining(`boom in ${throwIn}`),
          stack: expect.stringContaining("scripted.mjs"),
        },
      });
      expect(count("cleanup")).toBe(1);
    },
  );

  test("a failing cleanup voids nothing", async () => {
    const result = await (await multi()).runRollout(
      { question: "q", turns: 1, score: 1, throwIn: "cleanup" },
      baseline,
    );
    expect(result).toMatchObject({ reward: 1, warnings: [{ code: "CLEANUP_FAILED" }] });
  });

  test(
    "a hook that ignores its signal ends at the deadline; a metric that does voids nothing",
    LONGER_ON_RETRY,
    async () => {
      const { log, count } = eventLog();
      const inputs = ["respond", "reward", "group", "metric"].map((hangIn) => ({
        question: "q",
        turns: 1,
        score: 1,
        log,
        hangIn,
      }));
      const { rollouts } = await (await multi()).generate(inputs, { ...baseline, timeoutMs: scaled(500) });
      expect(rollouts.map((one) => one.error?.code ?? one.reward)).toEqual(["TIMEOUT", "TIMEOUT", "TIMEOUT", 1]);
      expect([count("aborted"), count("cleanup")]).toEqual([4, 4]);
    },
  );

  test("cancelling closes the model's connection, cleans up once and leaves the environment usable", async () => {
    const [env, model, controller] = [await multi(), await startModel(never), new AbortController()];
    const { log, count } = eventLog();
    const call = env
      .runRollout({ question: "q", log }, { ...model.options, signal: controller.signal })
      .catch((error) => error);
    await expect.poll(() => model.requests.length, patiently).toBe(1);
    controller.abort("enough");
    expect(await call).toMatchObject({ name: "AbortError", code: "CANCELLED", cause: "enough" });
    await expect.poll(() => [model.requests[0].dropped, count("cleanup")], patiently).toEqual([true, 1]);
    await expect(env.evaluate({ ...model.options, signal: controller.signal })).rejects.toMatchObject({
      code: "CANCELLED",
    });
    expect((await env.runRollout({ question: "q", turns: 1 }, baseline)).error).toBeNull();
    expect(model.requests).toHaveLength(1);
  });

  test("deadlineMs stops a run", async () => {
    const model = await startModel(never);
    await expect((await multi()).evaluate({ ...model.options, deadlineMs: 50 })).rejects.toMatchObject({
      code: "DEADLINE_EXCEEDED",
    });
  });

  test("close ends running calls, runs its hook once a worker, and refuses more", async () => {
    const { log, count } = eventLog();
    const [env, model] = [await load(SCRIPTED, { closeLog: log }), await startModel(never)];
    const call = env.runRollout({ question: "q", log }, model.options).catch((error) => error);
    await expect.poll(() => model.requests.length, patiently).toBe(1);
    await Promise.all([env.close(), env.close(), env[Symbol.asyncDispose]()]);
    expect(await call).toMatchObject({ code: "CLOSED" });
    expect(count("cleanup")).toBe(1);
    // A pool may or may not have started its second worker.
    expect("stats" in env ? [1, 2] : [1]).toContain(count("close"));
    await expect(env.getDataset()).rejects.toMatchObject({ code: "CLOSED" });
  });
});
