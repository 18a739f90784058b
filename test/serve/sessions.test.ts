import { once } from "node:events";
import { expect, test } from "vitest";
import { eventLog } from "../conformance/suite.js";
import { connect, isolations, startHost } from "../support/backends.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { COUNTER, openSocket, rpc } from "./sockets.js";

test("a silent client loses its place to the next, and is cleaned up once", LONGER_ON_RETRY, async () => {
  const { log, count } = eventLog();
  const { url } = await startHost(COUNTER, { log }, { maxSessions: 1, sessionIdleMs: scaled(1000) });
  const silent = await openSocket(`${url}/ws`);
  await silent.ask("reset");
  const early = await openSocket(`${url}/ws`);
  expect(await early.ask("reset")).toMatchObject({ code: "CAPACITY_REACHED", active_sessions: 1, max_sessions: 1 });
  expect((await silent.next()).data.code).toBe("SESSION_LOST");
  await expect.poll(() => count("cleanup")).toBe(1);
  const second = await openSocket(`${url}/ws`);
  expect(await second.ask("reset")).toMatchObject({ observation: { count: 0 }, done: false });
  expect(count("cleanup")).toBe(1);
});

test("a step after a cut is a lost session and never a fresh episode, and the next reset works", async () => {
  const { url } = await startHost(COUNTER);
  const first = await openSocket(`${url}/ws`);
  await first.ask("reset", { start: 2 });
  first.socket.terminate();
  const again = await openSocket(`${url}/ws`);
  expect((await again.ask("step", { amount: 1 })).code).toBe("SESSION_LOST");
  expect((await again.ask("step", { type: "call_tool", tool_name: "add" })).code).toBe("SESSION_LOST");
  await again.ask("reset");
  expect((await again.ask("step", { amount: 1 })).observation).toEqual({ count: 1 });
});

test.each(isolations)("a %s that dies loses its sessions, and no other client's group", async (isolation) => {
  const { url } = await startHost(COUNTER, {}, { isolation, numWorkers: 1 });
  const killer = await openSocket(`${url}/ws`);
  const bystander = await openSocket(`${url}/ws`);
  const client = await connect(url);
  for (const one of [killer, bystander]) await one.ask("reset");
  const run = client.evaluate({ model: "baseline", rolloutsPerExample: 50 });
  expect((await killer.ask("step", { amount: 1, fault: "exit" })).code).toBe("SESSION_LOST");
  expect((await bystander.ask("step", { amount: 1 })).code).toBe("SESSION_LOST");
  expect((await run).metadata).toMatchObject({ num_rollouts: 150, num_errors: 0 });
  await bystander.ask("reset");
  expect((await bystander.ask("step", { amount: 1 })).observation).toEqual({ count: 1 });
});

test("four clients that close and reopen need no spare capacity, however slow clean-up is", async () => {
  const { url } = await startHost(COUNTER, { cleanupMs: 200 }, { maxSessions: 4 });
  const answers = await Promise.all(
    [0, 1, 2, 3].map(async (client) => {
      const seen = [];
      for (let round = 0; round < 50; round++) {
        const { socket, ask } = await openSocket(`${url}/ws`);
        seen.push((await ask("reset")).done);
        if (client % 2) socket.send('{"type":"close"}');
        socket.close();
      }
      return seen;
    }),
  );
  expect(answers.flat()).toEqual(Array(200).fill(false));
});

test("pings are answered while a step burns CPU", LONGER_ON_RETRY, async () => {
  const { url } = await startHost(COUNTER);
  const { socket, ask } = await openSocket(`${url}/ws`);
  await ask("reset");
  let pongs = 0;
  let stepped = false;
  const step = ask("step", { amount: 1, burnMs: scaled(1000) }).finally(() => (stepped = true));
  for (; !stepped; pongs++) {
    socket.ping();
    await Promise.all([once(socket, "pong"), new Promise((resolve) => setTimeout(resolve, 100))]);
  }
  expect((await step).observation).toEqual({ count: 1 });
  expect(pongs).toBeGreaterThan(2);
});

test.each([
  [{}, { count: 7 }],
  [{ toolsOnly: true }, { last_result: 7 }],
])("a session made over MCP is the one that a socket attaches to (%j)", async (args, shown) => {
  const { url } = await startHost(COUNTER, args, { maxSessions: 1 });
  const { session_id } = (await rpc(url, "openenv/session/create")).result;
  const attached = await openSocket(`${url}/ws?session_id=${session_id}`);
  await attached.ask("reset", { start: 5, episode_id: "e" });
  const add = async () => (await rpc(url, "tools/call", { session_id, name: "add", arguments: { amount: 1 } })).result;
  expect([(await add()).data, (await add()).data]).toEqual([6, 7]);
  expect(await attached.ask("state")).toEqual({ ...shown, episode_id: "e", step_count: 2 });
  expect((await (await openSocket(`${url}/ws?session_id=${session_id}`)).ask("state")).code).toBe("SESSION_ERROR");
  expect((await rpc(url, "openenv/session/create")).error).toMatchObject({ code: -32000, data: { max_sessions: 1 } });
  expect((await rpc(url, "openenv/session/close", { session_id })).result).toEqual({
    session_id,
    closed: false,
    closing: true,
  });
  attached.socket.close();
  await expect.poll(async () => (await rpc(url, "tools/list", { session_id })).error?.code).toBe(-32602);
});

test("a session goes on while a worker for groups is recycled", async () => {
  const server = await startHost(COUNTER, {}, { numWorkers: 1, maxGroupsPerWorker: 1 });
  const { socket, ask } = await openSocket(`${server.url}/ws`);
  await ask("reset", { start: 1 });
  await (await connect(server.url)).evaluate({ model: "baseline", numExamples: 1 });
  expect((await ask("step", { amount: 1 })).observation).toEqual({ count: 2 });
  socket.close();
  await expect.poll(() => server.stats().recycled).toBe(1);
});

test.each([
  ["throw", "ENV_ERROR"],
  ["hang", "TIMEOUT"],
])("a step that fails (%s) ends its episode with no score", LONGER_ON_RETRY, async (fault, cause) => {
  const { url } = await startHost(COUNTER, {}, { stepTimeoutMs: scaled(500) });
  const { ask } = await openSocket(`${url}/ws`);
  await ask("reset");
  expect(await ask("step", { amount: 1, fault })).toMatchObject({ code: "EXECUTION_ERROR", cause });
  expect(await ask("score")).toMatchObject({ cause: "NO_EPISODE" });
  expect((await ask("reset")).done).toBe(false);
});

test("eight concurrent resets with one seed, on several workers, get one word", async () => {
  const { url } = await startHost("wordle", {}, { buildDataset: "eager" });
  const play = async (seed: number) => {
    const { ask } = await openSocket(`${url}/ws`);
    await ask("reset", { seed });
    const said = [];
    for (const word of ["crane", "moist", "bulky"]) {
      said.push((await ask("step", { message: `[${word}]` })).observation.text);
    }
    return said.join();
  };
  expect(new Set(await Promise.all(Array(8).fill(5).map(play))).size).toBe(1);
  expect(new Set(await Promise.all([1, 2, 3, -4].map(play))).size).toBe(4);
});
