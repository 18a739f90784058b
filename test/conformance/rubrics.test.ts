import OpenAI from "openai";
import { expect, test } from "vitest";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { baseline, column, conformance, refusal } from "./suite.js";

const rows = (...infos: object[]) => infos.map((info) => ({ question: "q", example_id: 0, info }));

conformance("rubrics", ({ shared }) => {
  const run = async (...infos: object[]) => (await shared()).generate(rows(...infos), baseline);

  test("the reward is the weighted sum of what applies", async () => {
    const { rollouts, metadata } = await run({ score: 2, bonus: 2 }, { score: false }, { score: null });
    expect(column(rollouts, "reward")).toEqual([3, 0, null]);
    expect(column(rollouts, "advantage")).toEqual([1.5, -1.5, null]);
    expect(rollouts.map((one) => one.trajectory[0].advantage)).toEqual([1.5, -1.5, null]);
    expect(metadata).toMatchObject({ num_errors: 0, avg_metrics: { correct: 1, bonus: 2 }, hidden_metrics: ["bonus"] });
  });

  test("rescore scores a saved run again, with its pass threshold, and leaves it as it is", async ({ task }) => {
    const env = await shared();
    const runDir = scratchDir();
    const old = await env.generate(rows({ score: 1 }, { score: 0 }), { ...baseline, runDir, passThreshold: 2 });
    if (/on a (host|cluster)/.test(task.fullTestName)) {
      await expect(env.rescore(runDir)).rejects.toThrow("run the environment on this machine");
      return;
    }
    const { rollouts, metadata } = await env.rescore(runDir, { replay: true });
    expect(column(rollouts, "reward")).toEqual([1, 0]);
    expect(column(rollouts, "completion")).toEqual(column(old.rollouts, "completion"));
    const rescored_from = { run_id: old.metadata.run_id, replayed: true };
    expect(metadata).toMatchObject({ method: "rescore", pass_threshold: 2, rescored_from, path_to_save: null });
    await expect(env.rescore(runDir, { runDir, resume: true })).rejects.toThrow("leaves the old run as it is");
  });

  test.each([{ throwIn: "reward" }, { score: "nan" }, { score: "nothing" }, { score: "1" }])(
    "a failure is never a zero: %o",
    async (info) => {
      const { rollouts, metadata } = await run(info, { score: 1 });
      expect(rollouts[0]).toMatchObject({
        reward: null,
        advantage: null,
        error: refusal("REWARD_FAILED", /"correct"/),
        trajectory: [{ advantage: null }],
      });
      expect(rollouts[1]).toMatchObject({ reward: 1, advantage: null });
      expect(metadata).toMatchObject({ num_errors: 1, avg_reward: 1, avg_reward_errors_as_zero: 0.5 });
      expect(metadata.pass_at_k).toEqual({});
    },
  );

  test.each([{ throwIn: "metric" }, { metric: "nan" }])(
    "a failing metric is reported and voids nothing: %o",
    async (info) => {
      const { rollouts, metadata } = await run({ ...info, score: 1 });
      expect(rollouts[0]).toMatchObject({ reward: 1, error: null, metrics: { length: null } });
      expect(metadata.warnings).toMatchObject([{ code: "METRIC_FAILED", name: "length", count: 1 }]);
    },
  );

  test("group scoring sees only rollouts with no error", async () => {
    const { rollouts } = await run({ throwIn: "setup" }, { peers: true, score: 0 }, { peers: true, score: 1 });
    expect(column(rollouts, "reward")).toEqual([null, 2, 3]);
  });

  test.each([{ throwIn: "group" }, { groupScores: [1] }])(
    "failed group scoring fails the whole group: %o",
    async (info) => {
      expect(column((await run(info, {})).rollouts, "error")).toMatchObject(
        Array(2).fill(refusal("REWARD_FAILED", /"peers"/)),
      );
    },
  );

  test("score grades given completions as a group, with no model", async () => {
    const env = await shared();
    const inputs = Array(4).fill({ question: "q", answer: "yes" });
    const completions = ["no", [{ role: "assistant", content: "yes" }], "no", ""];
    const { rollouts, metadata } = await env.score(inputs, completions);
    expect(column(rollouts, "advantage")).toEqual([-0.25, 0.75, -0.25, -0.25]);
    expect(metadata.pass_at_k).toEqual({ 1: 0.25, 2: 0.5, 4: 1 });
    expect((await env.score(inputs, completions, { passThreshold: 2 })).metadata.pass_at_k[4]).toBe(0);
  });

  test("a judge is reached by settings or by SDK object, and counted apart", async () => {
    const [env, judge] = [await shared({ models: ["judge"] }), await startModel(() => "0.75")];
    for (const client of [judge.options.client, new OpenAI({ baseURL: judge.baseUrl, apiKey: "x" })]) {
      const result = await env.runRollout(
        { question: "q" },
        { ...baseline, models: { judge: { client, model: "wise" } } },
      );
      expect(result).toMatchObject({
        reward: 0.75,
        token_usage: { policy: null, models: { judge: { total_tokens: 15 } } },
      });
    }
    expect(judge.requests.map(({ body }) => body.model)).toEqual(["wise", "wise"]);
    await expect(env.evaluate(judge.options)).rejects.toMatchObject(refusal("INVALID_OPTIONS", /"judge"/));
  });

  test("a judge's refused key stops the run, even if the reward catches it", async () => {
    const judge = await startModel((_, response) => send(response, 401, {}));
    const call = (await shared({ models: ["judge"] })).generate(rows({ swallow: true }), {
      ...baseline,
      models: { judge: judge.options },
    });
    await expect(call).rejects.toMatchObject({ code: "MODEL_AUTH" });
  });
});
