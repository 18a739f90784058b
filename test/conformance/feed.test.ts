import type { Batch, BatchOptions, Environment } from "rollpool";
import { expect, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { baseline, column, conformance, gate, MIXED, never, refusal } from "./suite.js";

const tasksOf = ({ rollouts }: Batch) =>
  rollouts.filter(({ rollout_index }) => rollout_index === 0).map(({ prompt }) => prompt[0].content);

async function take(env: Environment, options: BatchOptions, count: number) {
  const [feed, batches] = [env.batches(options), [] as Batch[]];
  for await (const batch of feed) if (batches.push(batch) === count) break;
  return { batches, position: JSON.parse(JSON.stringify(feed.position)) };
}

conformance("a trainer's feed", ({ shared }) => {
  const one = () => shared({ a: {} }, MIXED);
  const mixed = () =>
    shared({ a: { ratio: 3, groupSize: 2 }, b: { groupSize: 3, maxConcurrent: 3 }, c: { heldOut: true } }, MIXED);

  test("batches have exactly their size, in whole groups, mixed by ratio, and nothing held out", async () => {
    const { batches } = await take(await mixed(), { ...baseline, batchSize: 18 }, 6);
    expect(batches.map(({ index, rollouts }) => [index, rollouts.length])).toEqual(
      [0, 1, 2, 3, 4, 5].map((index) => [index, 18]),
    );
    const all = batches.flatMap(({ rollouts }) => rollouts);
    expect(new Set(column(all, "id")).size).toBe(108);
    for (const [at, { source, rollout_index, group_id }] of all.entries())
      expect(all[at - rollout_index + (source === "a" ? 1 : 2)].group_id).toBe(group_id);
    const sources = batches.flatMap(tasksOf).map((task) => String(task)[0]);
    expect(["a", "b", "c"].map((name) => sources.filter((source) => source === name).length)).toEqual([36, 12, 0]);
  });

  test("a run gives each source its group size and its cap, and a capped one holds up no other", async () => {
    const { open, opened } = gate();
    const model = await startModel(({ last }) => (last.startsWith("b") ? opened.then(() => "0") : "1"));
    const run = (await mixed()).evaluate(model.options);
    const asked = (name: string) => model.requests.filter(({ last }) => last.startsWith(name)).length;
    await expect.poll(() => ["a", "b", "c"].map(asked)).toEqual([10, 3, 5]);
    open();
    const { rollouts, metadata } = await run;
    expect(column(rollouts, "source").join("")).toBe("a".repeat(10) + "b".repeat(15) + "c".repeat(5));
    expect(metadata).toMatchObject({ rollouts_per_example: null, num_rollouts: 30, sources: { b: { avg_reward: 0 } } });
  });

  test("failed groups, and on request those with no advantage, are replaced", async () => {
    let calls = 0;
    const model = await startModel(({ last }) => ({ a0: "not a number", a1: "1" })[last] ?? String(calls++));
    const options = { ...model.options, batchSize: 6, rolloutsPerExample: 2, maxOffPolicySteps: 0 };
    const [kept] = (await take(await one(), options, 1)).batches;
    expect(tasksOf(kept)).toEqual(["a1", "a2", "a3"]);
    const failed = { reason: "failed", source: "a", example_id: 0, rewards: [null, null], runs_again: false };
    expect(kept.dropped).toMatchObject({ failed: 1, zero_advantage: 0, stale: 0, tasks: [failed] });
    expect(kept.dropped.tasks[0].error?.message).toEqual(expect.any(String));
    const [strict] = (await take(await one(), { ...options, dropZeroAdvantage: true }, 1)).batches;
    expect(tasksOf(strict)).toEqual(["a2", "a3", "a4"]);
    expect(strict.dropped).toMatchObject({ failed: 1, zero_advantage: 1, stale: 0 });
    const level = { reason: "zero_advantage", example_id: 1, row: 1, policy_version: 0, rewards: [1, 1], error: null };
    expect(strict.dropped.tasks.toSorted((one, other) => one.row - other.row)).toMatchObject([failed, level]);
  });

  test.each([
    [
      { rolloutsPerExample: 2, dropZeroAdvantage: true, maxUnusableGroups: 7 },
      "NO_USABLE_GROUPS",
      /"a".*0 failed, and 7 had no advantage/,
    ],
    [{ rolloutsPerExample: 3 }, "INVALID_OPTIONS", /Groups of 3 cannot add up to a batchSize of 4/],
    [{ dropZeroAdvantage: true }, "INVALID_OPTIONS", /group of one/],
    [{ model: "unknown" }, "INVALID_OPTIONS", /has no client/],
  ])("a feed with %j stops and says why", async (options, code, message) => {
    await expect(take(await one(), { ...baseline, batchSize: 4, ...options }, 1)).rejects.toMatchObject(
      refusal(code, message),
    );
  });

  test("a trainer that does not ask holds the feed back, and leaving cancels the rest", async () => {
    const model = await startModel(() => (model.requests.length > 8 ? never() : "1"));
    const feed = (await one()).batches({ ...model.options, batchSize: 2, maxConcurrent: 8 });
    for await (const _ of feed) {
      await expect.poll(() => model.requests.length).toBe(10);
      await (await one()).evaluate(baseline);
      break;
    }
    await expect.poll(() => column(model.requests, "dropped").filter(Boolean).length).toBe(2);
    expect(model.requests).toHaveLength(10);
  });

  test("a group that falls too far behind is cancelled, and its task gets another try", async () => {
    const model = await startModel(({ last }) => (last === "a2" && model.requests.length <= 4 ? never() : "1"));
    const feed = (await shared({ a: { rows: 50 } }, MIXED)).batches({
      ...model.options,
      batchSize: 2,
      maxOffPolicySteps: 1,
      policyVersion: 5,
    });
    const seen: unknown[] = [];
    const dropped: unknown[] = [];
    let [version, stale] = [5, 0];
    for await (const batch of feed) {
      await expect.poll(() => model.requests.length).toBeGreaterThanOrEqual(4);
      for (const { policy_version } of batch.rollouts) expect([0, 1]).toContain(version - Number(policy_version));
      seen.push(...tasksOf(batch));
      stale += batch.dropped.stale;
      dropped.push(...batch.dropped.tasks);
      version += 2;
      feed.setPolicyVersion(version);
      if (seen.includes("a2")) break;
    }
    expect(stale).toBeGreaterThanOrEqual(1);
    const unfinished = { reason: "stale", example_id: 2, policy_version: 5, rewards: [], runs_again: true };
    expect(dropped).toContainEqual(expect.objectContaining(unfinished));
    await expect.poll(() => model.requests.find(({ last }) => last === "a2")?.dropped).toBe(true);
    expect(() => feed.setPolicyVersion(1)).toThrow(/never goes back/);
  });

  test("a restored feed goes on as the first would have, and refuses other rows", async () => {
    const options = { ...baseline, batchSize: 6, shuffleSeed: 3, maxConcurrent: 1, policyVersion: 2 };
    const whole = await take(await mixed(), options, 6);
    const { position } = await take(await mixed(), options, 2);
    const rest = await take(await mixed(), { ...options, policyVersion: undefined, position }, 4);
    const shown = (batch: Batch) => [batch.index, tasksOf(batch), batch.rollouts[0].policy_version];
    expect(rest.batches.map(shown)).toEqual(whole.batches.slice(2).map(shown));
    const firstPass = whole.batches
      .flatMap(tasksOf)
      .filter((task) => String(task)[0] === "a")
      .slice(0, 5);
    expect(firstPass.toSorted()).toEqual(["a0", "a1", "a2", "a3", "a4"]);
    await expect(take(await one(), { ...options, position }, 1)).rejects.toMatchObject({ code: "RUN_MISMATCH" });
  });
});
