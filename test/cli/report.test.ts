import type { Metadata } from "rollpool";
import { expect, test } from "vitest";
import { duration, percent, plainText } from "../../dist/src/analysis/report/text.js";
import { minRewardVerdict } from "../../dist/src/cli/evaluate/gates.js";
import { progressBar, progressLine } from "../../dist/src/cli/evaluate/progress-text.js";
import { saturationAdvice } from "../../dist/src/cli/print/time-spent.js";

const progress = { total: 2000, done: 1500, resumed: 1000, errors: 1, avgReward: 0.5, runDir: null };

test("time left leaves out what a resumed run kept", () => {
  expect(progressLine(progress, 90_000)).toBe("1,500/2,000 rollouts, 1 error, reward 0.500, 1 min 30 s left");
});

test("progress shows a cost", () => {
  expect(progressLine({ ...progress, costUsd: 1.5 }, 90_000)).toContain("reward 0.500, $1.50, 1 min");
});

test("the bar never wraps", () => {
  for (let columns = 2; columns < 200; columns++)
    expect(progressBar(progress, 1e7, columns).length).toBeLessThan(columns);
  expect(progressBar(progress, 1000, 86)).toMatch(/^█{15}░{5} 1,500/);
});

test("control characters become visible, and lines stay lines", () => {
  expect(plainText("a\x1b]0;x\x07\r\x9b\u202e\tb\r\nc")).toBe("a\\x1b]0;x\\x07\\x0d\\x9b\\u202e\tb\nc");
});

test("rounding never hides a failure or makes a sixtieth second", () => {
  expect([percent(1, 1e6), percent(999_999, 1e6), percent(0, 0)]).toEqual(["<0.1%", ">99.9%", "0%"]);
  expect([duration(999.7), duration(59_990), duration(3_599_900)]).toEqual(["1.0 s", "1 min 0 s", "1 h 0 min"]);
});

test("a mean that misses --min-reward by rounding alone passes", () => {
  const metadata = { num_errors: 0, num_rollouts: 3, avg_reward: (0.7 + 0.7 + 0.7) / 3 } as Metadata;
  expect(minRewardVerdict(metadata, 0.7).status).toBe("passed");
  expect(minRewardVerdict(metadata, 0.7001).status).toBe("failed");
});

test.each([
  [60_000, [0.99], 8, /1 worker was busy 99%.*Try -w 8/],
  [60_000, [0.9, 0.96], 2, /2 workers were busy 93%.*more cores/],
  [60_000, [0.3, 0.4], 8, /^none$/],
  [2000, [1], 8, /^none$/],
])("after %i ms with loops at %j on %i cores, the advice is %s", (total_ms, loops, cores, advice) => {
  const metadata = { timing: { total_ms } } as Metadata;
  expect(saturationAdvice(metadata, { loops, cores, inProcess: false }) ?? "none").toMatch(advice);
});
