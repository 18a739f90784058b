import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runShell } from "../support/cli.js";
import { needsPodman } from "../support/containers.js";
import { checkout } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

test("a frozen plan of Harbor tasks from two commits feeds a trainer, and its held-out shards pass the audit", {
  timeout: 600_000,
}, async (context) => {
  const env = { IMAGE: needsPodman(context), BATCHES: "1", ROLLPOOL_CACHE_DIR: scratchDir() };
  const { status, stdout, stderr, cwd } = await runShell(`sh "${checkout}/examples/training/run.sh" out`, [], { env });
  expect(status, stderr).toBe(0);
  expect(stdout).toContain("batch 0: 64 rollouts, 8 groups, reward 1.00");
  expect(stdout).toContain("23 rollouts, no problems");

  const read = (path: string) => JSON.parse(readFileSync(join(cwd, "out", path), "utf8"));
  const { plan, tasks } = read("plan.frozen.json");
  const counts = Object.fromEntries(Object.keys(tasks).map((name) => [name, tasks[name].length]));
  expect(counts).toEqual({ sums: 50, sorts: 30, "sums-held-out": 13, "sorts-held-out": 10 });
  const commits = Object.keys(tasks).map((name) => /@([0-9a-f]{40})\/tasks$/.exec(plan.sources[name].args.tasks)?.[1]);
  expect(commits).not.toContain(undefined);
  expect(new Set(commits).size).toBe(2);
  expect(read("held-out/metadata.json")).toMatchObject({ num_examples: 23, avg_reward: 1 });
});
