import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { loadEnvironment, SingleTurnEnv, toSamples } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { texts } from "../conformance/suite.js";
import { connect, loadPool, startHost } from "../support/backends.js";
import { runCli } from "../support/cli.js";
import { completion, send, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

const GAMES = fixture("runs/games.mjs");

async function load(args = {}) {
  const env = await loadEnvironment(GAMES, args);
  onTestFinished(() => env.close());
  return env;
}

/** No two of its replies are the same. */
function sampler() {
  let count = 0;
  return startModel(() => `sample ${count++}`);
}

/** Those that hold replies. */
const filesIn = (dir: string) =>
  readdirSync(dir, { recursive: true, encoding: "utf8" })
    .filter((name) => !name.startsWith("rows"))
    .map((name) => join(dir, name))
    .filter((path) => statSync(path).isFile());

test("a second run gets each rollout's own reply again, on other workers, and counts the hits", async () => {
  const [model, cache, runDir] = [await sampler(), scratchDir(), scratchDir()];
  const options = { ...model.options, cache, rolloutsPerExample: 4 };
  const first = await (await loadPool(GAMES, { kind: "chat" })).evaluate(options);
  const second = await (await load({ kind: "chat" })).evaluate({ ...options, runDir });
  expect(model.requests).toHaveLength(24);
  expect(new Set(first.rollouts.map(({ completion }) => completion[0]?.content)).size).toBe(12);
  expect(second.rollouts.map((one) => one.completion)).toEqual(first.rollouts.map((one) => one.completion));
  expect([first.metadata.cache_hits, second.metadata.cache_hits]).toEqual([0, 24]);
  expect(second.metadata.usage).toEqual(first.metadata.usage);
  expect((await auditRun(runDir)).problems).toEqual([]);

  const larger = await (await load({ kind: "chat" })).evaluate({ ...options, rolloutsPerExample: 5 });
  expect([larger.metadata.cache_hits, model.requests.length]).toEqual([24, 30]);
});

test("examples with one prompt, and an agent's repeated request, each keep a reply of their own", async () => {
  const [model, env] = [await sampler(), await load({ kind: "agent" })];
  const rows = [1, 2].map((example_id) => ({ prompt: "same", example_id }));
  const options = { ...model.options, cache: scratchDir(), maxConcurrent: 1 };
  const first = texts((await env.generate(rows, options)).rollouts);
  expect(new Set(first.join(" ").match(/\d+/g)).size).toBe(4);
  expect(texts((await env.generate(rows, options)).rollouts)).toEqual(first);
  expect(model.requests).toHaveLength(4);
});

test("a row keeps its replies when it moves or its answer is corrected, and copies of one never share theirs", async () => {
  const [model, cache] = [await sampler(), scratchDir()];
  const replies = async (prompts: string, answer = "") => {
    const dataset = Array.from(prompts, (prompt) => ({ prompt, answer }));
    await using env = await loadEnvironment(new SingleTurnEnv({ dataset }));
    return texts((await env.evaluate({ ...model.options, cache, rolloutsPerExample: 2 })).rollouts);
  };
  const first = await replies("abc");
  expect(await replies("abc", "corrected")).toEqual(first);
  expect((await replies("xabc")).slice(2)).toEqual(first);
  expect(await replies("bc")).toEqual(first.slice(2));
  expect(model.requests).toHaveLength(8);
  const copies = await replies("abcabcabc");
  expect(new Set(copies).size).toBe(18);
  expect(await replies("abcabcabc")).toEqual(copies);
});

test("another server, model, revision or sampling misses, and another key or answer does not", async () => {
  const [model, other, env] = [await sampler(), await sampler(), await load()];
  const base = { ...model.options, cache: scratchDir(), samplingArgs: { temperature: 1, top_p: 1 } };
  const hits = async (options = {}, answer = "a") =>
    (await env.generate([{ prompt: "q", answer }], { ...base, ...options })).metadata.cache_hits;
  await hits();
  for (const changed of [other.options, { model: "b" }, { modelRevision: "2" }, { samplingArgs: { temperature: 0 } }])
    expect(await hits(changed)).toBe(0);
  expect(await hits({ client: { baseUrl: `${model.baseUrl}/`, apiKey: "another-key" } })).toBe(1);
  expect(await hits({ samplingArgs: { top_p: 1, temperature: 1 } }, "corrected")).toBe(1);
});

test("runs that fill one cache at once leave only whole entries", async () => {
  const [model, env] = [await sampler(), await loadPool(GAMES, { rows: 20 })];
  const options = { ...model.options, cache: scratchDir(), rolloutsPerExample: 2 };
  const runs = await Promise.all([1, 2, 3].map(() => env.evaluate(options)));
  expect(runs.flatMap(({ metadata }) => metadata.warnings)).toEqual([]);
  expect(filesIn(options.cache)).toHaveLength(40);
  expect((await env.evaluate(options)).metadata.cache_hits).toBe(40);
});

test("an entry that is torn, altered or another's is a miss, and is written again", async () => {
  const [model, env] = [await sampler(), await load({ rows: 5 })];
  const options = { ...model.options, cache: scratchDir() };
  await env.evaluate(options);
  const files = filesIn(options.cache);
  const [a = "", b = "", , , e = ""] = files.map((path) => readFileSync(path, "utf8"));
  for (const [at, text] of [a.slice(0, -9), b.replace("sample", "simple"), "", e].entries())
    writeFileSync(files[at] ?? "", text);
  expect((await env.evaluate(options)).metadata).toMatchObject({ cache_hits: 1, num_errors: 0, warnings: [] });
  expect((await env.evaluate(options)).metadata.cache_hits).toBe(5);
});

test("a cache that cannot be written is reported, and fails nothing", async () => {
  const cache = join(scratchDir(), "a-file");
  writeFileSync(cache, "");
  const { metadata } = await (await load()).evaluate({ ...(await sampler()).options, cache });
  expect(metadata).toMatchObject({ num_errors: 0, warnings: [{ code: "CACHE_FAILED", count: 3 }] });
  expect(metadata.warnings[0]?.message).toContain(cache);
});

test("an error is not kept, nor a reply that lacks its tokens; tokens and logprobs are", async () => {
  const tokens = { token_ids: [7], logprobs: { content: [{ token: "x", logprob: -0.123456789012345 }] } };
  const replies = [undefined, completion("x"), completion("x", tokens, { prompt_token_ids: [1, 2] })];
  const model = await startModel((_, response) => replies.shift() ?? send(response, 400, { error: "No." }));
  const env = await load();
  const options = { ...model.options, cache: scratchDir(), returnTokens: true };
  const run = () => env.runRollout({ prompt: "q" }, options);
  expect([(await run()).error?.code, (await run()).error?.code]).toEqual(["MODEL_ERROR", "MODEL_ERROR"]);
  const [live, cached] = [await run(), await run()];
  expect(toSamples(cached)).toEqual(toSamples(live));
  expect(toSamples(cached)[0]?.logprobs[2]).toBe(-0.123456789012345);
  expect(model.requests).toHaveLength(3);
});

test("a judge's reply is reused, unless it failed its reward", async () => {
  const verdicts = ["I cannot say.", "I still cannot say.", "VERDICT: yes"];
  const [model, judge, env] = [
    await sampler(),
    await startModel(() => verdicts.shift()),
    await load({ rubric: "judged" }),
  ];
  const options = { ...model.options, models: { judge: judge.options }, cache: scratchDir() };
  const run = () => env.runRollout({ prompt: "q" }, options);
  expect([(await run()).reward, (await run()).reward, (await run()).reward]).toEqual([null, 1, 1]);
  expect([model.requests.length, judge.requests.length]).toEqual([1, 3]);
});

test.each(["settings", "an SDK object"])("no file holds the key of %s, even if the server echoes it", async (kind) => {
  const apiKey = "sk-very-secret";
  const model = await startModel(({ last, headers }) => completion(last === "q0" ? apiKey : "ok", {}, { headers }));
  const client =
    kind === "settings" ? { baseUrl: model.baseUrl, apiKey } : new OpenAI({ baseURL: model.baseUrl, apiKey });
  const [env, options] = [await loadPool(GAMES), { client, model: "m", cache: scratchDir() }];
  await env.evaluate(options);
  const { metadata } = await env.evaluate(options);
  expect(metadata).toMatchObject({ cache_hits: 2, warnings: [{ code: "CACHE_FAILED", count: 1 }] });
  expect(filesIn(options.cache).filter((path) => readFileSync(path, "utf8").includes(apiKey))).toEqual([]);
});

test("a hit takes no rate permit", async () => {
  const [env, options] = [await load(), { ...(await sampler()).options, cache: scratchDir() }];
  await env.evaluate(options);
  // A second permit would take 100 minutes.
  expect((await env.evaluate({ ...options, requestsPerMinute: 0.01 })).metadata.cache_hits).toBe(3);
});

test("a client with no URL, a feed and a host are refused, and nothing is written", async () => {
  const [model, env, cache] = [await sampler(), await load(), join(scratchDir(), "cache")];
  const client = { chat: { completions: { create: () => completion("x") } } };
  await expect(env.evaluate({ client, model: "m", cache })).rejects.toThrow(/client has no baseURL/);
  const options = { ...model.options, cache };
  expect(() => env.batches({ ...options, batchSize: 1 })).toThrow(/cache must be left out/);
  const hosted = await connect((await startHost(GAMES, {}, { numWorkers: 1 })).url);
  await expect(hosted.evaluate(options)).rejects.toThrow(/cache cannot be used with a host/);
  expect([existsSync(cache), model.requests.length]).toEqual([false, 0]);
});

test("a bare --cache uses the user's cache folder, and the summary counts hits", async () => {
  const [model, home] = [await sampler(), scratchDir()];
  const args = ["eval", GAMES, "-m", "m", "-b", model.baseUrl, "-w", "0", "--cache"];
  expect((await runCli(args, { env: { ROLLPOOL_CACHE_DIR: home } })).stdout).toMatch(/^Cache +0 hits$/m);
  expect((await runCli(args, { env: { ROLLPOOL_CACHE_DIR: home } })).stdout).toMatch(/^Cache +3 hits/m);
  expect(filesIn(join(home, "replies"))).toHaveLength(3);
});

test("--cache before a command's argument does not take it for a folder", async () => {
  const [model, cwd, home] = [await sampler(), scratchDir(), scratchDir()];
  const run = (...args: string[]) => runCli([...args, "-w", "0"], { cwd, env: { ROLLPOOL_CACHE_DIR: home } });
  const flags = ["-m", "m", "-b", model.baseUrl];
  expect((await run("eval", "--cache", GAMES, ...flags, "--run-dir", "old")).status).toBe(0);
  expect((await run("rescore", "--cache", "old")).status).toBe(0);
  writeFileSync(join(cwd, "plan.toml"), `[sources.one]\nenv = ${JSON.stringify(GAMES)}\n`);
  expect((await run("run", ...flags, "--cache", "plan.toml")).stdout).toMatch(/^Cache +3 hits/m);
  await run("eval", "--cache", "named", GAMES, ...flags);
  expect([filesIn(join(home, "replies")).length, filesIn(join(cwd, "named")).length]).toEqual([3, 3]);
});
