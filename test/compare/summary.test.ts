import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadEnvironment, loadRun, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { breakdownOf } from "../../dist/src/analysis/breakdown/breakdown.js";
import { renderBreakdown } from "../../dist/src/analysis/breakdown/render.js";
import { failureCauses } from "../../dist/src/analysis/report/failures.js";
import { markdownReport } from "../../dist/src/analysis/report/markdown.js";
import { renderSummary } from "../../dist/src/cli/print/summary.js";
import { auditRun } from "../../dist/src/store/audit.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { startBenchmarks } from "./benchmarks.js";
import { rowsOf, saveRun } from "./support.js";

test("four trials of 50 tasks give pass^1 to pass^4, for the run and for its source", async () => {
  // This many tasks pass 0, 1, 2, 3 and 4 times.
  const passes = [14, 12, 10, 4, 10].flatMap((tasks, passed) => Array(tasks).fill(passed));
  const rows = rowsOf(passes.map((passed) => [0, 1, 2, 3].map((trial) => Number(trial < passed))));
  const { dir, metadata } = await saveRun(rows.map((row) => ({ ...row, source: "airline" })));
  const expected = { 1: 0.42, 2: (10 / 6 + 4 / 2 + 10) / 50, 3: 0.22, 4: 0.2 };
  const near = Object.fromEntries(Object.entries(expected).map(([k, rate]) => [k, expect.closeTo(rate, 12)]));
  expect(metadata.pass_all_k).toEqual(near);
  expect(metadata.sources.airline?.pass_all_k).toEqual(near);
  const summary = renderSummary(metadata);
  expect(summary).toContain("pass^1 0.420, pass^2 0.273, pass^3 0.220, pass^4 0.200\n");
  expect(summary).toMatch(/airline .* pass@1 0\.420, pass@4 0\.720, pass\^4 0\.200/);
  expect(markdownReport(metadata)).toMatch(/\| `airline` .*`pass\^4` 0\.200 \|/);

  const path = join(dir, "metadata.json");
  const saved = readFileSync(path, "utf8");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(saved), pass_all_k: { ...expected, 4: 0.9 } }));
  expect((await auditRun(dir)).problems).toEqual([expect.stringContaining("pass_all_k.4 0.9")]);
  const isNew = (key: string): boolean => ["pass_all_k", "pass_examples", "earlier_ms"].includes(key);
  writeFileSync(path, JSON.stringify(JSON.parse(saved, (key, value) => (isNew(key) ? undefined : value))));
  expect((await auditRun(dir)).problems).toEqual([]);
});

test("a rate over only some of the examples says so", async () => {
  const { metadata } = await saveRun(rowsOf([...Array(98).fill(0), [1, 1], [1, 1]]));
  expect(renderSummary(metadata)).toMatch(/pass@1 0\.020\n +pass@2 1\.000 \(over 2 of 100 examples\)/);
  expect(markdownReport(metadata)).toContain("`pass@2` 1.000 (over 2 of 100 examples)");
  const released = { ...metadata, pass_all_k: {}, pass_examples: {} };
  expect(markdownReport(released)).toContain("`pass@2` 1.000 (over the groups of 2 or more)");
});

test("a source's line keeps a rate over all examples apart from those over some", async () => {
  const rows = rowsOf([0, 0, [1, 1], 1]).map((row, at) => ({ ...row, source: at < 3 ? "uneven" : "other" }));
  const { metadata } = await saveRun(rows);
  expect(renderSummary(metadata)).toContain("pass@1 0.333; pass@2 1.000, pass^2 1.000 (over 1 of 3 examples)");
});

test("800 citations in a source column take one line", async () => {
  const rows = rowsOf(Array(800).fill(1)).map((row, at) => ({ ...row, source: `https://example.org/${at}` }));
  const { dir, metadata } = await saveRun(rows);
  for (const text of [renderSummary(metadata), markdownReport(metadata)]) {
    expect(text).toContain("800 different values in 800 examples");
    expect(text).not.toContain("example.org");
  }
  const lines = renderBreakdown(await breakdownOf(dir, "source")).split("\n");
  expect(lines).toHaveLength(42);
  expect(lines.at(-1)).toContain("and 760 more");
});

test("72 failures with three causes are grouped by cause", async () => {
  const reasons = ["disk full", "disk full", "disk full", "no such table", "no such table", "bad token"];
  const score = ({ text }: { text: string }): number => {
    throw new Error(`Case ${text}: ${"the grader could not go on; ".repeat(15)}${reasons[Number(text) % 6]}`);
  };
  const env = await loadEnvironment(new SingleTurnEnv({ dataset: [{ prompt: "unused" }], rubric: { score } }));
  const replies = Array.from({ length: 72 }, (_, at) => String(at));
  const runDir = scratchDir();
  const inputs = replies.map((prompt) => ({ prompt }));
  const { metadata } = await env.score(inputs, replies, { runDir });
  await env.close();
  const causes = await failureCauses(runDir);
  expect(renderSummary(metadata, causes)).toMatch(
    /36 like row 0: .*disk full\n +24 like row 3: .*no such table\n +12 like row 5: .*bad token\n/,
  );
  expect(markdownReport(metadata, undefined, true, { causes })).toMatch(/no such table` \| 24 \| 3 \|/);
});

test("a resumed run's time covers every part, whether that was stopped or finished", async () => {
  const PAUSE_MS = 100;
  let stop = new AbortController();
  const { baseUrl } = await startModel(() => sleep(PAUSE_MS + 5, "reply"));
  const dataset = ["a", "b", "c"].map((prompt) => ({ prompt }));
  const env = await loadEnvironment(new SingleTurnEnv({ dataset, rubric: { one: () => 1 } }));
  const options = { model: "m", client: { baseUrl }, runDir: scratchDir(), resume: true, maxConcurrent: 1 };
  for (const rollouts of [1, 2]) {
    stop = new AbortController();
    const onProgress = ({ done }: { done: number }) => done >= rollouts && stop.abort();
    await expect(env.evaluate({ ...options, signal: stop.signal, onProgress })).rejects.toMatchObject({
      code: "CANCELLED",
    });
  }
  const { timing } = (await env.evaluate(options)).metadata;
  expect(timing.earlier_ms).toBeGreaterThanOrEqual(2 * PAUSE_MS);
  const { metadata } = await env.evaluate(options);
  await env.close();
  expect(metadata.timing.earlier_ms).toBe(timing.earlier_ms + timing.total_ms);
  expect(renderSummary(metadata)).toMatch(/^Time .*\(resumed; the last part took /m);
  expect(markdownReport(metadata)).toContain("(resumed; the last part took ");
  expect((await auditRun(options.runDir)).problems).toEqual([]);
});

test("a breakdown takes task, a key of info or a path in it, and names the columns if it gets another", async () => {
  const dir = await (await startBenchmarks())("m", { s: "1010101t1x10" }, { rolloutsPerExample: 2 });
  expect((await breakdownOf(dir, "task")).values).toMatchObject([
    { value: "t0", avg_reward: 1, num_examples: 6, pass_all_k: { 2: 1 } },
    { value: "t1", avg_reward: 0, num_errors: 2, num_truncated: 2 },
  ]);
  const places = (await breakdownOf(dir, "info.place")).values.map(({ value }) => Number(value));
  expect(places).toEqual([...Array(12).keys()]);
  expect(renderBreakdown(await breakdownOf(dir, "about.half"))).toMatch(/^first +0\.600 .* 5 +0 +0 {2}pass@1 0\.600/m);
  const { avg_reward, stderr } = (await loadRun(dir)).metadata;
  expect((await breakdownOf(dir, "source")).values).toMatchObject([{ avg_reward, stderr }]);
  await expect(breakdownOf(dir, "constructor")).rejects.toThrow("The columns are: task, source, place, about.");
});
