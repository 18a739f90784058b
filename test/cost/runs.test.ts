import { existsSync } from "node:fs";
import { join } from "node:path";
import { EnvGroup, loadRun, MultiTurnEnv, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { renderSummary } from "../../dist/src/cli/print/summary.js";
import { auditRun } from "../../dist/src/store/audit.js";
import { mergeShards } from "../../dist/src/store/merge.js";
import { copyOf, expectSound, filesOf, loadQuiz, savedRollouts } from "../store/support.js";
import { completion, send, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

/** The stand-in model's 10 tokens in and 5 out cost a cent at this price. */
const price = { input: 500, output: 1000 };
const withUsage = (text: string, usage: object | undefined) => completion(text, {}, { usage });

async function pricedQuiz(rows: number, handler?) {
  const model = await startModel(handler);
  const runDir = join(scratchDir(), "run");
  return { env: await loadQuiz({ rows }), model, runDir, options: { ...model.options, price, runDir } };
}

/** Two sources of two rows. Only the second asks the judge, `times` times a rollout. */
function loadJudged(request: object = {}, times = 1) {
  const dataset = [{ question: "a" }, { question: "b" }];
  const judge = async ({ models }) => {
    for (let asked = 0; asked < times; asked++) {
      await models.judge.client.chat.completions.create({ messages: [{ role: "user", content: "?" }], ...request });
    }
    return 1;
  };
  const baseline = () => "scripted";
  const plain = new SingleTurnEnv({ dataset, baseline, rubric: { one: () => 1 } });
  const judged = new SingleTurnEnv({ dataset, baseline, models: ["judge"], rubric: { judge } });
  return loadQuiz({}, new EnvGroup({ sources: { plain, judged } }));
}

test("cost is given for the run, each source and each role, and in progress and the summary", async () => {
  const model = await startModel();
  const models = { judge: { ...model.options, price: { input: 50, output: 100 } } };
  const costs = [];
  const onProgress = ({ costUsd }) => costs.push(costUsd);
  const options = { ...model.options, price, models, onProgress, maxConcurrent: 1 };
  const { metadata } = await (await loadJudged()).evaluate(options);
  expect(metadata).toMatchObject({
    cost_usd: 0.042,
    cost_usd_by_role: { policy: 0.04, judge: 0.002 },
    sources: { plain: { cost_usd: 0.02 }, judged: { cost_usd: 0.022 } },
  });
  expect(costs).toHaveLength(5);
  expect(costs.at(-1)).toBe(0.042);
  expect(renderSummary(metadata)).toMatch(
    /judged .* \$0\.022\n.*Cost +in all +\$0\.042\n +policy +\$0\.04 +at the given/s,
  );
});

test.each([
  ["has no price", {}, {}],
  ["is asked for another model", { price }, { model: "larger" }],
])("a judge that %s leaves unknown only the costs that it is part of", async (_, priced, request) => {
  const model = await startModel();
  const models = { judge: { ...model.options, ...priced } };
  const { metadata } = await (await loadJudged(request)).evaluate({ ...model.options, price, models });
  expect(metadata).toMatchObject({
    cost_usd: null,
    cost_usd_by_role: { policy: 0.04, judge: null },
    sources: { plain: { cost_usd: 0.02 }, judged: { cost_usd: null } },
  });
});

test("a list price's tier goes by one call's prompt, and not by a rollout's sum", async () => {
  const costOf = async (prompt_tokens: number, times: number) => {
    const model = await startModel(() => withUsage("", { prompt_tokens, completion_tokens: 0 }));
    const models = { judge: { ...model.options, model: "gemini-2.5-pro" } };
    return (await (await loadJudged({}, times)).evaluate({ model: "baseline", models })).metadata.cost_usd;
  };
  expect(await costOf(300_000, 1)).toBeGreaterThan(await costOf(150_000, 2));
  expect(await costOf(150_000, 2)).toBe(await costOf(100_000, 3));
});

test("the scripted policy is free, also under a limit", async () => {
  const { metadata } = await (await loadQuiz()).evaluate({ model: "baseline", maxCostUsd: 0.01 });
  expect(metadata.cost_usd).toBe(0);
  expect(renderSummary(metadata)).not.toContain("Cost");
});

test("hits of the reply cache are free, and leave an unknown price unknown", async () => {
  const { env, model } = await pricedQuiz(4);
  const options = { ...model.options, cache: scratchDir() };
  await env.evaluate({ ...options, numExamples: 3 });
  const { metadata } = await env.evaluate({ ...options, price });
  expect(metadata).toMatchObject({ cost_usd: 0.01, cache_hits: 3, usage: { policy: { total_tokens: 60 } } });
  expect((await env.evaluate({ ...options, price })).metadata.cost_usd).toBe(0);
  expect((await env.evaluate(options)).metadata.cost_usd).toBeNull();
});

test("one reply without usage makes the cost unknown", async () => {
  const { env, options } = await pricedQuiz(3, ({ last }) => (last === "q1" ? withUsage(last, undefined) : last));
  expect((await env.evaluate(options)).metadata.cost_usd).toBeNull();
});

test("what failed rollouts cost stays counted after resuming and merging", async () => {
  let failures = 2;
  const { model, options } = await pricedQuiz(4, ({ last }) => {
    if (last !== "q0" || failures === 0) return last;
    failures--;
    return "unplayable";
  });
  const respond = ({ text, stop }) => {
    if (text === "unplayable") throw new Error("cannot play this");
    return stop();
  };
  const dataset = ["q0", "q1", "q2", "q3"].map((question) => ({ question }));
  const env = await loadQuiz({}, new MultiTurnEnv({ dataset, respond, rubric: { one: () => 1 } }));
  const first = { ...options, shard: { index: 1, count: 2 }, resume: true };
  expect((await env.evaluate(first)).metadata).toMatchObject({ num_errors: 1, cost_usd: 0.02 });
  await expect(env.evaluate({ ...first, maxCostUsd: 0.02 })).rejects.toMatchObject({ code: "COST_LIMIT_REACHED" });
  expect((await env.evaluate(first)).metadata).toMatchObject({ num_errors: 1, cost_usd: 0.03 });
  expect((await env.evaluate({ ...first, price: undefined })).metadata).toMatchObject({
    num_errors: 0,
    cost_usd: 0.04,
  });

  const second = { ...options, shard: { index: 2, count: 2 }, runDir: scratchDir(), resume: true };
  await env.evaluate(second);
  const merged = scratchDir();
  const metadata = await mergeShards([first.runDir, second.runDir], merged);
  expect(metadata).toMatchObject({
    cost_usd: 0.06,
    usage: { policy: { total_tokens: 90 } },
    discarded: { calls: 2, cost_usd: 0.02, usage: { policy: { total_tokens: 30 } } },
  });
  expect(renderSummary(metadata)).toMatch(/Thrown away +2 model calls, 30 tokens, \$0\.02/);
  expect(model.requests).toHaveLength(6);
  await expectSound(merged, 4);

  const repriced = await env.evaluate({ ...second, price: { input: 1000, output: 2000 } });
  expect(repriced.metadata.cost_usd).toBe(0.04);
  expect((await mergeShards([first.runDir, second.runDir], scratchDir())).cost_usd).toBeNull();
});

test("the call that asks whether a failing server answers anything is counted", async () => {
  const { env, options } = await pricedQuiz(1, ({ last }, response) =>
    last === "ping" ? last : send(response, 500, "no"),
  );
  const { metadata } = await env.evaluate({ ...options, maxModelRetries: 1 });
  expect(metadata).toMatchObject({ num_errors: 1, cost_usd: 0.01, discarded: { calls: 1 } });
});

test("a limit stops a run within one group, loses no call, and counts what a resumed run has spent", async () => {
  const { env, model, options, runDir } = await pricedQuiz(100);
  const resumed = (maxCostUsd: number) => env.evaluate({ ...options, resume: true, rolloutsPerExample: 2, maxCostUsd });
  const stop = { code: "COST_LIMIT_REACHED", runDir, message: expect.stringMatching(/\$0\.56.*\$0\.55.*maxCostUsd/) };
  await expect(resumed(0.55)).rejects.toMatchObject(stop);
  await expect(resumed(0.55)).rejects.toMatchObject(stop);
  expect(model.requests).toHaveLength(56);
  expect((await loadRun(runDir)).metadata.cost_usd).toBe(0.56);
  expect((await resumed(1.99)).metadata.cost_usd).toBe(2);
  expect(model.requests).toHaveLength(200);
  await expectSound(runDir, 200);
});

test("a limit that is far away holds back nothing after the first group", async () => {
  const { env, model, options } = await pricedQuiz(41, async ({ last }) => {
    if (last !== "q0") await expect.poll(() => model.requests.length).toBe(41);
    return last;
  });
  expect((await env.evaluate({ ...options, maxCostUsd: 100 })).metadata.num_errors).toBe(0);
  expect(model.load.peak).toBe(40);
});

test("a stream gives what was paid for, and then the limit's error", async () => {
  const { env, options } = await pricedQuiz(10);
  const rows = [];
  const read = async () => {
    for await (const { rollouts } of env.stream({ ...options, maxCostUsd: 0.03 })) rows.push(rollouts[0].row);
  };
  await expect(read()).rejects.toMatchObject({ code: "COST_LIMIT_REACHED" });
  expect(rows).toEqual([0, 1, 2]);
});

test("a limit stops at the first reply without usage", async () => {
  const { env, model, options, runDir } = await pricedQuiz(10, ({ last }) => withUsage(last, undefined));
  await expect(env.evaluate({ ...options, maxCostUsd: 5 })).rejects.toMatchObject({ code: "COST_UNKNOWN", runDir });
  expect(model.requests).toHaveLength(1);
  expect((await env.evaluate({ ...options, resume: true })).metadata).toMatchObject({ num_resumed: 1, cost_usd: null });
});

test("a limit without every price is refused before a call is made or a file is touched", async () => {
  const { env, model, runDir } = await pricedQuiz(2);
  const limited = { ...model.options, runDir, resume: true, maxCostUsd: 1 };
  const refusal = (pattern: RegExp) => ({ code: "INVALID_OPTIONS", message: expect.stringMatching(pattern) });
  await expect(env.evaluate(limited)).rejects.toMatchObject(refusal(/the policy is unknown/));
  const judged = (await loadJudged()).evaluate({ ...limited, price, models: { judge: model.options } });
  await expect(judged).rejects.toMatchObject(refusal(/"judge" is unknown/));
  expect(model.requests).toEqual([]);
  expect(existsSync(runDir)).toBe(false);

  await env.evaluate({ ...model.options, runDir });
  const before = filesOf(runDir);
  await expect(env.evaluate(limited)).rejects.toMatchObject(refusal(/the policy is unknown/));
  expect(filesOf(runDir)).toEqual(before);
});

test.each([
  [{ price: { input: 2 } }, /price\.output must be dollars a million/],
  [{ price: { ...price, input: -1 } }, /price\.input must be/],
  [{ price: { ...price, cachedInput: 1 } }, /Did you mean "cached_input"/],
  [{ price: 2 }, /price must be an object/],
  [{ maxCostUsd: 0 }, /maxCostUsd must be a number of dollars above 0/],
  [{ maxCostUsd: Number.NaN }, /maxCostUsd must be/],
])("%j is refused", async (options, message) => {
  await expect((await loadQuiz()).evaluate({ model: "baseline", ...options })).rejects.toThrow(message);
});

test("a feed refuses a limit", async () => {
  const env = await loadQuiz();
  expect(() => env.batches({ model: "baseline", batchSize: 1, maxCostUsd: 1 })).toThrow(/maxCostUsd must be left out/);
});

test("an earlier run has empty values, and is priced from its totals once it is resumed with a price", async () => {
  const runDir = copyOf(fixture("runs/v1/finished"));
  const empty = { cached_tokens: 0, reasoning_tokens: 0 };
  expect((await loadRun(runDir)).metadata).toMatchObject({ cost_usd: null, prices: null, usage: { policy: empty } });
  const [rollout] = await savedRollouts(runDir);
  expect(rollout.token_usage.policy).toMatchObject(empty);
  expect(rollout.trajectory[0].usage).toMatchObject(empty);

  const { usage } = (await loadRun(runDir)).metadata;
  const tokens = { token_ids: [2], logprobs: { content: [{ token: "0", logprob: -1 }] } };
  const model = await startModel(() => completion("0", tokens, { prompt_token_ids: [1] }));
  const env = await loadQuiz({}, fixture("runs/v1/sums.mjs"));
  const options = { ...model.options, rolloutsPerExample: 2, returnTokens: true, runDir, resume: true };
  const { metadata } = await env.evaluate({ ...options, price: { input: 1, output: 1 } });
  expect(metadata.cost_usd).toBe((usage.policy.total_tokens + 15) / 1e6);
  expect(metadata.usage.policy).toMatchObject(empty);
  expect((await auditRun(runDir)).problems).toEqual([]);
});
