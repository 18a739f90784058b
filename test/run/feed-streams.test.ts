import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { fixture } from "../support/scratch.js";

test("a feed whose groups go stale does not read a long stream from its start again", async () => {
  const env = await loadEnvironment(fixture("conformance/long-stream.mjs"));
  onTestFinished(() => env.close());
  const feed = env.batches({ model: "baseline", batchSize: 8, maxOffPolicySteps: 1 });
  let version = 0;
  let stale = 0;
  let rowsRead = 0;
  for await (const { index, rollouts, dropped } of feed) {
    stale += dropped.stale;
    rowsRead = Math.max(...rollouts.map(({ metrics }) => Number(metrics.rows_read)));
    if (index === 49) break;
    // The feed cannot foresee these jumps.
    version += index % 3 === 0 ? 5 : 1;
    feed.setPolicyVersion(version);
    feed.steer({ samplingArgs: { temperature: 1 / version } });
  }
  expect(stale).toBeGreaterThan(100);
  // One pass checks and hashes the rows.
  expect(rowsRead).toBeLessThanOrEqual(20_000 + 400 + 8);
});
