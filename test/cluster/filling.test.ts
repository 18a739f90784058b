import { expect, test } from "vitest";
import { gate, patiently, SCRIPTED } from "../conformance/suite.js";
import { startModel } from "../support/model-server.js";
import { startCluster } from "./nodes.js";

test("one node with no flags fills 256 slots with groups of one", async (context) => {
  const cluster = await startCluster(context);
  await cluster.node("only", SCRIPTED);
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  const inputs = Array.from({ length: 300 }, (_, at) => ({ question: `q${at}`, example_id: at }));
  const run = (await cluster.caller()).generate(inputs, { ...model.options, maxConcurrent: 256 });
  await expect.poll(() => model.requests.length, patiently).toBe(256);
  open();
  expect((await run).metadata).toMatchObject({ num_rollouts: 300, num_errors: 0 });
  expect(model.load.peak).toBe(256);
});
