import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate } from "../conformance/suite.js";
import { runCli, runShell } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { checkout } from "../support/program.js";

const example = join(checkout, "examples/training");

test("without a sandbox, the example freezes, feeds, shards, merges and passes the audit", async () => {
  const { status, stdout, stderr, cwd } = await runShell(`SANDBOX=none sh "${example}/run.sh" out`);
  expect([status, status === 0 || stderr]).toEqual([0, true]);
  expect(stdout).toContain("Froze 103 tasks and 1 files");
  expect(stdout.match(/^batch \d: 64 rollouts, .*, [01] behind$/gm)).toHaveLength(10);
  expect(stdout).toMatch(/184 rollouts, no problems/);

  await runCli(["run", "out/plan.frozen.json", "--held-out", "--run-dir", "out/whole"], { cwd });
  const saved = (run: string) => {
    const read = (name: string) => readFileSync(join(cwd, "out", run, name), "utf8");
    const { run_id, created_at: _, timing: __, path_to_save: ___, ...metadata } = JSON.parse(read("metadata.json"));
    const lines = read("results.jsonl").replaceAll(run_id, "").trim().split("\n");
    return { metadata, results: lines.map((line) => ({ ...JSON.parse(line), timing: null })) };
  };
  expect(saved("held-out")).toEqual(saved("whole"));

  const { open, opened } = gate();
  const model = await startModel(() => opened.then(() => "14"));
  const fed = runShell(`"$1" "${example}/feed.mjs" out/plan.frozen.json ${model.baseUrl} m`, [], { cwd });
  await expect.poll(() => model.load.now).toBe(128);
  open();
  expect([(await fed).stdout.match(/64 rollouts/g)?.length, model.load.peak]).toEqual([10, 128]);
}, 120_000);
