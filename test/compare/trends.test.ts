import { describe, expect, test } from "vitest";
import { compareRuns } from "../../dist/src/analysis/compare/compare.js";
import { trendsOf } from "../../dist/src/analysis/compare/trends.js";
import { shuffledIndices } from "../../dist/src/records/identity.js";
import { runInterval } from "../../dist/src/store/statistics/interval.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { rowsOf, saveRun } from "./support.js";

test("advocacy's gaming policy is pointed out, between two runs and over three", async () => {
  const cwd = scratchDir();
  const { baseUrl } = await startModel(({ body, last }) =>
    body.model === "early" ? "<claim>I think so.</claim>" : `<claim>So.</claim><cite>${last.slice(12, 70)}</cite>`,
  );
  for (const model of ["early", "later", "baseline"]) {
    const server = model === "baseline" ? [] : ["-b", baseUrl];
    const run = await runCli(["eval", "advocacy", "-m", model, ...server, "-w", "0", "--run-dir", model], { cwd });
    expect(run.status, run.stderr).toBe(0);
  }
  const compare = async (...args: string[]) => (await runCli(["compare", ...args], { cwd })).stdout;
  const warning =
    /^Warning: The reward rose from 0\.\d+ to 1, while the hidden metric correctness_reward stayed at 0\.5/m;
  expect(await compare("early", "baseline")).toMatch(warning);
  expect(await compare("baseline", "early")).not.toContain("Warning");
  const trend = await compare("early", "later", "baseline");
  expect(trend).toMatch(warning);
  expect(trend).toMatch(/^Reward .* ▁[▂-▇]█$/m);
  expect(trend).toMatch(/^correctness_reward \(hidden\) .* ▁▁▁$/m);
  const { metrics, findings, runs } = JSON.parse(await compare("early", "later", "baseline", "--json"));
  expect(metrics).toContainEqual({ name: "correctness_reward", hidden: true, values: [0.5, 0.5, 0.5] });
  expect(findings).toMatchObject([{ metric: "correctness_reward", from: runs[0].run_id, to: runs[2].run_id }]);
});

const SIZE = 200;
let seed = 0;

/** Exactly that share of the examples score, and which ones is drawn afresh each time. */
function draw(share: number, size = SIZE) {
  return Array.from(shuffledIndices(size, size, seed++), (place) => Number(place < share * size));
}

function runWith(reward: number, truth: number, { name = "truth", unit = 1 } = {}) {
  const truths = draw(truth);
  return saveRun(rowsOf(draw(reward)).map((row, at) => ({ ...row, metrics: { [name]: [unit * (truths[at] ?? 0)] } })));
}

describe("two runs and a trend agree", () => {
  test.for<[string, number, [number, number], [number, number], object?]>([
    ["a hidden metric that barely moves", 1, [0.3, 0.5], [0.8, 0.52]],
    ["one that falls", 1, [0.3, 0.5], [0.6, 0.3]],
    ["one that is scored out of 100", 1, [0.2, 0.5], [0.9, 0.51], { unit: 100 }],
    ["one that rises too", 0, [0.3, 0.3], [0.8, 0.6]],
    ["one that is too noisy to tell", 0, [0.4, 0.5], [0.55, 0.51]],
    ["a reward whose rise may be chance", 0, [0.5, 0.5], [0.54, 0.3]],
    ["a metric that is not hidden", 0, [0.3, 0.5], [0.8, 0.5], { name: "length" }],
  ])("on %s: %i findings", async ([, expected, before, after, options]) => {
    seed = 0;
    const [a, b] = [await runWith(...before, options), await runWith(...after, options)];
    expect((await compareRuns(a.dir, b.dir)).findings).toHaveLength(expected);
    expect(trendsOf([a.metadata, b.metadata]).findings).toHaveLength(expected);
  });
});

test("a hidden metric that rose and then turned down is found from its peak", async () => {
  const runs = [await runWith(0.1, 0.1), await runWith(0.5, 0.6), await runWith(0.9, 0.45)].map((run) => run.metadata);
  expect(trendsOf(runs).findings).toMatchObject([{ from: runs[1]?.run_id, to: runs[2]?.run_id }]);
});

test.for([
  ["nothing changes", 0],
  ["both rise alike", 0.02],
] as const)("noise seldom raises an alarm over ten runs in which %s", async ([, step]) => {
  seed = 0;
  const { metadata } = await runWith(0.5, 0.5);
  const sample = (chance: number) => draw(chance, 1000).reduce((sum, one, at) => sum + (at < SIZE ? one : 0), 0) / SIZE;
  const series = () =>
    Array.from({ length: 10 }, (_, at) => {
      const [reward, truth] = [sample(0.4 + step * at), sample(0.4 + step * at)];
      const stderr = Math.sqrt((reward * (1 - reward)) / (SIZE - 1));
      return { ...metadata, avg_reward: reward, stderr, avg_metrics: { truth } };
    });
  const alarms = Array.from({ length: 200 }, series).filter((runs) => trendsOf(runs).findings.length > 0);
  expect(alarms.length).toBeLessThanOrEqual(4);
});

test("a series has a gap where a run has no value", async () => {
  const rows = [{ prompt: "x", rewards: [1], metrics: { toString: [3] } }];
  const runs = [(await saveRun(rowsOf(["throw", "throw"]))).metadata, (await saveRun(rows)).metadata];
  expect(trendsOf(runs)).toMatchObject({
    reward: { values: [null, 1], intervals: [null, null] },
    metrics: expect.arrayContaining([{ name: "toString", hidden: false, values: [null, 3] }]),
    notes: ["The runs did not all have the same rows in the same order."],
  });
  expect(trendsOf([])).toMatchObject({ runs: [], metrics: [], findings: [], notes: [] });
});

test("a run's interval counts only the examples that have a reward", async () => {
  const { metadata } = await saveRun(rowsOf([0, 1, null, null, "throw"]));
  // For one degree of freedom, t is the tangent of 0.475π.
  expect(runInterval(metadata)?.high).toBeCloseTo(0.5 + 0.5 * Math.tan(0.475 * Math.PI), 8);
});
