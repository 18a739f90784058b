import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { scratchDir } from "../support/scratch.js";
import { startBenchmarks } from "./benchmarks.js";
import { type Row, rowsOf, savePair } from "./support.js";

const GATE = "--fail-on-regression";

test("the gate fails only when the whole interval is below zero", async () => {
  const [good, bad] = await savePair(rowsOf([1, 1, 1, 1, 1, 1]), rowsOf([0, 0, 0, 0, 0, 1]));
  const failed = await runCli(["compare", good, bad, GATE, "--json"]);
  expect(failed.status).toBe(1);
  expect(failed.stderr).toContain("B is worse than A");
  expect(JSON.parse(failed.stdout)).toMatchObject({
    difference: expect.closeTo(-5 / 6, 12),
    stderr: expect.closeTo(1 / 6, 12),
    num_pairs: 6,
  });
  expect(await runCli(["compare", good, bad])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("B is worse: -0.833 over 6 pairs"),
  });
  expect((await runCli(["compare", bad, good, GATE])).status).toBe(0);
  expect((await runCli(["compare", good, good, GATE])).status).toBe(0);
});

test("a fall that may be chance passes the gate", async () => {
  const { status, stdout } = await runCli(["compare", ...(await savePair(rowsOf([1, 1, 1]), rowsOf([0, 1, 1]))), GATE]);
  expect(status).toBe(0);
  expect(stdout).toContain("No clear difference: -0.333 over 3 pairs");
});

test.for<[string, Row[], string[], string]>([
  ["one pair", rowsOf([1]), [GATE], "needs an interval"],
  ["only failures", rowsOf(["throw", "throw"]), [GATE], "Nothing could be compared"],
  ["no shared row, gate or not", [{ prompt: "another", rewards: [1] }], [], "Nothing could be compared"],
])("it exits 2 with %s, and still says what it found", async ([, rows, flags, message]) => {
  const dirs = await savePair(rowsOf([1, 1]), rows);
  const { status, stdout, stderr } = await runCli(["compare", ...dirs, ...flags]);
  expect(status).toBe(2);
  expect(stderr).toContain(message);
  expect(stdout).toContain("Note: Left");
});

test("bad arguments get one message and no output", async () => {
  const [a, b] = await savePair(rowsOf([1]), rowsOf([1]));
  for (const [args, message] of [
    [[a], "missing required argument 'b'"],
    [[a, "nowhere"], "nowhere is not a run directory"],
    [[a, b, a, GATE], "takes two runs (got 3)"],
  ] as const) {
    const { status, stdout, stderr } = await runCli(["compare", ...args]);
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toContain(message);
  }
});

test("escape sequences and line breaks in prompts and names stay text", async () => {
  const text = "\x1b[2J\u202ex\nB is better";
  const rows = (reward: number) => [{ prompt: text, source: text, rewards: [reward], metrics: { [text]: [reward] } }];
  const [a, b] = await savePair(rows(1), rows(0));
  for (const args of [
    [a, b],
    [a, b, a],
  ]) {
    const { stdout } = await runCli(["compare", ...args]);
    expect(stdout).toContain("\\x1b[2J\\u202ex B is better");
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e|^B is better/mu);
  }
});

test("the gate names a source that fell, and cannot pass one that is missing", async () => {
  const run = await startBenchmarks();
  const before = await run("m", { small: "1".repeat(8), large: "10".repeat(8) });
  const fell = await runCli(["compare", before, await run("m", { small: "0".repeat(8), large: "11".repeat(8) }), GATE]);
  expect(fell.status).toBe(1);
  expect(fell.stderr).toContain("B is worse than A in small: from 1.000 to 0.000 over 8 pairs.");
  const missing = await runCli(["compare", before, await run("m", { large: "11".repeat(8) }), GATE]);
  expect(missing.status).toBe(2);
  expect(missing.stderr).toContain("cannot check small");
});

test("several models get a leaderboard beside their comparison or trend, and a folder gets it alone", async () => {
  const run = await startBenchmarks();
  const parent = scratchDir();
  const dirs = [];
  for (const marks of ["1000", "1110", "1100"]) dirs.push(await run(`m${marks}`, { s: marks }, { parent }));
  const json = async (...args: string[]) => JSON.parse((await runCli(["compare", ...args, "--json"])).stdout);
  const rows = [{ label: "m1110" }, { label: "m1100" }, { label: "m1000" }];
  expect(await json(...dirs)).toMatchObject({ reward: { values: [0.25, 0.75, 0.5] }, leaderboard: { rows } });
  expect(await json(...dirs.slice(1))).toMatchObject({ difference: -0.25, leaderboard: { rows: rows.slice(0, 2) } });
  const { stdout } = await runCli(["compare", parent, "--by", "task"]);
  expect(stdout).toMatch(/^Rank +Model +s +Errors +Truncated +Cost\n +1 +m1110/);
  expect(stdout).toMatch(/^By task +Examples +m1110 +m1100 +m1000/m);
  expect(await runCli(["compare", parent, GATE])).toMatchObject({ status: 2, stdout: "" });
});

test("a baseline of only metadata.json and index.jsonl gives a report its figures", async () => {
  const run = await startBenchmarks();
  const [before, after] = [await run("old", { s: "11111111x" }), await run("new", { s: "101010100" })];
  for (const name of readdirSync(before)) {
    if (name !== "metadata.json" && name !== "index.jsonl") rmSync(join(before, name));
  }
  const output = ["-o", join(scratchDir(), "report.html"), "--markdown", "-", "--by", "task"];
  const { status, stdout, stderr } = await runCli(["report", after, "--baseline", before, ...output]);
  expect(status, stderr).toBe(0);
  expect(stdout).toContain("-0.500 over 8 pairs");
  expect(stdout).toMatch(/^\| `t1` \| 1\.000 \| 0\.000 \| -1\.000 .* clearly worse \|$/m);
  expect(stderr).toContain("Baseline: There is no results.jsonl");
  expect((await runCli(["report", after, before, ...output])).stdout).toMatch(/\| `old` \| 1\.000/);
});
