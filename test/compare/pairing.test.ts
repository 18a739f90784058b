import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadRun } from "rollpool";
import { describe, expect, test } from "vitest";
import { compareRuns } from "../../dist/src/analysis/compare/compare.js";
import { settingNotes } from "../../dist/src/analysis/compare/settings.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { type Row, rowsOf, savePair, saveRun } from "./support.js";

const compare = async (a: Row[], b: Row[]) => compareRuns(...(await savePair(a, b)));
const near = (value: number) => expect.closeTo(value, 8);

describe("the figures", () => {
  test("are over per-example means, whatever the order and the size of the groups", async () => {
    const a = rowsOf([0, 1, 0, 0.5]);
    const b = rowsOf([[1, 1, 1], [1, 0], 0.5, [0, 1, 1, 1]]).reverse();
    // The differences are 1, -0.5, 0.5 and 0.25, and t for three degrees of freedom is 3.1824463053.
    const stderr = Math.sqrt(1.171875 / 3 / 4);
    expect(await compare(a, b)).toMatchObject({
      num_pairs: 4,
      mean_a: 0.375,
      mean_b: 0.6875,
      difference: 0.3125,
      stderr: near(stderr),
      interval: { low: near(0.3125 - 3.1824463053 * stderr), high: near(0.3125 + 3.1824463053 * stderr) },
      num_better: 3,
      num_worse: 1,
      notes: [],
    });
  });

  test("leave out failures and null rewards, never as zeros, and count them", async () => {
    const comparison = await compare(rowsOf([1, 1, null, 1, 0]), rowsOf([[1, "throw"], "throw", 1, 1]));
    expect(comparison).toMatchObject({
      num_pairs: 2,
      difference: 0,
      a: { num_examples: 5, num_unpaired: 1, num_unscored: 1, num_errors: 0 },
      b: { num_examples: 4, num_unpaired: 0, num_unscored: 1, num_errors: 2 },
    });
    expect(comparison.notes).toEqual([
      "Left unpaired: 1 example that only A has.",
      "Left out of the pairs: 1 example with no reward in A.",
      "Left out of the means: 2 rollouts that failed in B.",
      "Left out of the pairs: 1 example with no reward in B.",
    ]);
  });

  test("pool rows with the same content into one example", async () => {
    const twice = [...rowsOf([[1, 1, 1], 0]), ...rowsOf([0])];
    const comparison = await compare(twice, rowsOf([1, 1]));
    expect(comparison).toMatchObject({ num_pairs: 2, mean_a: 0.375, a: { num_repeated: 1, num_unpaired: 0 } });
    expect(comparison.notes.join()).toContain("Equal rows count as one example");
  });

  test("have no interval for one pair, and no difference for none", async () => {
    const one = await compare(rowsOf([0]), rowsOf([1]));
    expect(one).toMatchObject({ num_pairs: 1, difference: 1, stderr: null, interval: null });
    const none = await compare(rowsOf([0]), [{ prompt: "another", rewards: [1] }]);
    expect(none).toMatchObject({ num_pairs: 0, difference: null, mean_a: null, interval: null, moved: [] });
    expect(none.notes[0]).toMatch(/^No example is in both runs/);
  });

  test("say so when every pair moved alike", async () => {
    const comparison = await compare(rowsOf([0.1, 0.2, 0.7]), rowsOf([0.2, 0.3, 0.8]));
    expect(comparison).toMatchObject({ stderr: 0, interval: { low: near(0.1), high: near(0.1) } });
    expect(comparison.notes.join()).toContain("no width");
  });

  test.for([[[0.1, 0.2, 0.3]], [[0.1, 0.2, -0.3]]])("take rounding in a mean of %j for no change", async ([group]) => {
    const reversed = [...group].reverse();
    expect(await compare(rowsOf([group, group]), rowsOf([reversed, reversed]))).toMatchObject({
      difference: 0,
      interval: { low: 0, high: 0 },
      num_worse: 0,
      moved: [],
    });
  });

  test("pair each metric where both runs have it, and name those that one lacks", async () => {
    const { metrics, notes } = await compare(
      [
        { prompt: "x", rewards: [0], metrics: { length: [10], old: [1] } },
        { prompt: "y", rewards: [0], metrics: { length: [null] } },
      ],
      [
        { prompt: "x", rewards: [0, "throw"], metrics: { length: [14, 99], truth: [1, 1] } },
        { prompt: "y", rewards: [0], metrics: { length: [50] } },
      ],
    );
    expect(metrics).toMatchObject({
      length: { num_pairs: 1, difference: 4, hidden: false },
      old: { num_pairs: 0, difference: null },
      truth: { num_pairs: 0, hidden: true },
    });
    expect(notes).toEqual(expect.arrayContaining(["Metrics that only A has: old.", "Metrics that only B has: truth."]));
  });
});

describe("sources", () => {
  const under = (source: string, rewards: number[]) => rowsOf(rewards).map((row) => ({ ...row, source }));

  test("keep equal content apart", async () => {
    const comparison = await compare(
      [...under("easy", [1, 1]), ...under("hard", [0, 0])],
      [...under("hard", [1, 0]), ...under("easy", [1, 1])],
    );
    expect(comparison).toMatchObject({
      num_pairs: 4,
      sources: { easy: { num_pairs: 2, difference: 0 }, hard: { num_pairs: 2, difference: 0.5 } },
    });
  });

  test("may differ where the pairing is plain", async () => {
    const comparison = await compare(rowsOf([0, 1]), under("named", [1, 1]));
    expect(comparison).toMatchObject({ num_pairs: 2, sources: { named: { difference: 0.5 } } });
    expect(comparison.moved).toMatchObject([{ a: { source: null }, b: { source: "named" } }]);
    expect(comparison.notes).toEqual(["The source differs between A and B in 2 pairs. B's is used."]);
  });

  test("are never guessed between", async () => {
    const [one, two] = await savePair(rowsOf([0]), [...under("easy", [1]), ...under("hard", [0])]);
    expect(await compareRuns(one, two)).toMatchObject({ num_pairs: 0, b: { num_unpaired: 2 } });
    expect(await compareRuns(two, one)).toMatchObject({ num_pairs: 0, a: { num_unpaired: 2 } });
    const notes = (await compareRuns(one, two)).notes.join(" ");
    expect(notes).toMatch(/Both runs have 1 example that could not be paired.* same names/);
    expect(notes).not.toContain("No example is in both runs");
  });
});

test("the examples that moved most include a small loss among many gains, and can be found in each run", async () => {
  const gains = Array.from({ length: 600 }, (_, at) => at + 1);
  const [a, b] = await savePair(rowsOf([0.5, ...gains.map(() => 0)]), rowsOf([0, ...gains]).reverse());
  const { moved } = await compareRuns(a, b);
  expect(moved.map((one) => one.difference)).toEqual([...gains.slice(-10).reverse(), -0.5]);
  expect(moved[0]).toMatchObject({
    prompt: "question 600",
    a: { row: 600, group: 600, example_id: "id-600", reward: 0 },
    b: { row: 0, group: 0, example_id: "id-0", reward: 600 },
  });
});

describe("a run's files", () => {
  const edit = (path: string, change: (text: string) => string) =>
    writeFileSync(path, change(readFileSync(path, "utf8")));
  const pair = () => savePair(rowsOf([0, [1, 0], 1]), rowsOf([1, [1, 1], "throw"]));

  test.for<[string, (dir: string) => void]>([
    ["no index", (dir) => rmSync(join(dir, "index.jsonl"))],
    ["a torn index", (dir) => edit(join(dir, "index.jsonl"), (text) => text.slice(0, -40))],
    ["an empty index", (dir) => edit(join(dir, "index.jsonl"), () => "")],
    ["Windows line endings", (dir) => edit(join(dir, "results.jsonl"), (text) => text.replaceAll("\n", "\r\n"))],
  ])("give the same comparison with %s", async ([, damage]) => {
    const [a, b] = await pair();
    const whole = await compareRuns(a, b);
    damage(b);
    expect(await compareRuns(a, b)).toEqual(whole);
  });

  test("need no results where there is an index", async () => {
    const [a, b] = await pair();
    const whole = await compareRuns(a, b);
    rmSync(join(a, "results.jsonl"));
    expect(await compareRuns(a, b)).toEqual(whole);
  });

  test("are refused when the results were cut short", async () => {
    const [a, b] = await pair();
    edit(join(b, "results.jsonl"), (text) => text.slice(0, -40));
    await expect(compareRuns(a, b)).rejects.toMatchObject({ code: "RUN_UNREADABLE" });
  });

  test("of an unfinished run give what it has saved", async () => {
    const dir = scratchDir();
    cpSync(fixture("runs/v1"), dir, { recursive: true });
    const { num_examples, num_rollouts } = (await loadRun(join(dir, "unfinished"))).metadata;
    const { b, num_pairs, notes } = await compareRuns(join(dir, "finished"), join(dir, "unfinished"));
    expect(b).toMatchObject({ finished: false, num_examples, num_rollouts, num_unpaired: 0 });
    expect(num_pairs).toBeGreaterThan(0);
    expect(notes.join()).toContain("B is not finished");
  });
});

test("notes name the settings that differ, but not the model or another path to the same file", async () => {
  const run = { ...(await saveRun(rowsOf([1]))).metadata, env_id: "./a.ts", env_hash: "1", env_args: { n: 1, m: 2 } };
  expect(settingNotes([run, { ...run, model: "other", env_id: "/x/a.ts", env_args: { m: 2, n: 1 } }])).toEqual([]);
  expect(settingNotes([run, { ...run, env_id: "qa", env_hash: "2" }])).toEqual([
    'The runs are of different environments: "./a.ts", then "qa".',
  ]);
  const changed = { env_hash: "2", env_args: { n: 5, m: 2 }, sampling_args: { temperature: 0 }, env_seed: 3 };
  expect(settingNotes([run, { ...run, ...changed }])).toEqual([
    "The environment's file changed between the runs.",
    "The runs differ in arguments: n is 1, then 5.",
    "The runs differ in sampling: temperature is unset, then 0.",
    "The runs differ in environment seed: 0, then 3.",
  ]);
});
