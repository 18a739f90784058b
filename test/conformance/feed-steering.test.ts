import type { Batch, BatchFeed, BatchOptions, Environment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { baseline, column, conformance, gate, MIXED, never, refusal } from "./suite.js";

function open(env: Environment, options: BatchOptions) {
  const feed = env.batches({ maxOffPolicySteps: 0, ...options });
  const iterator = feed[Symbol.asyncIterator]();
  onTestFinished(async () => void (await iterator.return?.()));
  const next = async (): Promise<Batch> => (await iterator.next()).value;
  /** The tasks of the next few batches, in order. */
  const tasks = async (batches = 1): Promise<string[]> => {
    const all = [];
    for (let count = 0; count < batches; count++) all.push(...tasksOf(await next()));
    return all;
  };
  return { feed, next, tasks };
}

const tasksOf = ({ rollouts }: Batch) =>
  rollouts.filter(({ rollout_index }) => rollout_index === 0).map(({ prompt }) => String(prompt[0].content));
const sourcesOf = (tasks: string[]) =>
  tasks
    .map((task) => task[0])
    .sort()
    .join("");
const saved = (feed: BatchFeed) => JSON.parse(JSON.stringify(feed.position));

conformance("a steered feed", ({ shared }) => {
  const one = () => shared({ a: {} }, MIXED);
  const two = () => shared({ a: {}, b: {}, c: { heldOut: true } }, MIXED);

  test("a batch waits for a slow group on its last allowed version", async () => {
    const slow = gate();
    const model = await startModel(({ last }) => (last === "a0" ? slow.opened.then(() => "1") : "1"));
    const { feed, next, tasks } = open(await one(), { ...model.options, batchSize: 1, maxOffPolicySteps: 1 });
    expect(await tasks()).toEqual(["a1"]);
    feed.setPolicyVersion(1);
    const waiting = next();
    await expect.poll(() => column(model.requests, "last")).toContain("a2");
    await (await one()).evaluate(baseline);
    slow.open();
    expect(await waiting).toMatchObject({ rollouts: [{ example_id: 0, policy_version: 0 }], dropped: { stale: 0 } });
  });

  test("a group that hangs holds its batch only until its timeout", async () => {
    const model = await startModel(({ last }) => (last === "a0" ? never() : "1"));
    const batch = await open(await one(), { ...model.options, batchSize: 2, timeoutMs: 500 }).next();
    expect(batch.rollouts).toHaveLength(2);
    expect(batch.dropped.tasks).toContainEqual(expect.objectContaining({ reason: "failed", example_id: 0 }));
  });

  test("ratios change from the next batch, 0 pauses a source, and the position keeps them", async () => {
    const options = { ...baseline, batchSize: 4, maxOffPolicySteps: 2 };
    const { feed, tasks } = open(await two(), options);
    expect(sourcesOf(await tasks())).toBe("aabb");
    feed.steer({ ratios: { a: 3 } });
    expect(sourcesOf(await tasks())).toBe("aaab");
    feed.steer({ ratios: { a: 0 } });
    expect(sourcesOf(await tasks())).toBe("bbbb");
    const restored = open(await two(), { ...options, position: saved(feed) });
    expect(sourcesOf(await restored.tasks())).toBe("bbbb");
    restored.feed.steer({ ratios: { a: 1 } });
    expect(sourcesOf(await restored.tasks())).toBe("aabb");
  });

  test("new groups get the steered model and sampling, also after a restore", async () => {
    const model = await startModel(() => "1");
    const options = { ...model.options, batchSize: 1, samplingArgs: { temperature: 1, top_p: 0.9, max_tokens: 5 } };
    const { feed, next } = open(await one(), options);
    await next();
    feed.steer({ model: "step-1", samplingArgs: { temperature: 0.5 } });
    await next();
    feed.steer({ samplingArgs: { top_p: null, max_completion_tokens: 9 } });
    await next();
    await open(await one(), { ...options, position: saved(feed) }).next();
    const last = { model: "step-1", temperature: 0.5, max_completion_tokens: 9 };
    expect(model.requests.map(({ body: { messages, ...rest } }) => rest)).toEqual([
      { model: model.options.model, temperature: 1, top_p: 0.9, max_tokens: 5 },
      { model: "step-1", temperature: 0.5, top_p: 0.9, max_tokens: 5 },
      last,
      last,
    ]);
  });

  test("each rollout says under which steering its group began, though it is handed over later", async () => {
    const model = await startModel(({ body }) => `${body.temperature ?? 1}`);
    const { feed, next } = open(await one(), { ...model.options, batchSize: 1, maxOffPolicySteps: 1 });
    const batches = [await next()];
    feed.steer({ model: "step-1", samplingArgs: { temperature: 0.5 } });
    for (let count = 0; count < 3; count++) batches.push(await next());
    const seen = batches.map(({ rollouts: [{ reward, steering }] }) => ({ reward, steering }));
    const before = { reward: 1, steering: undefined };
    const after = { reward: 0.5, steering: { model: "step-1", sampling_args: { temperature: 0.5 } } };
    expect(seen.sort((a, b) => Number(b.reward) - Number(a.reward))).toEqual([before, before, after, after]);
  });

  test("a retired task is cancelled and never comes again, and a source with none left gives way", async () => {
    const model = await startModel(({ last }) => (last === "a1" ? never() : "1"));
    const options = { ...model.options, batchSize: 2 };
    const { feed, next, tasks } = open(await two(), options);
    feed.steer({ retire: ["b/4"] });
    const first = await next();
    const second = next();
    await expect.poll(() => column(model.requests, "last")).toContain("a1");
    feed.steer({ retire: [first.rollouts[0], { source: "a", example_id: 1 }, 3] });
    expect((await second).dropped).toMatchObject({ retired: 1, tasks: [{ source: "a", example_id: 1, rewards: [] }] });
    expect((await second).summary.num_dropped).toEqual({ failed: 0, zero_advantage: 0, stale: 0, retired: 1 });
    await expect.poll(() => model.requests.find(({ last }) => last === "a1")?.dropped).toBe(true);
    expect(new Set(await tasks(4))).toEqual(new Set(["a2", "a4", "b0", "b1", "b2"]));
    feed.steer({ retire: ["a/2", "a/4"] });
    const restored = open(await two(), { ...options, position: saved(feed) });
    expect(new Set(await restored.tasks(3))).toEqual(new Set(["b0", "b1", "b2"]));
  });

  test("changes that cannot be made are refused whole, and the feed goes on", async () => {
    const { feed, tasks } = open(await two(), { ...baseline, batchSize: 2 });
    await tasks();
    const before = saved(feed);
    const refused: [object, RegExp][] = [
      [{ ratios: { c: 1 } }, /"c", which is no source/],
      [{ ratios: { a: -1 } }, /0 or more/],
      [{ ratios: { a: 0, b: 0 } }, /nothing to train on/],
      [{ retire: [0, 1, 2, 3, 4] }, /nothing to train on/],
      [{ ratios: { a: 9 }, retire: [0, "a/9"] }, /"a\/9", which is the example_id of no task/],
      [{ retire: "a/1" }, /list of tasks/],
      [{ samplingArgs: { n: 2 } }, /cannot set "n"/],
      [{ model: "other" }, /scripted policy/],
      [{ temperature: 1 }, /temperature/],
    ];
    for (const [changes, message] of refused) {
      expect(() => feed.steer(changes)).toThrow(expect.objectContaining(refusal("INVALID_OPTIONS", message)));
    }
    expect(saved(feed)).toEqual(before);
    expect(await tasks()).toEqual(["a1", "b1"]);
  });

  test("tasks that are always or never solved rest and come back, also after a restore", async () => {
    let calls = 0;
    const model = await startModel(({ last }) => ({ a0: "1", a1: "0" })[last] ?? String(calls++ % 2));
    const options = { ...model.options, batchSize: 2, rolloutsPerExample: 2 };
    const { feed, tasks } = open(await one(), { ...options, restTasks: { passes: 2 } });
    expect((await tasks(10)).join("")).toBe("a0a1a2a3a4".repeat(2));
    expect(feed.position?.resting?.tasks.slice(0, 3)).toEqual([
      [0, 4, 4, 2, 4],
      [1, 0, 4, -2, 4],
      [2, 2, 4, 0, 0],
    ]);
    const expected = `${"a2a3a4".repeat(2)}a0a1a2a3a4a2`;
    const restored = open(await one(), { ...options, position: saved(feed) });
    expect((await tasks(12)).join("")).toBe(expected);
    expect((await restored.tasks(12)).join("")).toBe(expected);
  });

  test("a feed whose tasks all rest goes on", async () => {
    const { tasks } = open(await one(), { ...baseline, batchSize: 5, restTasks: { afterGroups: 1, passes: 100 } });
    expect((await tasks(3)).join("")).toBe("a0a1a2a3a4".repeat(3));
  });

  test("reseeding keeps the first pass's seeds, and gives each later pass its own", async () => {
    const options = { ...baseline, batchSize: 10, rolloutsPerExample: 2 };
    const seeds = async ({ next }: ReturnType<typeof open>) => column((await next()).rollouts, "seed");
    const plain = open(await one(), options);
    const usual = await seeds(plain);
    expect(await seeds(plain)).toEqual(usual);
    const reseeded = open(await one(), { ...options, reseedEachPass: true });
    expect(await seeds(reseeded)).toEqual(usual);
    const second = await seeds(reseeded);
    const restored = open(await one(), { ...options, position: saved(reseeded.feed) });
    const third = await seeds(reseeded);
    expect(new Set([...usual, ...second, ...third]).size).toBe(15);
    expect(await seeds(restored)).toEqual(third);
  });

  test("reseeding gets one notice where the rows hold the problems", async () => {
    const notices: { code: string; message: string }[] = [];
    const options = { ...baseline, batchSize: 10, rolloutsPerExample: 2, reseedEachPass: true };
    const { tasks } = open(await one(), { ...options, onNotice: (notice) => notices.push(notice) });
    await tasks();
    expect(notices).toEqual([]);
    await tasks(2);
    expect(notices).toEqual([{ code: "RESEED_UNUSED", message: expect.stringMatching(/of "a" got the same prompt/) }]);
  });

  test("groups of one get a notice, which names their sources", async () => {
    const notices: { code: string }[] = [];
    const options = { ...baseline, batchSize: 4, onNotice: (notice: { code: string }) => notices.push(notice) };
    await open(await two(), { ...options, rolloutsPerExample: 2 }).tasks();
    expect(column(notices, "code")).not.toContain("GROUPS_OF_ONE");
    await open(await two(), options).tasks(2);
    const told = notices.filter(({ code }) => code === "GROUPS_OF_ONE");
    expect(told).toEqual([refusal("GROUPS_OF_ONE", /"a" and "b".*every advantage is null/)]);
  });
});
