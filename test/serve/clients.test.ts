import { expect, test } from "vitest";
import { baseline, column, eventLog, gate, never, refusal, SCRIPTED } from "../conformance/suite.js";
import { connect, startHost } from "../support/backends.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { startModel } from "../support/model-server.js";
import { startProxy } from "./proxy.js";
import { COUNTER, openSocket } from "./sockets.js";

const rows = (count: number, more = {}) => Array.from({ length: count }, (_, at) => ({ question: `q${at}`, ...more }));
const allow = ({ baseUrl }: { baseUrl: string }) => ({ allowModels: [{ baseUrl }] });

test("a client that fills the host and never finishes does not hold up another", async () => {
  const stuck = await startModel(never);
  const { url } = await startHost(SCRIPTED, {}, { maxConcurrent: 8 });
  const [first, second] = [await connect(url), await connect(url)];
  first.generate(rows(40), stuck.options).catch(() => {});
  await expect.poll(() => stuck.requests.length).toBe(8);
  const quick = await startModel();
  expect((await second.generate(rows(40), quick.options)).metadata.num_rollouts).toBe(40);
  expect([stuck.requests.length, quick.load.peak <= 4]).toEqual([8, true]);
});

test("a client that leaves has its work cancelled and cleaned up", async () => {
  const [model, { log, count }] = [await startModel(never), eventLog()];
  const server = await startHost(SCRIPTED, {}, { ...allow(model), maxConcurrent: 3 });
  const client = await connect((await startProxy(server.url)).url);
  const run = client.generate(rows(10, { log }), model.options).catch((error) => error.code);
  await expect.poll(() => model.requests.length).toBe(3);
  await client.close();
  await expect.poll(() => [column(model.requests, "dropped"), count("cleanup")]).toEqual([[true, true, true], 3]);
  expect([await run, server.stats().inFlight]).toEqual(["CLOSED", 0]);
});

test("a client that stops reading gets no more work done, and later each result once", async () => {
  const model = await startModel(() => "x".repeat(2 ** 18));
  const server = await startHost(SCRIPTED, {}, { ...allow(model), maxConcurrent: 4 });
  const proxy = await startProxy(server.url);
  const [slow, other] = [await connect(proxy.url), await connect(server.url)];
  proxy.stall();
  const run = slow.generate(rows(120), { ...model.options, maxConcurrent: 120 });
  await expect.poll(() => model.requests.length > 12 && server.stats().inFlight === 0).toBe(true);
  expect((await other.evaluate(baseline)).rollouts).toHaveLength(12);
  expect(model.requests.length).toBeLessThan(100);
  proxy.flow();
  expect(column((await run).rollouts, "row")).toEqual([...Array(120).keys()]);
  expect(model.requests).toHaveLength(120);
});

test.each(["cut", "restart"])("a run goes on after a %s, with each result once", async (fault) => {
  const { open, opened } = gate();
  const model = await startModel(({ last }) => (["q0", "q1"].includes(last) ? last : opened.then(() => last)));
  const server = await startHost(SCRIPTED);
  const proxy = await startProxy(server.url);
  const [client, notices] = [await connect(proxy.url), [] as string[]];
  client.on("notice", ({ code }) => notices.push(code));
  let done = 0;
  const run = client.evaluate({ ...model.options, onProgress: (progress) => (done = progress.done) });
  await expect.poll(() => [done, model.requests.length]).toEqual([2, 12]);
  if (fault === "cut") proxy.cut();
  else {
    await server.close();
    proxy.pointAt((await startHost(SCRIPTED)).url);
  }
  await expect.poll(() => model.requests.length).toBe(22);
  open();
  const { rollouts, metadata } = await run;
  expect(column(rollouts, "row")).toEqual([...Array(12).keys()]);
  expect(metadata).toMatchObject({ num_errors: 0, avg_reward: 0.5 });
  expect(notices).toEqual(["RELAYED", "HOST_UNAVAILABLE", "RECONNECTED"]);
});

test(
  "a host that comes back with other arguments is refused, and one that stays away ends the run",
  LONGER_ON_RETRY,
  async () => {
    const server = await startHost(SCRIPTED);
    const proxy = await startProxy(server.url);
    const client = await connect(proxy.url, { reconnectTimeoutMs: scaled(300) });
    await server.close();
    await expect(client.evaluate(baseline)).rejects.toMatchObject(refusal("HOST_UNAVAILABLE", /did not come back/));
    proxy.pointAt((await startHost(SCRIPTED, { systemPrompt: "other" })).url);
    await expect(client.evaluate(baseline)).rejects.toMatchObject({ code: "HOST_CHANGED" });
    await expect(connect(server.url)).rejects.toMatchObject(refusal("HOST_UNAVAILABLE", /cannot be reached/));
  },
);

test("closing drains: what is running finishes, and nothing new is let in", async () => {
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  const server = await startHost(SCRIPTED, {}, { drainTimeoutMs: 600_000 });
  const run = (await connect(server.url)).evaluate(model.options);
  await expect.poll(() => model.requests.length).toBe(12);
  const closing = server.close();
  expect((await fetch(`${server.url}/health`)).status).toBe(503);
  await expect(connect(server.url)).rejects.toMatchObject(refusal("HOST_UNAVAILABLE", /shutting down/));
  open();
  expect((await run).metadata).toMatchObject({ num_rollouts: 12, num_errors: 0 });
  await closing;
  expect(model.requests).toHaveLength(12);
});

test("a client that closes before its reply, on each protocol, costs the others nothing", async () => {
  const { url } = await startHost(COUNTER);
  const stays = await openSocket(`${url}/ws`);
  await stays.ask("reset");
  const call = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "add", arguments: { amount: 1, burnMs: 50 } },
  };
  for (const [path, frame] of [
    ["/ws", { type: "reset" }],
    ["/mcp", call],
  ] as const) {
    const { socket } = await openSocket(url + path);
    socket.send(JSON.stringify(frame), () => socket.terminate());
  }
  await fetch(`${url}/mcp`, { method: "POST", body: JSON.stringify(call), signal: AbortSignal.timeout(20) }).catch(
    () => {},
  );
  const leaves = await connect(url);
  await Promise.allSettled([leaves.evaluate(baseline), new Promise(setImmediate).then(() => leaves.close())]);
  expect((await stays.ask("step", { amount: 1 })).observation).toEqual({ count: 1 });
  await expect.poll(async () => (await fetch(`${url}/metrics`)).text()).toMatch(/^rollpool_sessions 1$/m);
});

test("/health follows the workers, and /metrics counts", LONGER_ON_RETRY, async () => {
  const server = await startHost(COUNTER, {}, { buildDataset: "eager", stallTimeoutMs: scaled(3000) });
  const health = async () => (await (await fetch(`${server.url}/health`)).json()).status;
  expect(await health()).toBe("healthy");
  await (await connect(server.url)).evaluate(baseline);
  for (const [at, status] of ["degraded", "unhealthy"].entries()) {
    const pids = column(server.stats().workers, "pid").slice(0, at + 1);
    for (const pid of pids) process.kill(Number(pid), "SIGSTOP");
    await expect.poll(health).toBe(status);
    await expect.poll(health).toBe("healthy");
  }
  const metrics = await fetch(`${server.url}/metrics`);
  expect(metrics.headers.get("content-type")).toMatch(/^text\/plain; version=0\.0\.4/);
  const lines = (await metrics.text()).split("\n");
  const expected = [
    "rollpool_groups_total 3",
    "rollpool_connections 1",
    'rollpool_worker_exits_total{reason="stalled"} 3',
  ];
  expect(lines).toEqual(expect.arrayContaining(expected));
});
