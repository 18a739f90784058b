// The released commit 03e6d3d, built from the repository's history, works with today's code in both directions.

import { execFile } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import * as today from "rollpool";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { anthropic, startApi } from "../support/apis/server.js";
import { take } from "../support/feeds.js";
import { imagePart, png } from "../support/images.js";
import { completion, send, startModel } from "../support/model-server.js";
import { missing } from "../support/needs.js";
import { fixture } from "../support/scratch.js";
import { replyTo } from "./wire/replies.mjs";

const BUILDER = fileURLToPath(new URL("../../scripts/build-release.js", import.meta.url));
/** The builder's exit code when the clone lacks the commit. */
const NO_COMMIT = 2;
/** The first build installs the release's dependencies. */
const BUILD_TIMEOUT_MS = 600_000;

let release: typeof today | undefined;
let folder: string;
let quiz: string;

async function importRelease() {
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [BUILDER]);
    return await import(pathToFileURL(join(stdout.trim(), "dist/src/index.js")).href);
  } catch (error) {
    if (error.code === NO_COMMIT) return undefined;
    throw error;
  }
}

beforeAll(async () => {
  // Outside this repository, the quiz's import of "rollpool" finds whichever version loads it.
  folder = mkdtempSync(join(tmpdir(), "rollpool-both-ways-"));
  quiz = join(folder, "quiz.mjs");
  copyFileSync(new URL("wire/quiz.mjs", import.meta.url), quiz);
  release = await importRelease();
}, BUILD_TIMEOUT_MS);
afterAll(() => rmSync(folder, { recursive: true, force: true }));

beforeEach((context) => {
  if (!release) missing(context, "the released commit 03e6d3d in this clone's history (git fetch --unshallow)");
});

const rewardsOf = ({ rollouts }) => rollouts.map(({ reward }) => reward);
const firstRow = (count: number) => Array(count).fill({ question: "Double 1", answer: "2" });
const startQuizModel = () => startModel(({ last }) => replyTo(last));

test("the release refuses a feed's record, and leaves it as it was", async () => {
  const runDir = join(folder, "feed");
  const options = { ...(await startQuizModel()).options, runDir, resume: true };
  const env = await today.loadEnvironment(quiz);
  const released = await release.loadEnvironment(quiz);
  onTestFinished(() => Promise.all([env.close(), released.close()]));
  await take(env.batches({ ...options, batchSize: 2 }), 1);
  await expect(release.loadRun(runDir)).rejects.toMatchObject({
    code: "RUN_UNREADABLE",
    message: expect.stringContaining("method"),
  });
  await expect(released.evaluate(options)).rejects.toMatchObject({ code: "RUN_UNREADABLE" });
  await expect(released.evaluate({ ...options, resume: false })).rejects.toMatchObject({ code: "RUN_EXISTS" });
  expect((await take(env.batches({ ...options, batchSize: 2 }), 1))[0].index).toBe(1);
});

test("a feed on a released host refuses the steering that the host would ignore", async () => {
  const host = await release.EnvServer.start(quiz, {}, { port: 0, numWorkers: 1 });
  const env = await today.EnvClient.connect(host.url);
  onTestFinished(() => env.close().then(() => host.close()));
  const options = { ...(await startQuizModel()).options, batchSize: 2, rolloutsPerExample: 2 };
  const refused = { code: "PROTOCOL_ERROR", message: expect.stringContaining("Upgrade it") };
  await expect(take(env.batches({ ...options, reseedEachPass: true }), 1)).rejects.toMatchObject(refused);
  for (const changes of [{ model: "other" }, { samplingArgs: { temperature: 1 } }, { retire: [0] }]) {
    const feed = env.batches(options);
    feed.steer(changes);
    await expect(take(feed, 1)).rejects.toMatchObject(refused);
  }
});

test("a feed on a released host says that its steps have no version", async () => {
  const host = await release.EnvServer.start(quiz, {}, { port: 0, numWorkers: 1 });
  const env = await today.EnvClient.connect(host.url);
  onTestFinished(() => env.close().then(() => host.close()));
  const codes: string[] = [];
  const options = { ...(await startQuizModel()).options, onNotice: ({ code }) => codes.push(code) };
  const [{ rollouts }] = await take(env.batches({ ...options, batchSize: 1 }), 1);
  expect(rollouts).toMatchObject([{ policy_version: 0, trajectory: [{ policy_version: null, actor: null }] }]);
  expect(codes).toContain("NO_STEP_VERSIONS");
});

test("a released client is refused self-play, since it would join the actors' tokens", async () => {
  const host = await today.EnvServer.start(fixture("conformance/nim.mjs"), {}, { port: 0, numWorkers: 1 });
  const env = await release.EnvClient.connect(host.url);
  onTestFinished(() => env.close().then(() => host.close()));
  await expect(env.evaluate((await startModel()).options)).rejects.toThrow(/several actors.*Upgrade/);
});

describe.each([
  ["today's client on a released host", () => ({ EnvClient: today.EnvClient, EnvServer: release.EnvServer })],
  ["a released client on today's host", () => ({ EnvClient: release.EnvClient, EnvServer: today.EnvServer })],
])("%s", (_, versions) => {
  let host: today.EnvServer;
  let env: today.EnvClient;

  async function startPair(args, options = {}) {
    const { EnvClient, EnvServer } = versions();
    const host = await EnvServer.start(quiz, args, { port: 0, numWorkers: 1, ...options });
    return { host, env: await EnvClient.connect(host.url) };
  }

  beforeAll(async () => {
    if (release) ({ host, env } = await startPair({}));
  });
  afterAll(async () => {
    await env?.close();
    await host?.close();
  });

  test("evaluates the dataset, and saves a run that opens", async () => {
    const runDir = mkdtempSync(join(folder, "run-"));
    const outputs = await env.evaluate({ model: "baseline", rolloutsPerExample: 2, runDir });
    expect(rewardsOf(outputs)).toEqual([0, 0, 1, 1, 0, 0]);
    expect(outputs.metadata).toMatchObject({ num_rollouts: 6, num_errors: 0, avg_reward: expect.closeTo(1 / 3) });
    expect((await today.loadRun(runDir)).metadata).toMatchObject({
      num_rollouts: 6,
      avg_reward: expect.closeTo(1 / 3),
    });
  });

  test("gives every rollout of a group its whole image", async () => {
    const prompt = [{ role: "user", content: [imagePart(png("cat")), { type: "text", text: "Double 1" }] }];
    const model = await startModel(() => "2");
    const rollouts = await env.runGroup(Array(3).fill({ prompt, answer: "2" }), model.options);
    expect(rollouts.map((rollout) => rollout.prompt.at(-1))).toEqual(Array(3).fill(prompt[0]));
  });

  test("scores completions, and tells a failure from a zero", async () => {
    const outputs = await env.score(firstRow(3), ["2", "5", "13"]);
    expect(rewardsOf(outputs)).toEqual([1, 0, null]);
    expect(outputs.rollouts[2].error.message).toContain("The rubric cannot score 13.");
  });

  test("resumes a run with a failed rollout", async () => {
    const replies = ["13", "2", "13", "2"];
    const model = await startModel(({ body }) => (body.seed === 0 ? replies.shift() : replies.pop()));
    const runDir = mkdtempSync(join(folder, "run-"));
    const options = { ...model.options, samplingArgs: { seed: 0 }, numExamples: 1, rolloutsPerExample: 2, runDir };
    expect(rewardsOf(await env.evaluate(options))).toEqual([null, 1]);
    // The released host plays the good rollout again too, and this time it fails. Only today's client keeps the first.
    const resumed = await env.evaluate({ ...options, resume: true });
    const isToday = versions().EnvClient === today.EnvClient;
    expect(rewardsOf(resumed)).toEqual(isToday ? [1, 1] : [1, null]);
    if (isToday) expect(resumed.metadata).toMatchObject({ num_resumed: 1, usage: { policy: { total_tokens: 60 } } });
  });

  test("reads the dataset", async () => {
    expect(await env.getDataset({ shuffleSeed: 7, numExamples: 2 })).toMatchObject([
      { example_id: 2, question: "Double 3", answer: "6", info: { mark: "é✓" } },
      { example_id: 0, question: "Double 1", answer: "2", info: { mark: "é✓" } },
    ]);
  });

  test("shows the host's workers", () => {
    expect(env.stats()).toMatchObject({ workers: [{ pid: null }], queued: expect.any(Number) });
  });

  test("relays model calls to a client object", async () => {
    const requests = [];
    const create = async (request) => {
      requests.push(request);
      return completion(replyTo(request.messages.at(-1).content));
    };
    const client = { chat: { completions: { create } } };
    const outputs = await env.evaluate({ client, model: "mine", samplingArgs: { temperature: 0.5 } });
    expect(rewardsOf(outputs)).toEqual([1, 1, 0]);
    expect(requests).toMatchObject(Array(4).fill({ model: "mine", temperature: 0.5 }));
  });

  test("the host calls the policy that it allows, and relays the judge", async () => {
    const policy = await startQuizModel();
    const judge = await startQuizModel();
    const judged = await startPair({ judged: true }, { allowModels: [{ baseUrl: policy.baseUrl }] });
    onTestFinished(async () => {
      await judged.env.close();
      await judged.host.close();
    });
    const outputs = await judged.env.runGroup(firstRow(1), {
      client: { baseUrl: policy.baseUrl, apiKey: "only-the-client-has-this" },
      model: "stand-in",
      models: { judge: judge.options },
    });
    expect(outputs).toMatchObject([{ reward: 1.5, metrics: { correct: 1, liked: 0.5 } }]);
    expect(policy.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
    expect(judge.requests.map(({ last }) => last)).toEqual(["Rate 2"]);
  });

  test("spreads rollouts over replicas", async () => {
    const replicas = [await startModel(() => "2"), await startModel(() => "3")];
    const client = { baseUrl: replicas.map(({ baseUrl }) => baseUrl) };
    const outputs = await env.generate(firstRow(6), { client, model: "stand-in" });
    expect(outputs.metadata).toMatchObject({ num_rollouts: 6, num_errors: 0 });
    expect(new Set(rewardsOf(outputs))).toEqual(new Set([0, 1]));
  });

  test("keeps to requestsPerMinute", async () => {
    const model = await startQuizModel();
    const startedAt = performance.now();
    const outputs = await env.generate(firstRow(5), { ...model.options, requestsPerMinute: 300 });
    // Five calls have four gaps of 200 ms. This is only a lower bound, which no slow machine can break.
    expect(performance.now() - startedAt).toBeGreaterThan(750);
    expect(rewardsOf(outputs)).toEqual([1, 1, 1, 1, 1]);
  });

  test("runs fewer rollouts at once after a server's 429s", async () => {
    const limit = 8;
    const inputs = Array.from({ length: limit + 1 }, (_, at) => ({ question: `Row ${at}`, answer: "2" }));
    const turnedAway = new Set();
    const held = [];
    let done = 0;
    let doneBeforeLastRow = 0;
    // Each of the first rows is turned away once, and then held until the test lets it finish.
    const model = await startModel(({ last }, response) => {
      if (last === `Row ${limit}`) {
        doneBeforeLastRow = done;
        return "2";
      }
      if (turnedAway.has(last)) return new Promise((resolve) => held.push(resolve));
      turnedAway.add(last);
      return send(response, 429, {}, { "retry-after-ms": "1" });
    });
    const onProgress = (progress) => {
      done = progress.done;
    };
    const run = env.generate(inputs, { ...model.options, initialInflight: limit, maxInflight: limit, onProgress });
    await expect.poll(() => held.length).toBe(limit);
    for (const [at, finish] of held.entries()) {
      finish("2");
      await expect.poll(() => done).toBeGreaterThan(at);
    }
    expect(rewardsOf(await run)).toEqual(Array(inputs.length).fill(1));
    // With its limit still at 8, the client would have started the last row as soon as one rollout had ended.
    expect(doneBeforeLastRow).toBeGreaterThan(2);
  });

  test("cancels a call, and hangs up on its model", async () => {
    const model = await startModel(() => undefined);
    const controller = new AbortController();
    const outcome = env.runGroup(firstRow(1), { ...model.options, signal: controller.signal }).catch((error) => error);
    await expect.poll(() => model.requests.length).toBe(1);
    controller.abort();
    expect(await outcome).toMatchObject({ code: "CANCELLED" });
    await expect.poll(() => model.requests[0].dropped).toBe(true);
  });

  test("feeds batches to a trainer", async () => {
    const model = await startQuizModel();
    const feed = env.batches({ ...model.options, batchSize: 2, rolloutsPerExample: 2, maxConcurrent: 2 });
    const rewards = [];
    for await (const batch of feed) {
      rewards.push(rewardsOf(batch));
      feed.setPolicyVersion(rewards.length);
      if (rewards.length === 3) break;
    }
    expect(rewards.flat()).toEqual([1, 1, 1, 1, 0, 0]);
    expect(feed.position).toMatchObject({ batches: 3, policy_version: 3 });
  });
});

describe("a definition that the other version made", () => {
  const question = { question: "Double 1", answer: "2" };
  const common = { baseline: () => "2", rubric: { correct: ({ text, answer }) => text === answer } };
  const askThroughClient = ({ client, prompt }) => client.chat.completions.create({ messages: prompt });
  const askThroughFetch = ({ clientOptions, prompt }) =>
    clientOptions.fetch(`${clientOptions.baseURL}/chat/completions`, {
      method: "POST",
      body: JSON.stringify({ messages: prompt }),
    });

  async function play(runner, definition) {
    const env = await runner.loadEnvironment(definition);
    onTestFinished(() => env.close());
    return env.runRollout(question, { model: "baseline" });
  }

  test.each([
    ["SingleTurnEnv", {}],
    ["MultiTurnEnv", { respond: ({ stop }) => stop() }],
    ["ToolEnv", { tools: {} }],
    ["GymEnv", { reset: () => "Go.", step: () => ({ observation: "Over.", done: true }) }],
    ["AgentEnv", { run: askThroughClient }],
  ])("a %s runs in both directions", async (kind, options) => {
    const defineWith = (version) => new version[kind]({ ...common, ...options });
    expect(await play(today, defineWith(release))).toMatchObject({ reward: 1, error: null });
    expect(await play(release, defineWith(today))).toMatchObject({ reward: 1, error: null });
  });

  test("the release fails a rollout whose tools depend on the row, and does not play it without them", async () => {
    const { reward, error } = await play(release, new today.ToolEnv({ ...common, tools: () => ({}) }));
    expect(reward).toBeNull();
    expect(error.message).toContain("needs a newer copy of rollpool");
  });

  test("a released agent that uses clientOptions runs today", async () => {
    const definition = new release.AgentEnv({ ...common, run: askThroughFetch });
    expect(await play(today, definition)).toMatchObject({ reward: 1, error: null });
  });

  test.each([
    ["clientOptions", askThroughFetch],
    ["endpoint", ({ endpoint }) => endpoint()],
  ])("today's agent is told that the release cannot supply its %s", async (_, run) => {
    const { reward, error } = await play(release, new today.AgentEnv({ ...common, run }));
    expect(reward).toBeNull();
    expect(error.message).toContain("Run it with the copy that it imports");
  });
});

test("a released host that allows a URL relays another provider's calls to it, and does not make them as chat", async () => {
  const { baseUrl, client, requests } = await startApi(anthropic, ({ last }) => replyTo(last));
  const host = await release.EnvServer.start(quiz, {}, { port: 0, numWorkers: 1, allowModels: [{ baseUrl }] });
  const env = await today.EnvClient.connect(host.url);
  onTestFinished(() => env.close().then(() => host.close()));
  const outputs = await env.runGroup(firstRow(1), { client: { ...client, apiKey: "the-clients-key" }, model: "m" });
  expect(outputs).toMatchObject([{ reward: 1 }]);
  expect(requests.map(({ headers }) => headers["x-api-key"])).toEqual(["the-clients-key"]);
});
