import { setTimeout as sleep } from "node:timers/promises";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { describe, expect, onTestFinished, test } from "vitest";
import { never, patiently, refusal, SCRIPTED, texts } from "../conformance/suite.js";
import { loadPool } from "../support/backends.js";
import { startCli } from "../support/cli.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { send, startModel } from "../support/model-server.js";
import { clients, delta, failing, inTurn, KEY, serve } from "./clients.js";

const rows = (count: number) => Array.from({ length: count }, (_, at) => ({ question: `q${at}` }));
const bySettings = clients[0].connect;
const limited = failing(429, { error: { message: "Slow down." } });

describe.each(clients)("a rate limit $name", ({ connect }) => {
  test("is waited out from the very first call, and uses up no retry", async () => {
    const { run } = await serve(
      connect,
      inTurn(limited, limited, () => "a"),
    );
    expect(await run({ maxModelRetries: 0, outageTimeoutMs: 600_000 })).toMatchObject({ error: null, reward: 1 });
  });

  test("a short hint does not shorten the back-off", async () => {
    const { run } = await serve(
      connect,
      inTurn(limited, limited, () => "a"),
    );
    // This is only a lower bound, which no slow machine can break.
    expect((await run()).timing.total_ms).toBeGreaterThan(200 + 400);
  });
});

test("a server that never refuses gets maxConcurrent calls from the start", async () => {
  const allArrived = () => expect.poll(() => model.load.peak, patiently).toBe(128);
  const { env, options, model } = await serve(bySettings, () => allArrived().then(() => "a"));
  const progress: object[] = [];
  await env.generate(rows(200), { ...options, onProgress: (now) => progress.push(now) });
  expect(model.load.peak).toBe(128);
  expect(progress.filter((now) => "slowed" in now)).toEqual([]);
});

test("a judge that is limited slows only the judge", async () => {
  const policy = await startModel();
  const judge = await startModel((request, response) =>
    policy.requests.length < 40 ? limited(request, response) : "1",
  );
  const ask = ({ models }) =>
    models.judge.client.chat.completions.create({ messages: [{ role: "user", content: "?" }] });
  // The policy's later calls begin only after the judge has refused the first rollouts.
  const setup = ({ info }) =>
    info.isLate ? expect.poll(() => judge.requests.length, patiently).toBeGreaterThan(0) : 0;
  const definition = new SingleTurnEnv({
    models: ["judge"],
    setup,
    rubric: { judged: (context) => ask(context).then(() => 1) },
  });
  const env = await loadEnvironment(definition);
  onTestFinished(() => env.close());
  const messages: string[] = [];
  const { metadata } = await env.generate(
    rows(40).map((row, at) => ({ ...row, isLate: at >= 20 })),
    {
      ...policy.options,
      models: { judge: { ...judge.options, model: "the-judge" } },
      onNotice: ({ message }) => messages.push(message),
    },
  );
  expect(metadata).toMatchObject({ avg_reward: 1, num_errors: 0 });
  expect(messages).toEqual([expect.stringContaining('"the-judge" is turning calls away')]);
  expect(policy.requests).toHaveLength(40);
});

test("waiting for a server does not use up a rollout's time", LONGER_ON_RETRY, async () => {
  const hint = { "retry-after-ms": String(scaled(600)) };
  const { run } = await serve(
    bySettings,
    inTurn(failing(429, {}, hint), () => "a"),
  );
  expect(await run({ timeoutMs: scaled(300) })).toMatchObject({ error: null, reward: 1 });
});

test.each([
  ["the retries", { maxModelRetries: 1 }, /2 attempts/],
  ["a fixed concurrency", { minInflight: 1, maxInflight: 1 }, /5 attempts/],
])("a caller who set %s is not made to wait", async (_, settings, attempts) => {
  const { env, options } = await serve(
    bySettings,
    inTurn(() => "a", limited),
  );
  await expect(env.generate(rows(2), { ...options, ...settings })).rejects.toMatchObject(
    refusal("MODEL_UNAVAILABLE", attempts),
  );
});

test("a wrong URL fails a run without waiting, though an earlier run reached it", async () => {
  const { env, options, model } = await serve(bySettings, () => "a");
  await env.generate(rows(1), options);
  await model.close();
  const notices: object[] = [];
  await expect(
    env.generate(rows(50), { ...options, onNotice: (notice) => notices.push(notice) }),
  ).rejects.toMatchObject(refusal("MODEL_UNAVAILABLE", /cannot be reached.*Check the base URL/));
  expect(notices).toEqual([]);
});

test("a proxy's 502s are waited out once they have shown to be an outage", async () => {
  let isDown = false;
  const { env, options } = await serve(bySettings, (_, response) => (isDown ? send(response, 502, "<html>") : "a"));
  const { metadata } = await env.generate(rows(8), {
    ...options,
    maxConcurrent: 2,
    maxModelRetries: 1,
    outageTimeoutMs: 600_000,
    onProgress: ({ done, slowed }) => (isDown = done === 2 && slowed === undefined),
  });
  expect(metadata).toMatchObject({ num_rollouts: 8, num_errors: 0 });
});

test.each([
  ["hangs", never],
  ["answers 502", failing(502, "<html>")],
  ["answers 503", failing(503, {})],
])("a server that %s for good stops the run, and blames none of its many rows", LONGER_ON_RETRY, async (_, fault) => {
  const { env, options } = await serve(
    bySettings,
    inTurn(() => "a", fault),
  );
  const times = { requestTimeoutMs: scaled(200), outageTimeoutMs: scaled(1000) };
  // A hung server is waited for far longer than a rollout may take, and that time is not the rollout's.
  const timeoutMs = fault === never ? scaled(900) : undefined;
  let errors = 0;
  const onProgress = (progress) => (errors = progress.errors);
  const run = env.generate(rows(128), {
    ...options,
    ...times,
    timeoutMs,
    maxModelRetries: 1,
    deadlineMs: 120_000,
    onProgress,
  });
  await expect(run).rejects.toMatchObject({ code: "MODEL_UNAVAILABLE" });
  expect(errors).toBe(0);
});

test("a key that an error repeats is not saved, even where the error is cut short", async () => {
  const message = `${"word ".repeat(197)}${KEY} and more`;
  const { run } = await serve(bySettings, failing(400, { error: { message } }));
  const { error } = await run();
  expect(error.message).toContain("word word");
  expect(error.message).not.toContain(KEY.slice(0, 8));
});

test("a stream that keeps sending is not cut off by requestTimeoutMs", LONGER_ON_RETRY, async () => {
  const { run, model } = await serve(bySettings, async (_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const content of "abcdefgh") {
      response.write(`data: ${JSON.stringify(delta({ content }))}\n\n`);
      await sleep(scaled(50));
    }
    response.end("data: [DONE]\n\n");
  });
  expect(texts([await run({ requestTimeoutMs: scaled(200) })])).toEqual(["abcdefgh"]);
  expect(model.requests).toHaveLength(1);
});

test("a pool waits for a server that only a worker that has since died had heard from", async () => {
  const env = await loadPool(SCRIPTED, {}, { numWorkers: 1 });
  const model = await startModel();
  const codes: string[] = [];
  env.on("notice", ({ code }) => codes.push(code));
  await env.runRollout({ question: "q" }, model.options);
  await model.close();
  process.kill(env.stats().workers[0].pid, "SIGKILL");
  const result = env.runRollout({ question: "q" }, model.options);
  await expect.poll(() => codes, patiently).toEqual(["MODEL_UNAVAILABLE"]);
  await model.restart();
  expect((await result).error).toBeNull();
});

test("a worker that dies gives back the places that its calls held at a limited server", async () => {
  const env = await loadPool(SCRIPTED, {}, { numWorkers: 1 });
  let isStuck = true;
  // Until the worker is killed, the server holds two calls and refuses all others, so the limit falls to two.
  const model = await startModel((request, response) => {
    if (!isStuck) return "a";
    return model.requests.length <= 2 ? never() : limited(request, response);
  });
  const codes: string[] = [];
  const run = env.generate(rows(12), { ...model.options, onNotice: ({ code }) => codes.push(code) });
  await expect.poll(() => codes, patiently).toEqual(["RATE_LIMITED"]);
  isStuck = false;
  process.kill(env.stats().workers[0].pid, "SIGKILL");
  expect((await run).metadata).toMatchObject({ num_rollouts: 12, num_errors: 0 });
});

test("the command says that it is waiting, and names its flag", async () => {
  const model = await startModel(({ last }) => {
    if (model.requests.length === 3) void model.close();
    return last;
  });
  const command = startCli(["eval", SCRIPTED, "-b", model.baseUrl, "-m", "m", "-n", "5", "-c", "1", "-w", "0"]);
  await expect.poll(() => command.output.stderr, patiently).toContain("for up to 600 s (--outage-timeout)");
  await model.restart();
  const { status, stderr } = await command.done;
  expect(stderr).toContain('The model "m" is answering again.');
  expect(status).toBe(0);
});
