import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadPool } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { needsShared } from "../support/needs.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { needsVerifiers } from "../support/verifiers.js";

test("a verifiers GSM8K environment gives the published 742, and does again when Python is killed halfway", async (context) => {
  const python = join(needsVerifiers(context), "bin/python");
  const path = needsShared(context, "data/gsm8k/test.jsonl");
  const lines = readFileSync(needsShared(context, "data/gsm8k/example_model_solutions.jsonl"), "utf8").trimEnd();
  const solutions = lines.split("\n").map((line) => JSON.parse(line));
  const replies = new Map(solutions.map((row) => [row.question, row["175b_verification"].solution]));
  const published = solutions.map((row) => Number(row["175b_verification"].is_correct));
  const pidFile = join(scratchDir(), "pids");

  const model = await startModel(({ last }) => {
    const isHalfwayThroughSecondRun = model.requests.length === 1319 + 660;
    if (isHalfwayThroughSecondRun) process.kill(Number.parseInt(readFileSync(pidFile, "utf8"), 10), "SIGKILL");
    return replies.get(last);
  });
  const args = { path, pid_file: pidFile };
  const env = await loadPool(fixture("verifiers/classic_gsm8k.py"), args, { python, numWorkers: 1 });

  for (const isKilled of [false, true]) {
    const { rollouts } = await env.evaluate(model.options);
    expect(rollouts.map(({ reward }) => reward)).toEqual(published);
    expect(rollouts.filter(({ reward }) => reward === 1)).toHaveLength(742);
    expect(rollouts.some(({ attempts }) => attempts > 1)).toBe(isKilled);
  }
  // The calls that were in flight landed before the worker exited, so none was paid for twice.
  expect(model.requests).toHaveLength(2 * 1319);
});
