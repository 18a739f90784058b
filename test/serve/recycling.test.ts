import { describe, expect, test } from "vitest";
import { eventLog } from "../conformance/suite.js";
import { codes, UNRULY, until } from "../pool/unruly.js";
import { connect, isolations, startHost } from "../support/backends.js";
import { COUNTER, openSocket } from "./sockets.js";

async function healthOf(url: string) {
  const response = await fetch(`${url}/health`);
  return (await response.json()).status;
}

test("open sessions never keep groups from a worker, and none of them is lost", async () => {
  const server = await startHost(COUNTER, {}, { numWorkers: 1, maxGroupsPerWorker: 1 });
  const client = await connect(server.url);
  const sessions = [];
  for (let start = 0; start < 5; start++) {
    const session = await openSocket(`${server.url}/ws`);
    await session.ask("reset", { start });
    sessions.push(session);
    const { metadata } = await client.evaluate({ model: "baseline", numExamples: 1 });
    expect(metadata).toMatchObject({ num_rollouts: 1, num_errors: 0 });
    expect(server.stats().workers.length).toBeLessThanOrEqual(3);
  }
  await until(() => healthOf(server.url)).toBe("healthy");
  for (const [start, { ask, socket }] of sessions.entries()) {
    expect((await ask("step", { amount: 1 })).observation).toEqual({ count: start + 1 });
    socket.close();
  }
  await until(() => server.stats().recycled).toBe(5);
});

test.each(isolations)("a client's row that takes a %s down loses none of 100 sessions", async (isolation) => {
  const server = await startHost(UNRULY, { rows: ["ok", "exit"] }, { isolation, numWorkers: 1, maxWorkerAttempts: 1 });
  const sessions = await Promise.all(Array.from({ length: 100 }, () => openSocket(`${server.url}/ws`)));
  await Promise.all(sessions.map(({ ask }) => ask("reset", { index: 0 })));
  const { rollouts } = await (await connect(server.url)).evaluate({ model: "baseline" });
  expect(codes(rollouts)).toEqual([null, "WORKER_CRASHED"]);
  const steps = await Promise.all(sessions.map(({ ask }) => ask("step", { message: "done" })));
  expect(steps).toMatchObject(sessions.map(() => ({ done: true, reward: 1 })));
});

describe.each(isolations)("on a %s pool that serves only sessions", (isolation) => {
  const options = { isolation, numWorkers: 1, maxWorkerMemoryMb: 250 };

  test("a worker past its memory ends once each session has finished its episode and reset", async () => {
    const { log, count } = eventLog();
    const server = await startHost(COUNTER, { log }, options);
    const hoarder = await openSocket(`${server.url}/ws`);
    const bystander = await openSocket(`${server.url}/ws`);
    await hoarder.ask("reset");
    await bystander.ask("reset", { start: 5 });
    await hoarder.ask("step", { amount: 1, fault: "hoard" });
    expect(server.stats().workers[0]).toMatchObject({ workerId: "worker-1", state: "draining" });

    expect((await hoarder.ask("reset", { start: 2 })).observation.count).toBe(2);
    expect(count("cleanup")).toBe(1);
    expect((await bystander.ask("step", { amount: 1 })).observation).toEqual({ count: 6 });
    expect(server.stats().recycled).toBe(0);

    await bystander.ask("reset");
    await until(() => server.stats().recycled).toBe(1);
    expect(server.stats().workers).toMatchObject([{ workerId: "worker-2", state: "ready", inFlight: 2 }]);
    expect((await hoarder.ask("step", { amount: 1 })).observation).toEqual({ count: 3 });
    expect(count("cleanup")).toBe(2);
  });
});

test("a memory limit that every worker passes costs a worker for each episode, and no more", async () => {
  const server = await startHost(COUNTER, {}, { numWorkers: 1, maxWorkerMemoryMb: 1 });
  const { ask } = await openSocket(`${server.url}/ws`);
  for (let start = 0; start < 3; start++) {
    await ask("reset", { start });
    expect((await ask("step", { amount: 1 })).observation).toEqual({ count: start + 1 });
  }
  expect(server.stats().workerStarts).toBe(4);
});
