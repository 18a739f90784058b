import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { baseline, MIXED } from "../conformance/suite.js";
import { runCli } from "../support/cli.js";
import { take } from "../support/feeds.js";
import { scratchDir } from "../support/scratch.js";

/** A folder with an evaluation, and a killed feed that has been through its two rows three times. */
async function project() {
  const cwd = scratchDir();
  const env = await loadEnvironment(MIXED, { a: { rows: 2 } });
  await env.evaluate({ ...baseline, runDir: join(cwd, "runs/evaluated") });
  await take(env.batches({ ...baseline, batchSize: 4, rolloutsPerExample: 2, runDir: join(cwd, "runs/feed") }), 3);
  await env.close();
  rmSync(join(cwd, "runs/feed/metadata.json"));
  return { cwd, run: (line: string) => runCli(line.split(" "), { cwd }) };
}

test("a feed's rollouts are shown and exported with their batches, although its rows repeat", async () => {
  const { cwd, run } = await project();
  expect((await run("show runs/feed 5-1")).stdout).toMatch(/Batch +2, from version \d/);
  expect(await run("export runs/feed -o feed.csv")).toMatchObject({ status: 0 });
  const lines = readFileSync(join(cwd, "feed.csv"), "utf8").trim().split("\n");
  expect(lines.map((line) => line.split(",")[4]).join("")).toBe('"batch"000011112222');
  expect(await run("export runs/feed --format atif -o atif")).toMatchObject({ status: 0 });
  expect(readdirSync(join(cwd, "atif"))).toHaveLength(12);
});

test("a command that needs one model or a fixed set of rows refuses a feed, and a folder's leaderboard names it", async () => {
  const { run } = await project();
  for (const line of [
    "merge runs/feed runs/evaluated -o merged",
    "rescore runs/feed",
    "compare runs/evaluated runs/feed",
    "eval wordle -m baseline -w 0 -R runs/feed",
    "eval wordle -m baseline -w 0 --baseline runs/feed",
  ]) {
    expect(await run(line), line).toMatchObject({ status: 2, stderr: expect.stringContaining("is a feed's record") });
  }
  expect((await run("compare runs")).stdout).toContain("feed has no row, because it is a feed's record");
});
