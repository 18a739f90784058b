import { expect, test } from "vitest";
import { baseline, column, gate, SCRIPTED } from "../conformance/suite.js";
import { connect, startHost } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { startProxy } from "./proxy.js";

const ROW = { question: "q" };

test("a group that runs again after its host is lost counts that, and one that only waited for a host does not", async () => {
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  const first = await startHost(SCRIPTED, {}, { numWorkers: 1 });
  const proxy = await startProxy(first.url);
  const env = await connect(proxy.url);
  const notices = [];
  env.on("notice", ({ code }) => notices.push(code));

  const interrupted = env.runRollout(ROW, model.options);
  await expect.poll(() => model.requests.length).toBe(1);
  await first.close();
  await expect.poll(() => notices).toContain("HOST_UNAVAILABLE");
  const waiting = env.runRollout(ROW, model.options);
  const second = await startHost(SCRIPTED, {}, { numWorkers: 1 });
  proxy.pointAt(second.url);
  open();

  expect(await interrupted).toMatchObject({ attempts: 2, error: null });
  expect(await waiting).toMatchObject({ attempts: 1, error: null });
  await expect.poll(() => env.stats()).toMatchObject({ completedGroups: 2, retries: 1, crashes: 0 });
});

test("a group that waits in a host's queue has one attempt, and is no retry", async () => {
  const host = await startHost(SCRIPTED, {}, { numWorkers: 1, maxConcurrent: 1 });
  const env = await connect(host.url);
  const { rollouts } = await env.evaluate(baseline);
  expect(column(rollouts, "attempts")).toEqual(Array(12).fill(1));
  await expect.poll(() => env.stats()).toMatchObject({ completedGroups: 12, retries: 0 });
});
