import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import { gate, refusal } from "../conformance/suite.js";
import { startCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { startCluster } from "./nodes.js";

const ROWS = Array.from({ length: 12 }, (_, at) => JSON.stringify({ question: `q${at}` })).join("\n");

/** A cluster whose nodes each have a disk of their own. */
async function startMachines(context: TestContext) {
  const cluster = await startCluster(context);
  async function machine(name: string, rows: string | undefined) {
    const dir = scratchDir();
    const files = { ROWS: join(dir, "rows.jsonl"), BROKEN: join(dir, "broken") };
    if (rows !== undefined) writeFileSync(files.ROWS, rows);
    const flags = ["--redis", cluster.url, "--queue", "q", "--name", name, "-w", "1", "--max-groups", "2", "-v"];
    const node = startCli(["node", fixture("serve/per-machine.mjs"), ...flags], { env: files });
    await expect.poll(() => node.output.stdout).toBe(`${name}\n`);
    const killWorker = () => process.kill(Number(/ready \(pid (\d+)\)/.exec(node.output.stderr)?.[1]), "SIGKILL");
    return { ...node, files, killWorker };
  }
  return { ...cluster, machine };
}

test.for([
  ["lacks the dataset", undefined, /rows\.jsonl/],
  ["has a bad row in its dataset", '{"answer": "no question"}', /row 0/],
] as const)("a node that %s says why and leaves, and the run finishes", async ([, rows, reason], context) => {
  const cluster = await startMachines(context);
  const [good, bad] = await Promise.all([cluster.machine("good", ROWS), cluster.machine("bad", rows)]);
  const model = await startModel();
  const notices: string[] = [];
  const caller = (await cluster.caller()).on("notice", ({ message }) => notices.push(message));
  // With two requests to describe for each place on a node, the broken node is sure to get one of them.
  const runs = await Promise.all([1, 2, 3, 4].map(() => caller.evaluate(model.options)));
  expect(runs.map(({ metadata }) => metadata.avg_reward)).toEqual([1, 1, 1, 1]);
  expect(model.requests).toHaveLength(48);
  const { status, stderr } = await bad.done;
  expect(status).toBe(2);
  expect(stderr).toContain('The node "bad" leaves the queue');
  expect(stderr).toMatch(reason);
  expect(notices.find((message) => message.includes('"bad" leaves'))).toMatch(reason);
  expect(good.child.exitCode).toBeNull();
});

test.for([
  ["cannot restart its worker", "BROKEN", /No worker is left.*the disk is gone/],
  ["has lost its dataset when its worker restarts", "ROWS", /rows\.jsonl/],
] as const)("a node that %s leaves, and the last node ends the run with the reason", async ([, file, why], context) => {
  const cluster = await startMachines(context);
  const [first, last] = await Promise.all([cluster.machine("first", ROWS), cluster.machine("last", ROWS)]);
  const breakDown = ({ files, killWorker }: typeof first) => {
    if (file === "ROWS") rmSync(files.ROWS);
    else writeFileSync(files.BROKEN, "");
    killWorker();
  };
  const { open, opened } = gate();
  const model = await startModel((request) => opened.then(() => request.last));
  const caller = await cluster.caller();
  const run = caller.evaluate(model.options);
  await expect.poll(() => model.requests.length).toBe(4);
  breakDown(first);
  const { status, stderr } = await first.done;
  expect(status).toBe(2);
  expect(stderr.slice(stderr.indexOf('"first" leaves the queue'))).toMatch(why);
  open();
  expect((await run).metadata).toMatchObject({ num_rollouts: 12, num_errors: 0 });

  breakDown(last);
  const error = await caller.evaluate(model.options).catch((thrown) => thrown);
  expect(error.message).toContain('On the node "last"');
  expect(error.message).toMatch(why);
});

test("a call that fails on every node ends with the reason, and no node leaves", async (context) => {
  const cluster = await startMachines(context);
  const nodes = await Promise.all(["one", "two"].map((name) => cluster.machine(name, undefined)));
  const { options } = await startModel();
  const caller = await cluster.caller();
  await expect(caller.evaluate(options)).rejects.toMatchObject(refusal("DATASET_FAILED", /On the node.*rows\.jsonl/));
  for (const { files } of nodes) writeFileSync(files.ROWS, ROWS);
  await expect(caller.evaluate({ ...options, split: "train" })).rejects.toMatchObject(
    refusal("DATASET_EMPTY", /no training dataset/),
  );
  expect((await caller.evaluate(options)).metadata.num_rollouts).toBe(12);
  expect(nodes.map(({ child }) => child.exitCode)).toEqual([null, null]);
});
