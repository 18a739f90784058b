import { expect, test } from "vitest";
import { isRunning } from "../pool/unruly.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { startModel, toolCall } from "../support/model-server.js";
import { DICE_PY, needsPython3, notedPids, playsDice, SCRIPTED_PY } from "../support/python.js";
import { conformance, eventLog, never, patiently } from "./suite.js";

needsPython3();

conformance("Python's life cycle", ({ shared, load }) => {
  const dice = () => shared({}, DICE_PY);

  test("hooks run in TRL's order", async () => {
    const { log, lines } = eventLog();
    await (await dice()).runRollout({ question: "q", log }, (await startModel(playsDice)).options);
    expect(lines()).toEqual(["reset", "tool", "reward", "get_reward"]);
  });

  test.each([
    ["in_reset", "ENV_ERROR"],
    ["in_reward", "REWARD_FAILED"],
  ])("an exception %s fails its own rollout, and keeps its traceback", async (hook, code) => {
    const inputs = [{ question: "q", [hook]: "raise" }, { question: "q" }];
    const [failed, sibling] = await (await dice()).runGroup(inputs, (await startModel(playsDice)).options);
    const error = { code, message: expect.stringContaining("boom"), stack: expect.stringContaining("dice.py") };
    expect(failed).toMatchObject({ reward: null, error });
    expect(sibling).toMatchObject({ error: null, metrics: { Dice: 2 } });
  });

  test("a tool that hangs is cancelled at the deadline", LONGER_ON_RETRY, async () => {
    const { log, count } = eventLog();
    const options = { ...(await startModel(() => toolCall("shake"))).options, timeoutMs: scaled(500) };
    const result = await (await dice()).runRollout({ question: "q", in_tool: "hang", log }, options);
    expect(result).toMatchObject({ reward: null, error: { code: "TIMEOUT" } });
    await expect.poll(() => count("aborted"), { timeout: 5000 }).toBe(1);
  });

  test(
    "a reward that hangs is cancelled at the deadline; a metric that does voids nothing",
    LONGER_ON_RETRY,
    async () => {
      const { log, count } = eventLog();
      const inputs = ["in_judge", "in_metric"].map((hook) => ({ question: "q", score: 1, log, [hook]: "hang" }));
      const { rollouts } = await (await shared({}, SCRIPTED_PY)).score(inputs, ["a", "a"], { timeoutMs: scaled(500) });
      expect(rollouts.map((one) => one.error?.code ?? one.reward)).toEqual(["TIMEOUT", 1]);
      await expect.poll(() => count("aborted"), { timeout: 5000 }).toBe(2);
    },
  );

  test("cancelling reaches Python, and leaves the environment usable", async () => {
    const env = await dice();
    const model = await startModel(playsDice);
    const controller = new AbortController();
    const { log, count } = eventLog();
    const call = env
      .runRollout({ question: "q", in_tool: "hang", log }, { ...model.options, signal: controller.signal })
      .catch((error) => error);
    await expect.poll(() => count("waiting"), patiently).toBe(1);
    controller.abort();
    expect(await call).toMatchObject({ code: "CANCELLED" });
    await expect.poll(() => count("aborted"), patiently).toBe(1);
    expect((await env.runRollout({ question: "q" }, model.options)).error).toBeNull();
  });

  test("close ends running calls, and Python with all that it started, and refuses more", async () => {
    const { log } = eventLog();
    const env = await load(DICE_PY);
    const model = await startModel(never);
    const call = env.runRollout({ question: "q", in_reset: "children", log }, model.options).catch((error) => error);
    await expect.poll(() => model.requests.length, patiently).toBe(1);
    // Only Linux can find the last, which has left its process group.
    const pids = notedPids(log).slice(0, process.platform === "linux" ? 3 : 2);
    expect(pids.filter(isRunning)).toEqual(pids);
    await Promise.all([env.close(), env.close()]);
    expect(await call).toMatchObject({ code: "CLOSED" });
    expect(isRunning(pids[0])).toBe(false);
    await expect.poll(() => pids.filter(isRunning), patiently).toEqual([]);
    await expect(env.getDataset()).rejects.toMatchObject({ code: "CLOSED" });
  });
});
