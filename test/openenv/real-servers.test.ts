import { join } from "node:path";
import { EnvClient } from "rollpool";
import { afterAll, expect, onTestFinished, type TestContext, test, vi } from "vitest";
import { openSocket } from "../serve/sockets.js";
import { startModel, toolCall } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { evaluate, inTurn } from "./evaluate.js";
import { needsOpenEnv, PYTHON_TIMEOUT_MS, startServers } from "./python.js";

vi.setConfig({ testTimeout: PYTHON_TIMEOUT_MS });

let shared: ReturnType<typeof startServers> | undefined;
afterAll(async () => void (await (await shared)?.kill()));

async function urlOf(context: TestContext, name: string) {
  shared ??= startServers(needsOpenEnv(context));
  return `${(await shared).url}/${name}`;
}
const add = (amount: unknown) => JSON.stringify({ amount });

test("a JSON action's schema is shown, a mistake goes back to the model, and step rewards are recorded", async (context) => {
  const args = { url: await urlOf(context, "counter"), seed: 7, reset: { start: 1 }, systemPrompt: "Count." };
  const policy = inTurn("Hmm.", add("many"), `I add ${add(2)}`, add(8));
  const { first, answers, steps } = await evaluate(args, policy);
  expect(first.prompt[0]).toEqual({ role: "system", content: "Count." });
  expect(first.prompt[1].content).toMatch(/{"count":1,"seed":7}.*"amount"/s);
  expect(answers).toEqual([
    expect.stringMatching(/^Error: .*JSON object/),
    expect.stringMatching(/^Error: amount: .*integer/),
    '{"count":3,"seed":7}',
    '{"count":11,"seed":7}',
  ]);
  expect(steps).toEqual([0, 0, 2, 8]);
  expect(first).toMatchObject({ reward: 10, stop_condition: "env_stopped", metrics: { done: 1, rewarded_steps: 2 } });
  expect((await evaluate({ ...args, reward: "last" }, policy)).first.reward).toBe(8);
});

test("groups on two workers share a server with one slot, though no episode ends by itself", async (context) => {
  const args = { url: await urlOf(context, "counter"), episodes: 3, maxTurns: 2 };
  const model = await startModel(() => add(1));
  const env = await EnvClient.load("openenv", args, { numWorkers: 2 });
  onTestFinished(() => env.close());
  const { rollouts } = await env.evaluate({ ...model.options, rolloutsPerExample: 3 });
  expect(rollouts.map(({ reward, stop_condition }) => [reward, stop_condition])).toEqual(
    Array(9).fill([2, "max_turns_reached"]),
  );
  for (const { prompt, seed } of rollouts) expect(prompt[0].content).toContain(`"seed":${seed}}`);
});

test("the wait for a full server ends at the rollout's deadline", async (context) => {
  const url = await urlOf(context, "counter");
  await expect.poll(async () => (await (await openSocket(`${url}/ws`)).ask("reset")).done).toBe(false);
  const { first, model } = await evaluate({ url }, () => add(10), { timeoutMs: 300 });
  expect(first).toMatchObject({ reward: null, error: { code: "TIMEOUT" } });
  expect(model.requests).toEqual([]);
});

test("a dataset's columns go to the reset", async (context) => {
  const dir = scratchDir();
  writeFiles(dir, { "rows.jsonl": '{"start": 4, "prompt": "Go."}\n{"start": 5, "seed": 9}\n' });
  const args = { url: await urlOf(context, "counter"), dataset: join(dir, "rows.jsonl"), seed: null };
  const { rollouts } = await evaluate(args, () => add(10));
  expect(rollouts.map(({ prompt }) => prompt[0].content)).toEqual([
    expect.stringMatching(/^Go\.\s+{"count":4,"seed":null}/),
    expect.stringMatching(/^Begin\.\s+{"count":5,"seed":9}/),
  ]);
});

test("a step that throws fails its rollout, and frees the slot for its group", async (context) => {
  const { rollouts } = await evaluate({ url: await urlOf(context, "counter") }, () => add(-1), {
    rolloutsPerExample: 2,
  });
  const failed = { reward: null, error: { code: "ENV_ERROR", message: expect.stringContaining("the counter broke") } };
  expect(rollouts).toMatchObject([failed, failed]);
});

test("a reply is a text action, and only the new part of a history is shown", async (context) => {
  const policy = inTurn("crow", "crow", "<think>Tall.</think> heron");
  const { first, answers, steps } = await evaluate({ url: await urlOf(context, "arena") }, policy);
  expect(first.prompt).toEqual([{ role: "user", content: "Guess the bird." }]);
  expect(answers).toEqual(["crow is wrong.", "crow is wrong.", "heron is right."]);
  expect(steps).toEqual([0, 0, 1]);
});

const calls = inTurn(
  toolCall("add", { amount: "x" }),
  toolCall("add", { amount: 3 }),
  toolCall("add", { amount: 6 }),
  "Done.",
);

test.for([
  ["tools", [0, 0.5, 0.5], 1],
  ["steps", [0, 0.5, 0.5], 1],
  ["rpc", [0, 0, 0, 0], 0],
] as const)("MCP tools are the model's tools: %s", async ([name, rewards, reward], context) => {
  const { first, answers, steps, model } = await evaluate(
    { url: await urlOf(context, name), reset: { start: 1 } },
    calls,
  );
  const parameters = { type: "object", properties: { amount: { type: "integer" } }, required: ["amount"] };
  expect(model.requests[0].body.tools).toMatchObject([
    { function: { name: "add", description: "Adds to the count.", parameters } },
  ]);
  expect(first.prompt[0].content).toContain("Count to 10.");
  expect(answers).toEqual([expect.stringMatching(/^Error: .*integer/s), "4", "10"]);
  expect([steps, first.reward]).toEqual([rewards, reward]);
});

test("a server that is killed mid-episode gives SESSION_LOST and no reward, and then does not load", async (context) => {
  const { url, kill } = await startServers(needsOpenEnv(context));
  onTestFinished(async () => void (await kill()));
  let waiting = 0;
  const play = (name: string, reply: unknown) =>
    evaluate({ url: `${url}/${name}` }, async ({ body }) => {
      if (body.messages.length === 1) return reply;
      waiting++;
      await expect.poll(() => waiting).toBe(2);
      await kill();
      return reply;
    });
  for (const { first } of await Promise.all([play("counter", add(1)), play("tools", toolCall("add", { amount: 1 }))]))
    expect(first).toMatchObject({ reward: null, error: { code: "SESSION_LOST" } });
  await expect(play("counter", "")).rejects.toMatchObject({
    code: "HOST_UNAVAILABLE",
    message: expect.stringMatching(/cannot be reached .*ECONNREFUSED.* correct "url"/),
  });
});
