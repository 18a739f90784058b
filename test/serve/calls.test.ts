import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { baseline, column, eventLog, never, SCRIPTED } from "../conformance/suite.js";
import { connect, startHost } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { openSocket } from "./sockets.js";

async function openCalls(url: string) {
  const { socket, next } = await openSocket(`${url}/rollpool/calls/v1`);
  const send = (message: object) => socket.send(JSON.stringify(message));
  const call = (op: string, args: unknown, id = 0) => send({ type: "call", id, op, args });
  const more = (count: number, id = 0) => send({ type: "more", id, count });
  /** The messages up to the first that ends a call. */
  const rest = async () => {
    const messages = [await next()];
    while (!["result", "error"].includes(messages.at(-1).type)) messages.push(await next());
    return messages;
  };
  return { socket, next, send, call, more, rest };
}

const allow = ({ baseUrl }: { baseUrl: string }) => ({ allowModels: [{ baseUrl }] });
const named = ({ baseUrl }: { baseUrl: string }) => ({ model: { name: "m", base_url: baseUrl } });
const rows = (count: number) => Array.from({ length: count }, (_, at) => ({ question: `q${at}` }));

test("seeded rubbish gets coded errors, and the host carries on", async () => {
  const server = await startHost(SCRIPTED);
  const junk = fc.jsonValue({ maxDepth: 2 });
  for (const message of [
    "",
    "{",
    "[".repeat(9999) + "]".repeat(9999),
    ...fc.sample(fc.json(), { seed: 1, numRuns: 20 }),
  ]) {
    const { socket, next } = await openCalls(server.url);
    const closed = once(socket, "close");
    socket.send(message);
    expect(await next()).toMatchObject({ id: null, code: expect.stringMatching(/PROTOCOL_ERROR|LIMIT_EXCEEDED/) });
    expect((await closed)[0]).toBe(1008);
  }
  const sound = {
    run_group: { ...baseline, inputs: rows(1) },
    score: { inputs: rows(1), completions: ["a"] },
    evaluate: { ...baseline, num_examples: 1 },
    get_dataset: {},
    absent: {},
  };
  const keys = fc.constantFrom(
    "inputs",
    "completions",
    "models",
    "sampling_args",
    "state_columns",
    "split",
    "__proto__",
  );
  const changes = fc.dictionary(keys, fc.oneof(junk, fc.array(junk, { maxLength: 2 })), { maxKeys: 2 });
  const calls = fc.sample(fc.tuple(fc.constantFrom(...Object.entries(sound)), changes), { seed: 2, numRuns: 300 });
  const { call, more, rest } = await openCalls(server.url);
  const endings = new Set();
  for (const [id, [[op, args], changed]] of calls.entries()) {
    call(op, { ...args, ...changed }, id);
    more(100, id);
    const last = (await rest()).at(-1);
    expect(last.id).toBe(id);
    endings.add(last.code ?? last.type);
  }
  expect([endings.has("result"), endings.has("INVALID_INPUT"), endings.has("INTERNAL")]).toEqual([true, true, false]);
  expect(server.stats().crashes).toBe(0);
});

test.each(["allowed", "relayed"])(
  "a client that leaves before its reply has its work cancelled (%s)",
  async (route) => {
    const [model, { log, count }] = [await startModel(never), eventLog()];
    const server = await startHost(SCRIPTED, {}, route === "allowed" ? allow(model) : {});
    const { socket, call, next } = await openCalls(server.url);
    call("run_group", { ...named(model), inputs: [{ question: "q", log }] });
    if (route === "allowed") await expect.poll(() => model.requests.length).toBe(1);
    else expect((await next()).type).toBe("model_call");
    socket.terminate();
    await expect.poll(() => [count("cleanup"), server.stats().inFlight]).toEqual([1, 0]);
    expect(await (await fetch(`${server.url}/metrics`)).text()).toMatch(/^rollpool_rollouts_in_flight 0$/m);
    expect((await (await connect(server.url)).evaluate(baseline)).rollouts).toHaveLength(12);
  },
);

test.each(["asks for no more", "stops reading"])("a client that %s holds its own run back", async (fault) => {
  const model = await startModel(() => "x".repeat(2 ** 18));
  const server = await startHost(SCRIPTED, { rows: rows(120) }, allow(model));
  const { socket, call, more, rest } = await openCalls(server.url);
  call("evaluate", { ...named(model), max_concurrent: 2 });
  if (fault === "stops reading") {
    socket.pause();
    more(120);
  }
  await expect.poll(() => model.requests.length).toBeGreaterThan(1);
  expect((await (await connect(server.url)).evaluate(baseline)).rollouts).toHaveLength(120);
  for (let seen = 0; seen < model.requests.length; await sleep(200)) seen = model.requests.length;
  expect(model.requests.length).toBeLessThan(100);
  socket.resume();
  more(120);
  const items = (await rest()).slice(0, -1);
  expect(items.map(({ data }) => data.rollouts[0].row)).toEqual([...Array(120).keys()]);
});

test("a call that would have the host plan or hold without bound is refused", async () => {
  const { call, next, more, rest } = await openCalls((await startHost(SCRIPTED)).url);
  for (const option of ["max_concurrent", "max_inflight", "batch_size"]) {
    call("batches", { ...baseline, batch_size: 1, max_off_policy_steps: 1e9, [option]: 1e6 });
    expect(await next()).toMatchObject({ code: "INVALID_OPTIONS", message: expect.stringContaining(option) });
  }
  for (let id = 0; id <= 64; id++) call("get_dataset", {}, id);
  expect(await next()).toMatchObject({ id: 64, code: "LIMIT_EXCEEDED" });
  for (const id of [0, 65]) {
    if (id > 0) call("get_dataset", {}, id);
    more(1, id);
    expect(column(await rest(), "type")).toEqual(["item", "result"]);
  }
});

test("the operator's key reaches no client, even from a model's URL", async () => {
  vi.stubEnv("TEST_OPERATOR_KEY", "operator-key");
  const model = await startModel();
  const allowModels = [{ baseUrl: `${model.baseUrl}?api-key=operator-query`, apiKeyVar: "TEST_OPERATOR_KEY" }];
  const { call, more, rest } = await openCalls((await startHost(SCRIPTED, {}, { allowModels })).url);
  call("evaluate", { ...named(model), num_examples: 1 });
  more(1);
  const messages = await rest();
  expect(column(messages, "type")).toEqual(["item", "result"]);
  expect(JSON.stringify(messages)).not.toMatch(/operator-(key|query)/);
});

test("a draining host waits for a finished run's items to be asked for", async () => {
  const server = await startHost(SCRIPTED, {}, { drainTimeoutMs: 600_000 });
  const { call, more, rest } = await openCalls(server.url);
  call("evaluate", baseline);
  await expect.poll(() => server.stats().completedGroups).toBe(12);
  const closing = server.close();
  await sleep(200);
  more(12);
  expect(column(await rest(), "type")).toEqual([...Array(12).fill("item"), "result"]);
  await closing;
});

test("a draining host waits for a large result to leave, for longer than it waits for a close", async () => {
  const server = await startHost(SCRIPTED, {}, { drainTimeoutMs: 600_000 });
  const { socket, call, next } = await openCalls(server.url);
  socket.pause();
  call("score", { inputs: rows(14), completions: Array(14).fill("x".repeat(2 ** 20)) });
  await expect.poll(() => server.stats().completedGroups).toBe(14);
  const closing = server.close();
  await sleep(2500);
  socket.resume();
  expect((await next()).data.rollouts).toHaveLength(14);
  await closing;
});
