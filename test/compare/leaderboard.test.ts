import { rmSync } from "node:fs";
import { join } from "node:path";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { leaderboardOf } from "../../dist/src/analysis/leaderboard/leaderboard.js";
import { renderLeaderboard } from "../../dist/src/analysis/leaderboard/render.js";
import { emptyMatrix, withEntries, writeMatrix } from "../../dist/src/store/matrix.js";
import { runCli } from "../support/cli.js";
import { scratchDir } from "../support/scratch.js";
import { startBenchmarks } from "./benchmarks.js";
import { rowsOf, savePair } from "./support.js";

test("a folder of runs gives a row for each model, whose mean counts each source once", async () => {
  const run = await startBenchmarks();
  const parent = scratchDir();
  await run("weak", { big: "10".repeat(20), small: "0000000t01" }, { parent });
  await run("strong", { big: "1".repeat(40) }, { parent, price: { input: 1, output: 1 } });
  await run("strong", { small: "1111111110" }, { parent, price: { input: 1, output: 1 } });
  const close = await run("close", { big: `${"1".repeat(39)}0`, small: "1111111101" }, { parent });

  const board = await leaderboardOf([parent, close]);

  expect(JSON.parse(JSON.stringify(board))).toEqual(board);
  expect(board.sources).toEqual(["big", "small"]);
  expect(board.rows).toMatchObject([
    { label: "strong", rank: 1, overall: { mean: 0.95 }, runs: [{}, {}], cost_usd: expect.any(Number) },
    { label: "close", rank: 1, overall: { mean: 0.9375 }, runs: [{}], cost_usd: null },
    { label: "weak", rank: 3, overall: { mean: 0.3 }, num_truncated: 1 },
  ]);
  expect(board.gaps.map(({ overall }) => overall.clear)).toEqual([false, true, true]);
  const { avg_reward, stderr } = (await loadRun(close)).metadata.sources.big ?? {};
  expect(board.rows[1]?.cells[0]).toMatchObject({ mean: avg_reward, stderr, partial: false });
  const text = renderLeaderboard(board);
  expect(text).toMatch(/^ +3 {2}weak +0\.300 ± .* 1 \(2%\) +unknown$/m);
  expect(text).toMatch(/^strong over weak +\+0\.650 .* clear \(p < 0\.001\) +big \+0\.500, small \+0\.800$/m);
});

test("one model with other settings, or run twice, keeps its rows apart and labelled", async () => {
  const run = await startBenchmarks();
  const cold = await run("m", { a: "11" }, { samplingArgs: { temperature: 0 } });
  const hot = await run("m", { b: "10" }, { samplingArgs: { temperature: 1 } });
  const again = await run("m", { a: "00" }, { samplingArgs: { temperature: 0 } });
  const { rows } = await leaderboardOf([cold, hot, again]);
  expect(rows.map((row) => row.label)).toEqual([
    expect.stringMatching(/^m \(temperature 0, run .*run-1\)$/),
    "m (temperature 1)",
    expect.stringMatching(/^m \(temperature 0, run .*run-3\)$/),
  ]);
});

test("a missing or failed source is no zero, and a figure over fewer examples is marked", async () => {
  const run = await startBenchmarks();
  const board = await leaderboardOf([
    await run("absent", { a: "1111" }),
    await run("broken", { a: "1111", b: "xxxx" }),
    await run("short", { a: "11", b: "11x1" }),
    await run("whole", { a: "1100", b: "1101" }),
  ]);
  expect(board.rows).toMatchObject([
    { label: "short", overall: { mean: 1, partial: true }, num_errors: 1 },
    { label: "whole", overall: { mean: 0.625, partial: false } },
    { label: "absent", rank: null, overall: { mean: null }, cells: [{ mean: 1 }, null] },
    { label: "broken", rank: null, overall: { mean: null }, cells: [{ mean: 1 }, { mean: null }] },
  ]);
  // On the examples that both have, the two are equal.
  expect(board.gaps[0]?.overall).toMatchObject({ difference: 0, num_pairs: 5, clear: false });
  const text = renderLeaderboard(board);
  for (const part of ["1.000 ± 0.000*", "not run", "failed", "4 in 1 of 2 sources", "marked *", "absent has no mean"]) {
    expect(text).toContain(part);
  }
});

test("two examples that both move make no clear gap", async () => {
  const run = await startBenchmarks();
  const same = "10".repeat(50);
  const { gaps } = await leaderboardOf([await run("a", { few: "11", same }), await run("b", { few: "00", same })]);
  expect(gaps).toMatchObject([{ overall: { difference: 0.5, clear: false }, sources: [{ clear: false }, {}] }]);
});

test("a breakdown covers a run that was kept without its results", async () => {
  const run = await startBenchmarks();
  const dirs = [await run("a", { s: "10".repeat(10) }), await run("b", { s: "00".repeat(10) })];
  rmSync(join(dirs[1] ?? "", "results.jsonl"));
  const board = await leaderboardOf(dirs, { by: "task" });
  expect(board.breakdown?.values).toMatchObject([
    { value: "t0", cells: [{ mean: 1 }, { mean: 0, num_examples: 10 }], gaps: [{ clear: true }] },
    { value: "t1", cells: [{ mean: 0 }, { mean: 0 }], gaps: [{ clear: false }] },
  ]);
  expect(renderLeaderboard(board)).toMatch(/^t0 +10 .* a over b$/m);
  await expect(leaderboardOf(dirs, { by: "level" })).rejects.toThrow("The columns are: task, source, place, about.");
});

test("citations make one column, also for a run that is too short to show them", async () => {
  const rows = rowsOf(Array(40).fill([1, 0])).map((row, at) => ({ ...row, source: `citation ${at}` }));
  const { sources, rows: ranked } = await leaderboardOf(await savePair(rows, rows.slice(0, 3)));
  expect(sources).toHaveLength(1);
  expect(ranked.map(({ overall }) => overall)).toMatchObject([
    { mean: 0.5, partial: false },
    { mean: 0.5, partial: true },
  ]);
});

test("one model's environments and shards join in a row, and a merge stands for its shards", async () => {
  const cwd = scratchDir();
  const run = async (...args: string[]) => expect((await runCli(args, { cwd })).status).toBe(0);
  const scripted = ["-m", "baseline", "-w", "0", "--run-dir"];
  await run("eval", "advocacy", "--shard", "1/2", ...scripted, "one");
  await run("eval", "advocacy", "--shard", "2/2", ...scripted, "two");
  await run("eval", "echo", "-n", "2", ...scripted, "echo");
  const rows = [{ label: "scripted policy", cells: [{ num_examples: 12 }, { num_examples: 2 }] }];
  expect(await leaderboardOf([cwd])).toMatchObject({ sources: ["advocacy", "echo"], rows, notes: [] });
  await run("merge", "one", "two", "-o", "whole");
  expect(await leaderboardOf([cwd])).toMatchObject({ rows, notes: [expect.stringContaining("stands for its shards")] });
});

test("a matrix's entry that saved nothing is named", async () => {
  const parent = scratchDir();
  await (await startBenchmarks())("a", { s: "10" }, { parent });
  await writeMatrix(parent, withEntries(emptyMatrix("env"), ["down"]));
  expect((await leaderboardOf([parent])).notes).toEqual(["down has no row, because its run saved nothing."]);
});
