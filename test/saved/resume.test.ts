import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";
import { loadEnvironment, loadRun } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { backends } from "../support/backends.js";
import { completion, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { A_MOMENT_MS, repliesOf, startSampler, TALKER, TOKENS_A_CALL } from "./talker.js";

const fileOf = (runDir: string) => join(runDir, "saved-replies.jsonl");
const savedIn = async (runDir: string) =>
  existsSync(fileOf(runDir)) ? ((await loadRun(runDir)).metadata.usage.policy?.total_tokens ?? 0) / TOKENS_A_CALL : 0;

async function loadTalker(args: object) {
  const env = await loadEnvironment(TALKER, args);
  onTestFinished(() => env.close());
  return env;
}

/** Cancels a run once `isReady` holds. */
async function interrupt(start: (signal: AbortSignal) => Promise<unknown>, isReady: () => boolean | Promise<boolean>) {
  const controller = new AbortController();
  const run = start(controller.signal).catch((error) => error);
  await expect.poll(isReady).toBe(true);
  controller.abort();
  expect(await run).toMatchObject({ code: "CANCELLED" });
}

test.for(backends)("a run that is stopped twice $name resumes from its saved replies", async (backend, context) => {
  await backend.needs?.(context);
  let heldTurn = "turn 2";
  const model = await startSampler(({ last }) => last === heldTurn);
  const env = await backend.load(TALKER, { rows: 3, turns: 6 });
  const runDir = scratchDir();
  const options = { ...model.options, runDir, resume: true, rolloutsPerExample: 2 };
  const start = (signal: AbortSignal) => env.evaluate({ ...options, signal });
  await interrupt(start, async () => (await savedIn(runDir)) === 12);
  expect(statSync(fileOf(runDir)).mode & 0o777).toBe(0o600);
  heldTurn = "turn 4";
  await interrupt(start, async () => (await savedIn(runDir)) === 24);
  model.open();

  const { rollouts, metadata } = await env.evaluate(options);
  expect(model.served).toHaveLength(36);
  expect(repliesOf(rollouts).sort()).toEqual(model.served.toSorted());
  expect(metadata).toMatchObject({ cost_usd: 36, discarded: { calls: 0 } });
  expect(readdirSync(runDir).sort()).toEqual(["index.jsonl", "metadata.json", "results.jsonl", "run.json"]);
});

test("a caller that is killed in the middle of a write loses none of the replies before it", async () => {
  const model = await startSampler(({ last }) => last === "turn 2");
  const runDir = scratchDir();
  const options = { ...model.options, runDir, resume: true };
  const plan = JSON.stringify({ env: TALKER, args: { rows: 4 }, options });
  const caller = spawn(process.execPath, [fixture("runs/evaluate.mjs"), plan], { stdio: "inherit" });
  onTestFinished(() => void caller.kill("SIGKILL"));
  await expect.poll(() => savedIn(runDir)).toBe(8);
  caller.kill("SIGKILL");
  await once(caller, "exit");
  appendFileSync(fileOf(runDir), readFileSync(fileOf(runDir)).subarray(0, 150));
  model.open();

  const { rollouts } = await (await loadTalker({ rows: 4 })).evaluate(options);
  expect(model.served).toHaveLength(12);
  expect(repliesOf(rollouts).sort()).toEqual(model.served.toSorted());
});

test("what a resume does not use is counted, and the audit agrees", async () => {
  const model = await startSampler(({ last }) => last.startsWith("turn 3"));
  const env = await loadTalker({ turns: 4, divergesAt: 1 });
  const options = { ...model.options, runDir: scratchDir(), resume: true };
  await interrupt(
    (signal) => env.evaluate({ ...options, signal }),
    () => model.held.length === 1,
  );
  model.open();
  const { metadata } = await env.evaluate(options);
  expect(model.served).toHaveLength(6);
  expect(metadata).toMatchObject({ cost_usd: 6, discarded: { calls: 2, cost_usd: 2 } });
  expect(metadata.usage.policy?.total_tokens).toBe(6 * TOKENS_A_CALL);
  expect((await auditRun(options.runDir)).problems).toEqual([]);
});

test("a new run in the same folder gets none of the replies", async () => {
  const model = await startSampler(({ last }) => last === "turn 2");
  const env = await loadTalker({});
  const options = { ...model.options, runDir: scratchDir() };
  await interrupt(
    (signal) => env.evaluate({ ...options, signal }),
    () => model.held.length === 1,
  );
  model.open();
  expect(repliesOf((await env.evaluate(options)).rollouts)).toEqual(["sample 2", "sample 3", "sample 4"]);
});

test("a run that has only saved replies refuses a resume that differs, and keeps them", async () => {
  const model = await startSampler(({ last }) => last === "turn 2");
  const env = await loadTalker({});
  const options = { ...model.options, runDir: scratchDir(), resume: true };
  await interrupt(
    (signal) => env.evaluate({ ...options, signal }),
    () => model.held.length === 1,
  );
  model.open();
  await expect((await loadTalker({ turns: 4 })).evaluate(options)).rejects.toMatchObject({ code: "RUN_MISMATCH" });
  await env.evaluate(options);
  expect(model.served).toHaveLength(3);
});

test("maxCostUsd counts the replies of interrupted groups, and counts them once", async () => {
  const model = await startSampler(({ last }) => last === "turn 2");
  const env = await loadTalker({ rows: 2 });
  const options = { ...model.options, runDir: scratchDir(), resume: true };
  await interrupt(
    (signal) => env.evaluate({ ...options, signal }),
    () => model.held.length === 2,
  );
  model.open();
  await expect(env.evaluate({ ...options, maxCostUsd: 4 })).rejects.toMatchObject({ code: "COST_LIMIT_REACHED" });
  expect(model.served).toHaveLength(4);
  expect((await env.evaluate({ ...options, maxCostUsd: 5.5 })).metadata.cost_usd).toBe(6);
});

test("a judge's good verdict is used again, and one that could not be read is asked for again", async () => {
  const model = await startSampler();
  const verdicts = ["VERDICT: yes", "Hard to say.", undefined, "VERDICT: yes", "VERDICT: yes"];
  const isSecondTry = ({ body }) => body.messages.some(({ role }) => role === "assistant");
  const judge = await startModel((request) => (isSecondTry(request) ? "Still hard to say." : verdicts.shift()));
  const env = await loadTalker({ judged: true, divergesAt: 99 });
  const models = { judge: judge.options };
  const options = { ...model.options, models, runDir: scratchDir(), resume: true, rolloutsPerExample: 3 };
  const hasSavedVerdicts = () =>
    existsSync(fileOf(options.runDir)) &&
    /"withdrawn":\["|"body":null/.test(readFileSync(fileOf(options.runDir), "utf8"));
  await interrupt(
    (signal) => env.evaluate({ ...options, signal }),
    () => judge.requests.length === 4 && hasSavedVerdicts(),
  );
  const { rollouts, metadata } = await env.evaluate(options);
  expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, 1]);
  expect(model.served).toHaveLength(9);
  expect(judge.requests).toHaveLength(6);
  expect(metadata.discarded).toMatchObject({ calls: 2, usage: { policy: null } });
});

test("with the cache on, a saved reply is still paid for once", async () => {
  const model = await startSampler(({ last }) => last === "turn 2");
  const env = await loadTalker({});
  const options = { ...model.options, runDir: scratchDir(), resume: true, cache: scratchDir() };
  await interrupt(
    (signal) => env.evaluate({ ...options, signal }),
    () => model.held.length === 1,
  );
  model.open();
  expect((await env.evaluate(options)).metadata).toMatchObject({ cost_usd: 3, cache_hits: 0, discarded: { calls: 0 } });
});

test("a key that a server echoes to the caller's own client does not reach the file", async () => {
  const apiKey = "sk-only-the-client-has-this";
  const model = await startModel(({ last, headers }) =>
    last === "turn 1" ? undefined : completion("hello", {}, { echoed: headers.authorization }),
  );
  const env = await loadTalker({});
  const runDir = scratchDir();
  const client = new OpenAI({ baseURL: model.baseUrl, apiKey });
  await interrupt(
    (signal) => env.evaluate({ model: "stand-in", client, runDir, signal }),
    () => model.requests.length === 2,
  );
  expect(readFileSync(fileOf(runDir), "utf8")).toContain("hello");
  expect(readFileSync(fileOf(runDir), "utf8")).not.toContain(apiKey);
});

test("a file that cannot be written is a notice, and the run finishes", async () => {
  const runDir = scratchDir();
  const model = await startModel(async ({ last }) => {
    mkdirSync(`${fileOf(runDir)}.tmp`, { recursive: true });
    await sleep(A_MOMENT_MS);
    return last;
  });
  const notices: string[] = [];
  const onNotice = ({ code }: { code: string }) => notices.push(code);
  const { metadata } = await (await loadTalker({})).evaluate({ ...model.options, runDir, onNotice });
  expect(metadata.num_errors).toBe(0);
  expect(notices).toEqual(["REPLIES_NOT_SAVED"]);
});
