import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { loadPool } from "../support/backends.js";
import { send, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

const loadVoter = (isParallel: boolean) =>
  loadPool(fixture("runs/voter.mjs"), { isParallel, once: join(scratchDir(), "died") }, { numWorkers: 1 });

test("equal requests that are sent together each get their own reply back, though the last arrived first", async () => {
  let calls = 0;
  const model = await startModel(async () => {
    const number = calls++;
    await sleep(Math.max(0, 200 - 100 * number));
    return `sample ${number}`;
  });
  const { rollouts, metadata } = await (await loadVoter(true)).evaluate(model.options);
  expect(rollouts[0]).toMatchObject({ attempts: 2, reward: 1 });
  expect(model.requests).toHaveLength(4);
  expect(metadata.discarded.calls).toBe(0);
});

test("a request that failed and was sent again is answered the first time in the next attempt", async () => {
  let calls = 0;
  const model = await startModel((_, response) =>
    ++calls === 2 ? send(response, 400, "Try again.") : `sample ${calls}`,
  );
  const { rollouts } = await (await loadVoter(false)).evaluate({ ...model.options, maxModelRetries: 0 });
  expect(rollouts[0]).toMatchObject({ attempts: 2, reward: 1 });
  expect(model.requests).toHaveLength(5);
});
