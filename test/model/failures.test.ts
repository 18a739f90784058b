import OpenAI from "openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readOutcome } from "../../dist/src/model/outcome.js";
import { refusal, texts } from "../conformance/suite.js";
import type { Handler } from "../support/model-server.js";
import { completion } from "../support/model-server.js";
import { clients, failing, inTurn, KEY, serve } from "./clients.js";

const hangUp: Handler = (_, response) => void response.destroy();
const onlyPing =
  (status: number): Handler =>
  (request, response) =>
    request.last === "ping" ? "pong" : failing(status, {})(request, response);

describe.each(clients)("failures $name", ({ connect }) => {
  test.each<[string, Handler]>([
    ["429", failing(429, { error: { message: "slow down" } })],
    ["a proxy's 502", failing(502, "<html>")],
    ["200 with an error", failing(200, { error: { code: 503, message: "busy" } })],
    ["200 with an error on its choice", () => completion("part", { error: { message: "lost" } })],
    ["200 with no choices", () => ({ choices: [] })],
    ["200 with broken JSON", failing(200, '{"choices":[')],
    ["an aborted generation", () => completion("part", { finish_reason: "abort" })],
    ["a dropped connection", hangUp],
  ])("%s is tried again", async (_, failure) => {
    const { run, model } = await serve(
      connect,
      inTurn(failure, () => "whole"),
    );
    expect(texts([await run()])).toEqual(["whole"]);
    expect(model.requests).toHaveLength(2);
  });

  test("a retry waits as long as the server asks", async () => {
    const { run } = await serve(
      connect,
      inTurn(failing(429, {}, { "retry-after": "0.6" }), () => "a"),
    );
    expect((await run()).timing.total_ms).toBeGreaterThan(590);
  });

  test.each([
    [401, { message: `Incorrect key ${KEY}` }, "MODEL_AUTH", /refused the key.*\[redacted\]/],
    [403, { message: "no access" }, "MODEL_AUTH", /no access/],
    [429, { code: "insufficient_quota", message: "Pay up." }, "MODEL_QUOTA", /no quota/],
    [402, { message: "Pay up." }, "MODEL_QUOTA", /no quota/],
    [404, { message: "no such model" }, "MODEL_NOT_FOUND", /no such model.*\/v1/],
    [200, { code: 401, message: `Incorrect key ${KEY}` }, "MODEL_AUTH", /\[redacted\]/],
  ])("HTTP %i with %j stops the run", async (status, error, code, message) => {
    const { run, model } = await serve(connect, failing(status, { error }));
    await expect(run()).rejects.toMatchObject(refusal(code, message));
    expect(model.requests.filter(({ last }) => last === "q")).toHaveLength(1);
  });

  test("a rejected request is its row's error, and is not tried again", async () => {
    const { run, model } = await serve(connect, failing(400, { error: { message: "bad image" } }));
    expect(await run()).toMatchObject({ reward: null, error: refusal("MODEL_ERROR", /bad image/) });
    expect(model.requests).toHaveLength(1);
  });

  test("an unreachable server stops the run", async () => {
    const { run, model } = await serve(connect, () => "a");
    await model.close();
    await expect(run({ maxModelRetries: 1 })).rejects.toMatchObject(
      refusal("MODEL_UNAVAILABLE", /cannot be reached \(2 attempts\).*ECONNREFUSED/),
    );
  });

  test.each([1, 4])("an outage never becomes row errors, with %i at once", async (maxConcurrent) => {
    const { env, options } = await serve(
      connect,
      inTurn(
        () => "a",
        () => "a",
        failing(503, {}),
      ),
    );
    const progress: { done: number; errors: number }[] = [];
    await expect(
      env.evaluate({ ...options, maxConcurrent, outageTimeoutMs: 300, onProgress: (now) => progress.push(now) }),
    ).rejects.toMatchObject({ code: "MODEL_UNAVAILABLE" });
    expect(progress.at(-1)).toMatchObject({ done: 2, errors: 0 });
  });

  test("an outage that ends just before the last try, or just after it, is no row's error", async () => {
    const downFor = async (requests: number) => {
      const { run } = await serve(
        connect,
        inTurn(...Array(requests).fill(failing(503, {})), () => "a"),
      );
      return run({ maxModelRetries: 2 });
    };
    for (const requests of [2, 3]) expect(await downFor(requests)).toMatchObject({ error: null, reward: 1 });
    await expect(downFor(4)).rejects.toMatchObject({ code: "MODEL_UNAVAILABLE" });
  });

  test.each([
    [500, 2, ["q", "q", "ping", "q"]],
    [500, 3, ["q", "q", "q", "ping", "q"]],
    [403, 2, ["q", "ping"]],
  ])("a row that always gets HTTP %i, with %i retries, sends %j", async (status, maxModelRetries, sent) => {
    const { run, model } = await serve(connect, onlyPing(status));
    expect((await run({ maxModelRetries })).error?.code).toBe("MODEL_ERROR");
    expect(model.requests.map(({ last }) => last)).toEqual(sent);
  });

  test.each([
    [2, 128],
    [4, 1],
    [0, 1],
  ])("row %i, which always fails, has its own error with %i at once", async (bad, maxConcurrent) => {
    const { env, options } = await serve(connect, (request, response) =>
      request.last === `q${bad}` ? failing(500, {})(request, response) : "a",
    );
    const { rollouts } = await env.evaluate({
      ...options,
      numExamples: 5,
      maxConcurrent,
      maxModelRetries: 2,
      outageTimeoutMs: 600_000,
    });
    expect(rollouts.map(({ error }) => error?.code)).toEqual(Array(5).fill(undefined).with(bad, "MODEL_ERROR"));
  });
});

test("a client object that throws on the probe still gets its last retry", async () => {
  const asked: string[] = [];
  const create = async ({ messages }) => {
    asked.push(messages[0].content);
    if (asked.length === 1) throw Object.assign(new Error("busy"), { status: 503 });
    if (messages[0].content !== "q") throw new Error("not in the cache");
    return completion("a");
  };
  const { run } = await serve(() => ({ chat: { completions: { create } } }), hangUp);
  expect(await run({ maxModelRetries: 1 })).toMatchObject({ error: null, reward: 1 });
  expect(asked).toEqual(["q", "ping", "q"]);
});

test("an SDK object's own maxRetries raises only the default, and tries are not multiplied", async () => {
  const { run, model } = await serve((baseURL) => new OpenAI({ baseURL, apiKey: KEY, maxRetries: 5 }), onlyPing(500));
  const tries = () => model.requests.splice(0).filter(({ last }) => last === "q").length;
  await run();
  expect(tries()).toBe(6);
  await run({ maxModelRetries: 1 });
  expect(tries()).toBe(2);
});

describe("settings", () => {
  test.each([
    [0, ["q", "ping"]],
    [1, ["q", "ping", "q"]],
  ])("with %i retries, a bad row sends %j", async (maxModelRetries, sent) => {
    const { run, model } = await serve(clients[0].connect, onlyPing(500));
    expect((await run({ maxModelRetries })).error?.code).toBe("MODEL_ERROR");
    expect(model.requests.map(({ last }) => last)).toEqual(sent);
  });

  test("https to a plain server says to try http", async () => {
    const { run } = await serve((url) => ({ baseUrl: url.replace("http", "https"), apiKey: KEY }), hangUp);
    await expect(run({ maxModelRetries: 0 })).rejects.toMatchObject(
      refusal("MODEL_UNAVAILABLE", /does not speak TLS.*Try http:/),
    );
  });

  test("a kept-alive connection that went stale costs no retry", async () => {
    const used = new WeakSet<object>();
    const { env, options } = await serve(clients[0].connect, (request, response) => {
      const { socket } = response.req;
      return used.has(socket) ? hangUp(request, response) : used.add(socket) && "a";
    });
    expect((await env.evaluate({ ...options, maxConcurrent: 1, maxModelRetries: 0 })).metadata.num_errors).toBe(0);
  });

  test("the key comes from its variable, and none is sent when that is unset", async () => {
    const { run, model } = await serve(
      (baseUrl) => ({ baseUrl, headers: { "X-Team": "a" } }),
      () => "a",
    );
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const key of [KEY, undefined]) {
      vi.stubEnv("OPENAI_API_KEY", key);
      await run();
    }
    expect(model.requests.map(({ headers }) => [headers.authorization, headers["x-team"]])).toEqual([
      [`Bearer ${KEY}`, "a"],
      [undefined, "a"],
    ]);
  });
});

describe("waiting to retry", () => {
  const hint = (headers: Record<string, string>) =>
    readOutcome({ kind: "reply", status: 429, headers, body: "" }, { messages: [] }).retryAfterMs;

  test("hints are read as milliseconds, seconds or a date", () => {
    expect(hint({ "retry-after-ms": "250", "retry-after": "9" })).toBe(250);
    expect(hint({ "retry-after": "9" })).toBe(9000);
    expect(hint({ "retry-after": new Date(Date.now() + 600_000).toUTCString() })).toBeCloseTo(600_000, -5);
    expect(hint({ "retry-after": "soon" })).toBeUndefined();
  });
});
