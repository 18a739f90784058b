import { once } from "node:events";
import { request } from "node:http";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { WebSocket } from "ws";
import { decodeFrame, encodeFrames, FrameReader } from "../../dist/src/backend/protocol/frames.js";
import { baseline, never, refusal, SCRIPTED } from "../conformance/suite.js";
import { connect, startHost } from "../support/backends.js";
import { send, startModel } from "../support/model-server.js";
import { COUNTER, openSocket, post } from "./sockets.js";

const statusOf = async (url: string, headers: Record<string, string>) =>
  (await once(request(url, { headers }).end(), "response"))[0].resume().statusCode;

/** Sends bytes as a client of the frames protocol would, and collects the frames that come back. */
async function rawClient(url: string) {
  const socket = new WebSocket(`${url}/rollpool/frames`);
  const [reader, frames] = [new FrameReader(2 ** 24), [] as { op: string; body: { code: string; message: string } }[]];
  socket.on("message", (data: Buffer) => frames.push(...reader.push(data).map((frame) => decodeFrame(frame))));
  await once(socket, "open");
  const write = (...sent: object[]) => socket.send(encodeFrames(sent));
  write({ op: "hello", body: { protocol: 1 } });
  const answer = async () => {
    await expect.poll(() => frames.some(({ op }) => !["ready", "beat"].includes(op)), { interval: 5 }).toBe(true);
    socket.terminate();
    return frames.find(({ op }) => !["ready", "beat"].includes(op))?.body;
  };
  return { socket, write, answer };
}

test("an address that is not loopback is refused without a token, before anything listens", async () => {
  await expect(startHost(SCRIPTED, {}, { host: "0.0.0.0" })).rejects.toMatchObject(
    refusal("INVALID_OPTIONS", /ROLLPOOL_TOKEN.*openToAll/),
  );
  await expect(startHost(SCRIPTED, {}, { tokenVar: "ROLLPOOL_UNSET" })).rejects.toMatchObject({
    code: "INVALID_OPTIONS",
  });
});

test("with a token, every route but /health needs it", async () => {
  vi.stubEnv("TEST_HOST_TOKEN", "right-token");
  const { url } = await startHost(COUNTER, {}, { tokenVar: "TEST_HOST_TOKEN" });
  for (const options of [{}, { token: "wrong" }])
    await expect(connect(url, options)).rejects.toMatchObject(refusal("HOST_REFUSED", /token/));
  await expect(openSocket(`${url}/ws`)).rejects.toThrow("401");
  const statuses = ["/metrics", "/schema", "/nothing", "/health"].map((path) => statusOf(url + path, {}));
  expect(await Promise.all(statuses)).toEqual([401, 401, 401, 200]);
  expect(await statusOf(`${url}/schema`, { authorization: "Bearer right-token" })).toBe(200);
  expect(await (await connect(url, { tokenVar: "TEST_HOST_TOKEN" })).getDataset()).toHaveLength(3);
});

test("a foreign Host or Origin is refused, unless it was allowed", async () => {
  const { url } = await startHost(COUNTER, {}, { allowHosts: ["envs.example"], allowOrigins: ["https://app.example"] });
  const cases = [
    [{ host: "rebound.example" }, 403],
    [{ host: "127.0.0.1.rebound.example" }, 403],
    [{ host: "envs.example:443" }, 200],
    [{ host: "localhost" }, 200],
    [{ origin: "https://other.example" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "https://app.example" }, 200],
    [{ origin: url }, 200],
  ] as const;
  for (const [headers, status] of cases)
    expect([headers, await statusOf(`${url}/schema`, headers)]).toEqual([headers, status]);
  await expect(openSocket(`${url}/ws`, { origin: "https://other.example" })).rejects.toThrow("403");
});

test("an allowed model gets the operator's key, and any other the caller's, from the caller", async () => {
  vi.stubEnv("TEST_OPERATOR_KEY", "operator-key");
  const [allowed, other] = [await startModel(), await startModel()];
  const { url } = await startHost(
    SCRIPTED,
    {},
    { allowModels: [{ baseUrl: `${allowed.baseUrl}/`, apiKeyVar: "TEST_OPERATOR_KEY" }] },
  );
  const sent = vi.spyOn(WebSocket.prototype, "send");
  const echoing = await startModel(({ headers }, response) =>
    send(response, 400, { error: `bad ${headers.authorization}` }),
  );
  const client = await connect(url);
  const errors = [];
  for (const { baseUrl } of [allowed, other, echoing])
    errors.push(
      (await client.runRollout({ question: "q" }, { model: "m", client: { baseUrl, apiKey: "caller-key" } })).error
        ?.code,
    );
  expect(errors).toEqual([undefined, undefined, "MODEL_ERROR"]);
  expect([allowed, other].map(({ requests }) => requests[0].headers.authorization)).toEqual([
    "Bearer operator-key",
    "Bearer caller-key",
  ]);
  const traffic = sent.mock.calls.map(([data]) => String(data)).join("");
  sent.mockRestore();
  expect(traffic).toContain("model_reply");
  expect(traffic).not.toMatch(/caller-key|operator-key/);
});

test("an allowed model's redirect is not followed", async () => {
  const elsewhere = await startModel();
  const moved = await startModel((_, response) =>
    send(response, 307, "", { location: `${elsewhere.baseUrl}/chat/completions` }),
  );
  const { url } = await startHost(SCRIPTED, {}, { allowModels: [{ baseUrl: moved.baseUrl }] });
  await expect((await connect(url)).evaluate(moved.options)).rejects.toMatchObject({ code: "MODEL_NOT_FOUND" });
  expect(elsewhere.requests).toEqual([]);
});

test("a client cannot name a URL, a variable, a row or a selection that the host has not got", async () => {
  const [model, { url }] = [await startModel(), await startHost(SCRIPTED, {}, { limits: { maxFrameBytes: 4096 } })];
  const settings = {
    run_id: "r",
    policy: "baseline",
    replicas: [],
    models: {},
    paced: false,
    adaptive: false,
    sampling_overrides: {},
    timeout_ms: 1000,
    max_total_tokens: null,
    return_tokens: false,
    env_seed: 0,
    state_columns: [],
    selection: null,
  };
  const route = { model: "m", base_url: model.baseUrl, max_retries: 0, api_key_var: "HOME" };
  const byNumber = { group: 0, size: 1, hash: "0".repeat(32) };
  const cases = [
    [{ policy: { ...route, via: "host" } }, byNumber, "HOST_REFUSED"],
    [{ policy: { ...route, via: "http" } }, byNumber, "PROTOCOL_ERROR"],
    [{}, byNumber, "PROTOCOL_ERROR"],
    [
      { selection: { split: "train", shuffle_seed: 1, count: 1, total: 4e9, held: true } },
      byNumber,
      "DATASET_MISMATCH",
    ],
    [{}, { group: 0, members: '[{"position":0,"row":{}}]' }, "INVALID_INPUT"],
    [
      {},
      { group: 0, members: JSON.stringify([{ position: 0, row: { question: "x".repeat(5000) } }]) },
      "LIMIT_EXCEEDED",
    ],
    [{}, { ...byNumber, size: 1e9 }, "PROTOCOL_ERROR"],
  ] as const;
  for (const [changed, group, code] of cases) {
    const { write, answer } = await rawClient(url);
    write({ op: "open", body: { call_id: "c", settings: JSON.stringify({ ...settings, ...changed }) } });
    write({ op: "run_group", request_id: "1", attempt: 1, body: { call_id: "c", group } });
    expect(await answer()).toMatchObject({ code });
  }
  const { write, answer } = await rawClient(url);
  write({ op: "start", body: { protocol: 1, config: "{}" } });
  expect([(await answer())?.code, model.requests]).toEqual(["PROTOCOL_ERROR", []]);
});

test("limits on connections, messages and queued work give a coded refusal", async () => {
  const model = await startModel(never);
  const { url } = await startHost(
    SCRIPTED,
    {},
    { maxConnections: 2, maxMessageBytes: 1024, maxConcurrent: 1, maxQueued: 3 },
  );
  const [client, { socket }] = [await connect(url), await openSocket(`${url}/ws`)];
  await expect(connect(url)).rejects.toThrow(/2 connections/);
  expect(await post(`${url}/reset`, "x".repeat(2000))).toMatchObject({
    status: 413,
    body: { error: { code: "LIMIT_EXCEEDED" } },
  });
  socket.send("x".repeat(2000));
  expect((await once(socket, "close"))[0]).toBe(1009);
  await expect(client.evaluate(model.options)).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", /maxQueued/));
  expect((await client.evaluate({ ...baseline, maxConcurrent: 3 })).rollouts).toHaveLength(12);
});

test("a request_id that fits a client's header but not a worker's is refused", async () => {
  const { url } = await startHost(SCRIPTED);
  const { write, answer } = await rawClient(url);
  const body = { selection: { split: "eval", shuffle_seed: null, limit: 1 }, offset: 0 };
  write({ op: "describe", request_id: "語".repeat(73), attempt: 1, body });
  expect(await answer()).toMatchObject(refusal("PROTOCOL_ERROR", /request_id/));
  expect((await (await connect(url)).evaluate(baseline)).rollouts).toHaveLength(12);
});

test("a burst of pings does not get a pong each, and the last is answered", async () => {
  const { socket } = await openSocket(`${(await startHost(COUNTER)).url}/ws`);
  const pongs: string[] = [];
  socket.on("pong", (data) => pongs.push(String(data)));
  for (let ping = 1; ping <= 1000; ping++) socket.ping(String(ping));
  await expect.poll(() => pongs.at(-1)).toBe("1000");
  expect(pongs.length).toBeLessThan(500);
});

const valid = encodeFrames([
  {
    op: "describe",
    request_id: "1",
    attempt: 1,
    body: { selection: { split: "eval", shuffle_seed: null, limit: 2 }, offset: 0 },
  },
  { op: "model_reply", request_id: "2", body: { kind: "reply", status: 200, headers: { a: "b" }, body: "{}" } },
]);
const mutated = fc
  .array(fc.tuple(fc.nat(valid.length - 1), fc.nat(255)), { minLength: 1, maxLength: 6 })
  .map((changes) => {
    const bytes = Buffer.from(valid);
    for (const [at, byte] of changes) bytes[at] = byte;
    return bytes;
  });
const hostile = fc.oneof(mutated, fc.uint8Array({ maxLength: 300 }).map(Buffer.from));

test("the decoder only ever fails with PROTOCOL_ERROR, and allocates nothing for a length that is only claimed", () => {
  const claims = Buffer.from(`000000ff${"fa"}${"dd01ffffff".repeat(50)}00000000`, "hex");
  const decodes = (bytes: Buffer) => {
    try {
      for (const frame of new FrameReader(4096).push(bytes)) decodeFrame(frame);
    } catch (error) {
      expect(error).toMatchObject({ code: "PROTOCOL_ERROR" });
    }
  };
  fc.assert(fc.property(hostile, decodes), { seed: 6, numRuns: 5000 });
  expect(() => new FrameReader(4096).push(claims)).toThrow(/header is not msgpack/);
});

test("a host outlives seeded rubbish on every socket", async () => {
  const server = await startHost(COUNTER);
  for (const bytes of fc.sample(hostile, { seed: 7, numRuns: 100 })) {
    const { socket } = await rawClient(server.url);
    socket.send(bytes);
    socket.close();
    await once(socket, "close");
  }
  const keys = fc.constantFrom(
    "type",
    "row",
    "seed",
    "index",
    "source",
    "amount",
    "message",
    "__proto__",
    "method",
    "params",
  );
  const data = fc.oneof(fc.jsonValue(), fc.dictionary(keys, fc.jsonValue({ maxDepth: 2 })));
  const { raw } = await openSocket(`${server.url}/ws`);
  const frames = fc.record({ type: fc.constantFrom("reset", "step", "state", "mcp", "score"), data });
  for (const frame of fc.sample(frames, { seed: 8, numRuns: 400 }))
    expect((await raw(frame)).data.cause).not.toBe("INTERNAL");
  expect((await (await connect(server.url)).evaluate(baseline)).metadata.num_errors).toBe(0);
  expect(server.stats().crashes).toBe(0);
});
