import { cpSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { emptyMatrix, withEntries, writeMatrix } from "../../dist/src/store/matrix.js";
import { project, QA } from "../cli/matrix-support.js";
import { runCli } from "../support/cli.js";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { rowsOf, saveRun } from "./support.js";

const GATE = "--fail-on-regression";

/** Each entry has six rows with that reward. One with null has saved nothing. */
async function saveMatrix(rewards: Record<string, number | null>): Promise<string> {
  const dir = scratchDir();
  await writeMatrix(dir, withEntries(emptyMatrix("any"), Object.keys(rewards)));
  for (const [name, reward] of Object.entries(rewards)) {
    if (reward === null) continue;
    const run = await saveRun(rowsOf(Array(6).fill(reward)));
    cpSync(run.dir, join(dir, name), { recursive: true });
  }
  return dir;
}

async function gate(a: string, b: string) {
  const { status, stdout, stderr } = await runCli(["compare", a, b, GATE, "--json"]);
  const entries: { name: string; status: string }[] = JSON.parse(stdout).entries;
  return { status, stderr, entries: Object.fromEntries(entries.map(({ name, status }) => [name, status])) };
}

test("two matrices are compared entry by entry, whatever their order", async () => {
  const old = await saveMatrix({ x: 0, y: 1 });
  const candidate = await saveMatrix({ y: 0, x: 1 });
  const { status, stderr, entries } = await gate(old, candidate);
  expect(entries).toEqual({ x: "passed", y: "regressed" });
  expect(stderr).toMatch(/^failed: y: B is worse than A/);
  expect(status).toBe(1);

  const ungated = await runCli(["compare", old, candidate, "--moved", "1"]);
  expect(ungated.stdout).toMatch(/^y\n.*B is worse: -1\.000.*^x\n.*B is better: \+1\.000/ms);
  expect(ungated.status).toBe(0);
  expect((await runCli(["compare", old, candidate])).stdout).toMatch(/^Rank/);
  expect((await gate(join(old, "y"), candidate)).entries).toEqual({ x: "passed", y: "regressed" });
});

test("an added or removed entry is noted, and one that may have been renamed is refused", async () => {
  const one = await saveMatrix({ x: 1 });
  const two = await saveMatrix({ x: 1, y: 1 });
  for (const result of [await gate(one, two), await gate(two, one)]) {
    expect(result).toMatchObject({ status: 0, entries: { x: "passed", y: "skipped" } });
    expect(result.stderr).toContain(`note: y: Only ${two} has it`);
  }
  const renamed = await runCli(["compare", two, await saveMatrix({ x: 1, z: 0 }), GATE]);
  expect(renamed.stderr).toContain("has no entry z");
  expect(renamed.status).toBe(2);
});

test("an entry that saved nothing cannot pass, on either side", async () => {
  const whole = await saveMatrix({ x: 1, y: 1 });
  const lacking = await saveMatrix({ x: 1, y: null });
  const expected = { status: 2, entries: { x: "passed", y: "unchecked" } };
  expect(await gate(whole, lacking)).toMatchObject(expected);
  expect(await gate(lacking, whole)).toMatchObject(expected);
});

test("an entry that stopped part of the way cannot pass", async () => {
  let isLocked = false;
  const server = await startModel(({ last }, response) =>
    isLocked && last === "a7" ? send(response, 401, { error: { message: "No key." } }) : last,
  );
  const cwd = project("", 8);
  const args = [...QA, "-b", server.baseUrl, "--matrix", "x", "-c", "1", "--run-dir", "new"];
  await runCli(args, { cwd });
  renameSync(join(cwd, "new"), join(cwd, "old"));
  isLocked = true;
  await runCli(args, { cwd });
  const { status, stderr } = await gate(join(cwd, "old"), join(cwd, "new"));
  expect(stderr).toContain("is not finished");
  expect(status).toBe(2);
});

test("a command that takes one run names one in the matrix that it was given", async () => {
  const dir = await saveMatrix({ x: 1 });
  expect((await runCli(["show", dir, "0"])).stderr).toContain(`such as ${join(dir, "x")}.`);
});

test("a baseline that was kept without its results says that it has no rollouts to show", async () => {
  const { dir } = await saveRun(rowsOf([1]));
  rmSync(join(dir, "results.jsonl"));
  const { status, stderr } = await runCli(["show", dir, "0"]);
  expect(stderr).toContain("it is missing, so the run has only its figures");
  expect(status).toBe(2);
});
