import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startCluster } from "../cluster/nodes.js";
import { connect, startHost } from "../support/backends.js";
import { A_MOMENT_MS, repliesOf, startSampler, TALKER } from "./talker.js";

test("two clients whose host is replaced each go on from their own replies", async () => {
  const model = await startSampler(({ last }) => last === "turn 2");
  const host = await startHost(TALKER, { rows: 2 }, { numWorkers: 1 });
  const clients = [await connect(host.url), await connect(host.url)];
  const runs = clients.map((client) => client.evaluate(model.options));
  await expect.poll(() => model.held.length).toBe(4);
  await sleep(2 * A_MOMENT_MS);
  model.open();
  await host.close();
  await startHost(TALKER, { rows: 2 }, { numWorkers: 1, port: Number(new URL(host.url).port) });
  const rollouts = (await Promise.all(runs)).flatMap((run) => run.rollouts);
  expect(rollouts.map(({ attempts }) => attempts)).toEqual([2, 2, 2, 2]);
  expect(model.served).toHaveLength(12);
  expect(repliesOf(rollouts).sort()).toEqual(model.served.toSorted());
});

test("the groups of a node that is killed go on from their replies on another", async (context) => {
  const cluster = await startCluster(context);
  const model = await startSampler(({ last }) => last === "turn 2");
  const node = await cluster.node("first", TALKER, { rows: 2 });
  const run = (await cluster.caller()).evaluate(model.options);
  await expect.poll(() => model.held.length).toBe(2);
  await sleep(2 * A_MOMENT_MS);
  model.open();
  node.child.kill("SIGKILL");
  await cluster.node("second", TALKER, { rows: 2 });
  const { rollouts } = await run;
  expect(rollouts.map(({ attempts }) => attempts)).toEqual([2, 2]);
  expect(model.served).toHaveLength(6);
  expect(repliesOf(rollouts).sort()).toEqual(model.served.toSorted());
});
