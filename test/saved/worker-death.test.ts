import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { isolations, loadPool } from "../support/backends.js";
import { scratchDir } from "../support/scratch.js";
import { A_MOMENT_MS, repliesOf, startSampler, TALKER, TOKENS_A_CALL } from "./talker.js";

const exitOnce = (afterTurn: number) => ({ how: "exit", afterTurn, once: join(scratchDir(), "died") });

test("100 rollouts are killed half done: each goes on from its own replies, and none is bought again", async () => {
  const model = await startSampler(({ last }) => last === "turn 5");
  const env = await loadPool(TALKER, { rows: 25, turns: 10 }, { numWorkers: 1 });
  const run = env.evaluate({ ...model.options, rolloutsPerExample: 4, maxConcurrent: 100 });
  await expect.poll(() => model.held.length).toBe(100);
  await sleep(2 * A_MOMENT_MS);
  model.open();
  process.kill(env.stats().workers[0]?.pid ?? Number.NaN, "SIGKILL");
  const { rollouts, metadata } = await run;
  expect(rollouts.map(({ attempts }) => attempts)).toEqual(new Array(100).fill(2));
  expect(model.served).toHaveLength(1000);
  expect(repliesOf(rollouts).sort()).toEqual(model.served.toSorted());
  expect(metadata).toMatchObject({ cost_usd: 1000, discarded: { calls: 0, cost_usd: 0 } });
});

describe.each(isolations)("a worker that exits, on a %s pool", (isolation) => {
  test("saves even the replies of a young group, and an agent's repeated request gets each sample once", async () => {
    const model = await startSampler();
    const env = await loadPool(TALKER, { turns: 4, agent: true, death: exitOnce(3) }, { isolation, numWorkers: 1 });
    const client = new OpenAI({ baseURL: model.baseUrl, apiKey: "none" });
    const { rollouts } = await env.evaluate({ ...model.options, client });
    expect(rollouts[0]?.attempts).toBe(2);
    expect(repliesOf(rollouts)).toEqual(["sample 0", "sample 1", "sample 2", "sample 3"]);
  });
});

test("a rollout that diverges calls the model, and what it leaves unused is counted as thrown away", async () => {
  const model = await startSampler();
  const env = await loadPool(TALKER, { turns: 5, divergesAt: 2, death: exitOnce(4) }, { numWorkers: 1 });
  const { rollouts, metadata } = await env.evaluate(model.options);
  expect(repliesOf(rollouts)).toEqual([0, 1, 4, 5, 6].map((number) => `sample ${number}`));
  expect(rollouts[0]?.token_usage.policy?.total_tokens).toBe(5 * TOKENS_A_CALL);
  expect(metadata).toMatchObject({
    usage: { policy: { total_tokens: 7 * TOKENS_A_CALL } },
    cost_usd: 7,
    discarded: { calls: 2, cost_usd: 2, usage: { policy: { total_tokens: 2 * TOKENS_A_CALL } } },
  });
});

test("a retry saves each reply before it acts on it, and a group that is given up is counted", async () => {
  const model = await startSampler();
  const death = { how: "kill", afterTurn: 2 };
  const env = await loadPool(TALKER, { death }, { numWorkers: 1, maxWorkerAttempts: 3 });
  const { rollouts, metadata } = await env.evaluate(model.options);
  expect(rollouts[0]?.error?.code).toBe("WORKER_CRASHED");
  // The first attempt was too young to save anything, unless this machine is very busy.
  expect(model.served.length).toBeLessThanOrEqual(4);
  expect(metadata).toMatchObject({ cost_usd: 2, discarded: { calls: 2 } });
});

test("past limits.maxSavedReplyBytes, replies are bought again, with a notice, and are still counted", async () => {
  const model = await startSampler();
  const limits = { maxSavedReplyBytes: 300 };
  const env = await loadPool(TALKER, { turns: 4, death: exitOnce(3) }, { numWorkers: 1, limits });
  const notices: string[] = [];
  env.on("notice", ({ code }) => notices.push(code));
  const { rollouts, metadata } = await env.evaluate(model.options);
  expect(repliesOf(rollouts)).toEqual([0, 3, 4, 5].map((number) => `sample ${number}`));
  expect(metadata).toMatchObject({ cost_usd: 6, discarded: { calls: 2 } });
  expect(notices).toEqual(["REPLIES_NOT_SAVED"]);
});
