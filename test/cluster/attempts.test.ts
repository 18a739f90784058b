import { expect, type TestContext, test } from "vitest";
import { column, gate, SCRIPTED } from "../conformance/suite.js";
import { startModel } from "../support/model-server.js";
import { startCluster } from "./nodes.js";

const ONE_AT_A_TIME = ["--max-groups", "1", "--drain-timeout", "0"];

/** Starts a run of two groups on one node. The first is held at its model, and the second waits in the queue. */
async function startHeldRun(context: TestContext) {
  const cluster = await startCluster(context);
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  const node = await cluster.node("first", SCRIPTED, {}, ...ONE_AT_A_TIME);
  const env = await cluster.caller();
  const run = env.generate([{ question: "running" }, { question: "queued" }], model.options);
  await expect.poll(() => column(model.requests, "last")).toEqual(["running"]);
  const finish = async () => {
    open();
    return column((await run).rollouts, "attempts");
  };
  return { cluster, node, env, finish };
}

test.for(["SIGKILL", "SIGTERM"] as const)(
  "a group whose node gets %s counts another attempt, and one that was still queued does not",
  async (signal, context) => {
    const { cluster, node, env, finish } = await startHeldRun(context);
    node.child.kill(signal);
    await node.done;
    await cluster.node("second", SCRIPTED);
    expect(await finish()).toEqual([2, 1]);
    await expect.poll(() => env.stats()).toMatchObject({ completedGroups: 2, retries: 1, crashes: 0 });
  },
);

test("a group that is queued again because Redis lost it has still had one attempt", async (context) => {
  const { cluster, finish } = await startHeldRun(context);
  await cluster.restartRedis();
  const redis = cluster.inspect();
  await expect.poll(() => redis.llen("rollpool:q:wait")).toBe(2);
  expect(await finish()).toEqual([1, 1]);
});
