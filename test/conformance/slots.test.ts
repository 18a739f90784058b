import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { peakOpen, SLOTS, startModelWithStragglers } from "../support/stragglers.js";
import { column, conformance, eventLog, gate, patiently } from "./suite.js";

conformance("slots", ({ load }) => {
  const options = { rolloutsPerExample: 4, maxConcurrent: 8 };

  test("a rollout is cleaned up and gives its slot back while a sibling goes on", async () => {
    const { log, lines, count } = eventLog();
    const model = await startModelWithStragglers();
    const run = (await load(SLOTS, { log })).evaluate({ ...model.options, ...options });
    // Each straggler keeps one slot, and a sixth group would need four of the three that are left.
    await expect.poll(() => count("cleanup"), patiently).toBe(15);
    await sleep(30);
    expect(model.requests).toHaveLength(20);
    model.release();
    const { rollouts, metadata } = await run;
    expect(column(rollouts, "row")).toEqual(Array.from({ length: 48 }, (_, at) => Math.floor(at / 4)));
    expect(metadata).toMatchObject({ avg_reward: 1, timing: { held_ms: 0 } });
    expect(model.load.peak).toBeLessThanOrEqual(8);
    expect(peakOpen(lines())).toBeLessThanOrEqual(8);
  });

  test("a rollout that waits to be scored with its group holds no slot, if it has nothing to clean up", async () => {
    const model = await startModelWithStragglers();
    const env = await load(SLOTS, { log: eventLog().log, together: true, cleanup: false });
    const run = env.evaluate({ ...model.options, ...options });
    await expect.poll(() => model.requests.length, patiently).toBe(20);
    model.release();
    expect((await run).metadata).toMatchObject({ avg_metrics: { peers: 4 }, timing: { held_ms: 0 } });
  });

  test("a rollout that must outlast its group's scoring holds its slot, and the run says for how long", async () => {
    const { log, lines, count } = eventLog();
    const model = await startModelWithStragglers();
    const run = (await load(SLOTS, { log, together: true })).evaluate({ ...model.options, ...options });
    await expect.poll(() => model.requests.length, patiently).toBe(8);
    await sleep(50);
    expect(model.requests).toHaveLength(8);
    expect(count("cleanup")).toBe(0);
    model.release();
    const { timing } = (await run).metadata;
    expect(timing.held_ms).toBeGreaterThan(0);
    expect(timing.held_ms).toBeLessThanOrEqual(timing.waiting_ms + 1);
    expect(peakOpen(lines())).toBe(8);
  });

  test("the judge calls of a scoreGroup entry fill the slots, and do not exceed them", async () => {
    const { open, opened } = gate();
    const model = await startModelWithStragglers();
    const judge = await startModel(() => opened.then(() => "yes"));
    const env = await load(SLOTS, { log: eventLog().log, judged: true, cleanup: false });
    const run = env.evaluate({ ...model.options, ...options, models: { judge: judge.options } });
    await expect.poll(() => model.requests.length, patiently).toBe(20);
    model.release();
    // Five groups now want four calls each.
    await expect.poll(() => judge.requests.length, patiently).toBeGreaterThanOrEqual(8);
    await sleep(50);
    expect(judge.requests).toHaveLength(8);
    open();
    expect((await run).metadata).toMatchObject({ num_errors: 0, avg_metrics: { judged: 1 } });
    expect(judge.requests).toHaveLength(48);
    expect(judge.load.peak).toBe(8);
  });

  test("a feed works further ahead to fill the slots that rollouts give back", async () => {
    const model = await startModelWithStragglers();
    const env = await load(SLOTS, { log: eventLog().log });
    const feed = env.batches({ ...model.options, ...options, batchSize: 4 })[Symbol.asyncIterator]();
    const first = feed.next();
    await expect.poll(() => model.requests.length, patiently).toBe(20);
    model.release();
    expect((await first).value.rollouts).toHaveLength(4);
    expect(model.load.peak).toBeLessThanOrEqual(8);
    await feed.return();
  });
});
