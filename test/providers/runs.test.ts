// Providers in whole runs: the command, plans, the cache, resuming and hosts.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ClusterNode } from "../../dist/src/serve/node/cluster-node.js";
import { SCRIPTED } from "../conformance/suite.js";
import { SIGNATURE } from "../support/apis/api.js";
import { anthropic, apis, chat, google, packagedApis, responses, startApi } from "../support/apis/server.js";
import { connect, startHost } from "../support/backends.js";
import { runCli, startCli } from "../support/cli.js";
import { send } from "../support/model-server.js";
import { needsShared } from "../support/needs.js";
import { checkout, writeFiles } from "../support/program.js";
import { needsRedis, startRedis } from "../support/redis.js";
import { scratchDir } from "../support/scratch.js";

const rows = ["a", "b"].map((question) => ({ question, answer: question }));
const env = await loadEnvironment(SCRIPTED, { rows });
afterAll(() => env.close());
const evalScripted = ["eval", SCRIPTED, "-a", JSON.stringify({ rows }), "-m", "m", "--json"];

test.for(apis)("the GSM8K replay gives 742 through $provider", async (api, context) => {
  const dataset = needsShared(context, "data/gsm8k/test.jsonl");
  const lines = readFileSync(needsShared(context, "data/gsm8k/example_model_solutions.jsonl"), "utf8").trimEnd();
  const solutions = lines.split("\n").map((line) => JSON.parse(line));
  const byQuestion = new Map(solutions.map((row) => [row.question, row["175b_verification"].solution]));
  const { baseUrl } = await startApi(api, ({ last }) => byQuestion.get(last) ?? "");

  const flags = ["--provider", api.provider, "-b", baseUrl, "-m", "replay", "-w", "1", "--json"];
  const { status, stdout, stderr } = await runCli(["eval", "gsm8k", "-a", JSON.stringify({ dataset }), ...flags]);

  expect(status, stderr).toBe(0);
  const { avg_reward, ...metadata } = JSON.parse(stdout);
  expect(metadata).toMatchObject({ provider: api.provider, num_rollouts: 1319, num_errors: 0, warnings: [] });
  expect(avg_reward * 1319).toBeCloseTo(742, 6);
});

test("a run loads only its own provider's package, and chat loads none", async () => {
  const hooks = `import { appendFileSync } from "node:fs";
    export const load = (url, context, next) => (appendFileSync("loaded.txt", url + "\\n"), next(url, context));`;
  const register = 'import { register } from "node:module"; register("./hooks.mjs", import.meta.url);';
  const packagesLoadedBy = async (api) => {
    const cwd = scratchDir();
    writeFiles(cwd, { "hooks.mjs": hooks, "register.mjs": register });
    const { baseUrl } = await startApi(api);
    const flags = ["--provider", api.provider, "-b", baseUrl, "-w", "0"];
    const { status } = await runCli([...evalScripted, ...flags], {
      cwd,
      env: { NODE_OPTIONS: "--import=./register.mjs" },
    });
    expect(status).toBe(0);
    return readFileSync(join(cwd, "loaded.txt"), "utf8").match(/@ai-sdk\/(?!provider)[\w-]+/g);
  };
  expect(await packagesLoadedBy(chat)).toBeNull();
  expect(await packagesLoadedBy(google)).toEqual(["@ai-sdk/google"]);
});

test("a worker loads an ESM-only provider package from the user's project", async () => {
  const cwd = scratchDir();
  const compatible = join(checkout, "node_modules/@ai-sdk/openai-compatible/dist/index.mjs");
  writeFiles(join(cwd, "node_modules/my-provider"), {
    "package.json": JSON.stringify({ name: "my-provider", type: "module", exports: { import: "./index.js" } }),
    "index.js": `import { createOpenAICompatible } from ${JSON.stringify(compatible)};
      export const createMine = (settings) => createOpenAICompatible({ name: "mine", ...settings });`,
  });
  const { baseUrl, requests } = await startApi(chat);
  const flags = ["--provider", "my-provider", "-b", baseUrl, "-w", "1", "-S", '{"min_p": 0.1, "stream": true}'];
  const { stdout, stderr } = await runCli([...evalScripted, ...flags], { cwd, env: { OPENAI_API_KEY: "not-for-it" } });
  expect(JSON.parse(stdout), stderr).toMatchObject({ provider: "my-provider", avg_reward: 1, warnings: [] });
  expect(requests[0].body).toMatchObject({ min_p: 0.1, stream: true });
  expect(requests[0].headers).not.toHaveProperty("authorization");
});

test("a plan names a provider for the policy and for a judge, and another provider gets none of its key", async () => {
  const policy = await startApi(anthropic);
  const judge = await startApi(google, () => "1");
  const other = await startApi(responses);
  const cwd = scratchDir();
  const plan = `model = "m"\nprovider = "anthropic"\nbase_url = "${policy.baseUrl}"\napi_key_var = "PLANS_KEY"
    [models.judge]\nmodel = "j"\nprovider = "google"\nbase_url = "${judge.baseUrl}"
    [sources.a]\nenv = ${JSON.stringify(SCRIPTED)}\nargs = { models = ["judge"], rows = [{ question = "a" }] }`;
  writeFileSync(join(cwd, "plan.toml"), plan);
  const run = (...flags: string[]) =>
    runCli(["run", "plan.toml", "-w", "0", "--json", ...flags], { cwd, env: { PLANS_KEY: "the-plans-key" } });

  const { stdout, stderr } = await run();
  expect(JSON.parse(stdout), stderr).toMatchObject({
    avg_reward: 1,
    provider: "anthropic",
    model_providers: { judge: "google" },
  });
  expect(policy.requests[0].headers["x-api-key"]).toBe("the-plans-key");

  await run("--provider", "responses", "-b", other.baseUrl);
  expect(other.requests[0].headers).not.toHaveProperty("authorization");
});

test.each(packagedApis)("the cache replays a conversation through $provider, signatures and all", async (api) => {
  const tools = await loadEnvironment(SCRIPTED, { kind: "tool" });
  onTestFinished(() => tools.close());
  const calls = [{ id: "call_a", name: "add", args: { a: 1, b: 2 } }];
  const { options, requests } = await startApi(api, ({ index }) => (index === 0 ? { thought: "Hm.", calls } : "a"));
  const cached = { ...options, cache: scratchDir() };
  const first = await tools.runRollout(rows[0], cached);
  const second = await tools.runRollout(rows[0], cached);
  expect(second.completion).toEqual(first.completion);
  expect(JSON.stringify(second.completion)).toContain(SIGNATURE);
  expect(requests).toHaveLength(2);
});

test("the cache does not give one provider the replies of another at the same URL", async () => {
  const { baseUrl, options } = await startApi(responses);
  const cache = scratchDir();
  await env.runRollout(rows[0], { ...options, cache });
  const asChat = env.runRollout(rows[0], { ...options, client: { baseUrl }, cache, maxModelRetries: 0 });
  await expect(asChat).rejects.toMatchObject({ code: "MODEL_NOT_FOUND" });
});

test.each(packagedApis)("a run through $provider resumes, and only through that provider", async (api) => {
  let isFailing = true;
  const { baseUrl, options, requests } = await startApi(api, ({ last }, response) =>
    isFailing && last === "b" ? send(response, 400, api.error(400, "Not now")) : last,
  );
  const run = { ...options, runDir: scratchDir(), resume: true };
  expect((await env.evaluate(run)).metadata.num_errors).toBe(1);
  isFailing = false;
  await expect(env.evaluate({ ...run, client: { baseUrl } })).rejects.toThrow(
    `the provider (was "${api.provider}", now "chat")`,
  );
  expect((await env.evaluate(run)).metadata).toMatchObject({ num_errors: 0, num_resumed: 1, avg_reward: 1 });
  expect(requests).toHaveLength(3);
});

test("a host calls only the providers that its operator named, and relays the rest", async () => {
  vi.stubEnv("HOSTS_KEY", "the-hosts-key");
  onTestFinished(() => void vi.unstubAllEnvs());
  const named = await startApi(anthropic);
  const namedAsChat = await startApi(responses);
  const allowModels = [
    { provider: "anthropic", baseUrl: named.origin, apiKeyVar: "HOSTS_KEY" },
    { baseUrl: namedAsChat.baseUrl, apiKeyVar: "HOSTS_KEY" },
  ];
  const remote = await connect((await startHost(SCRIPTED, {}, { allowModels, numWorkers: 1 })).url);
  const clients = [named.client, namedAsChat.client, { ...named.client, provider: "@ai-sdk/anthropic" }];
  for (const client of clients) {
    const options = {
      model: "m",
      client: { ...client, apiKey: "the-clients-key" },
      samplingArgs: { seed: 1, max_tokens: 99 },
    };
    expect(await remote.runRollout(rows[0], options)).toMatchObject({ reward: 1, warnings: [{ name: "seed" }] });
  }
  expect(named.requests.map(({ headers }) => headers["x-api-key"])).toEqual(["the-hosts-key", "the-clients-key"]);
  expect(namedAsChat.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer the-clients-key"]);
});

test("a node calls the provider that its operator named, and relays another", async (context) => {
  needsRedis(context);
  const named = await startApi(google);
  const namedAsChat = await startApi(anthropic);
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const allowModels = [named.client, { baseUrl: namedAsChat.baseUrl }];
  const settings = { redis: redis.url, queue: "providers", numWorkers: 1, drainTimeoutMs: 0, allowModels };
  const node = await ClusterNode.start(SCRIPTED, {}, settings);
  onTestFinished(() => node.close());
  const remote = await connect(redis.url, { queue: settings.queue });
  for (const { client } of [named, namedAsChat]) {
    const result = await remote.runRollout(rows[0], { model: "m", client: { ...client, apiKey: "the-clients-key" } });
    expect(result.reward).toBe(1);
  }
  expect(named.requests[0].headers).not.toHaveProperty("x-goog-api-key");
  expect(namedAsChat.requests[0].headers["x-api-key"]).toBe("the-clients-key");
});

test("--allow-model takes a provider, with a URL or with its own", async () => {
  const first = await startApi(anthropic);
  const second = await startApi(google);
  const flags = ["--allow-model", `anthropic:${first.baseUrl}=HOSTS_KEY`, "--allow-model", "google"];
  const { output } = startCli(["serve", SCRIPTED, "--port", "0", "-w", "1", ...flags], {
    env: { HOSTS_KEY: "the-hosts-key", GEMINI_API_KEY: "its-gemini-key", GOOGLE_GEMINI_BASE_URL: second.origin },
  });
  const hostUrl = () => /(?:http|ws):\/\/127\.0\.0\.1:\d+/.exec(output.stdout + output.stderr)?.[0];
  await expect.poll(hostUrl).toBeDefined();
  const remote = await connect(hostUrl());
  await remote.runRollout(rows[0], first.options);
  await remote.runRollout(rows[0], second.options);
  expect(first.requests[0].headers["x-api-key"]).toBe("the-hosts-key");
  expect(second.requests[0].headers["x-goog-api-key"]).toBe("its-gemini-key");
});
