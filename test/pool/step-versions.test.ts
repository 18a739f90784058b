import { join } from "node:path";
import { expect, test } from "vitest";
import { loadPool } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

test("a saved reply keeps the version under which it was first asked, and a new worker starts from the latest", async () => {
  // The worker exits after the second reply, which it gets once the version has changed.
  const env = await loadPool(
    fixture("conformance/nim.mjs"),
    { exitOnce: join(scratchDir(), "exited") },
    { numWorkers: 1 },
  );
  const model = await startModel(() => {
    if (model.requests.length === 2) feed.setPolicyVersion(1);
    return "1";
  });
  const feed = env.batches({ ...model.options, batchSize: 1, maxConcurrent: 1, onNotice() {} });
  const { value } = await feed[Symbol.asyncIterator]().next();
  const [{ attempts, trajectory }] = value.rollouts;
  expect(attempts).toBe(2);
  expect(trajectory.map(({ policy_version }) => policy_version)).toEqual([0, 0, 1, 1]);
});
