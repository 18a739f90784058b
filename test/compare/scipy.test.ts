import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { averageOf, averagePValue, tested } from "../../dist/src/analysis/compare/significance.js";
import { interval95 } from "../../dist/src/store/statistics/interval.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { needsProgram, needsShared } from "../support/needs.js";
import { checkout, succeed } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const PYTHON = join(checkout, ".venv-checks/bin/python");
const near = (value: number) => expect.closeTo(value, 9);

// A name with "+" is a policy whose group has one rollout from each of those models.
test.for([
  ["6b_finetuning", "175b_verification", 1319, 0],
  ["6b_verification", "175b_finetuning", 1319, 1],
  ["6b_verification", "175b_finetuning", 20, 0],
  ["6b_finetuning+175b_verification", "6b_verification+175b_finetuning+175b_verification", 300, 0],
] as const)("compare agrees with SciPy on %s and %s, over %i questions", async ([a, b, count, exit], context) => {
  const dataset = needsShared(context, "data/gsm8k/test.jsonl");
  const solutions = needsShared(context, "data/gsm8k/example_model_solutions.jsonl");
  needsProgram(context, PYTHON, ["-c", "import scipy"]);
  const rows = readFileSync(solutions, "utf8").trimEnd().split("\n");
  const byQuestion = new Map(rows.map((line) => JSON.parse(line)).map((row) => [row.question, row]));
  const asked = new Map<string, number>();
  const { baseUrl } = await startModel(({ body: { model }, last }) => {
    const turn = asked.get(model + last) ?? 0;
    asked.set(model + last, turn + 1);
    return byQuestion.get(last)[model.split("+")[turn] ?? ""].solution;
  });
  const cwd = scratchDir();
  // A has every question, shuffled. B has the first `count`, in order.
  for (const [model, ...selection] of [
    [a, "--shuffle"],
    [b, "-n", `${count}`],
  ] as const) {
    const policy = ["-b", baseUrl, "-m", model, "-r", `${model.split("+").length}`];
    const flags = ["-a", JSON.stringify({ dataset }), "-w", "0", "--run-dir", model, ...policy, ...selection];
    const run = await runCli(["eval", "gsm8k", ...flags], { cwd });
    expect(run.status, run.stderr).toBe(0);
  }

  const { status, stdout } = await runCli(["compare", a, b, "--json", "--fail-on-regression"], { cwd });

  const script = join(checkout, "test/compare/paired.py");
  const scipy = JSON.parse((await succeed(cwd, [PYTHON, script, solutions, a, b, `${count}`])).stdout);
  expect(JSON.parse(stdout)).toMatchObject({
    num_pairs: scipy.num_pairs,
    difference: near(scipy.difference),
    stderr: near(scipy.stderr),
    interval: { low: near(scipy.low), high: near(scipy.high) },
    a: { num_unpaired: 1319 - count },
  });
  expect(status).toBe(exit);
});

test("the interval agrees with SciPy from two values to ten million", async (context) => {
  needsProgram(context, PYTHON, ["-c", "import scipy"]);
  const counts = [2, 3, 4, 5, 10, 31, 100, 1000, 32_769, 100_000, 1_000_000, 10_000_000];
  const script = `from scipy.stats import t; print(t.ppf(0.975, [n - 1 for n in [${counts}]]).tolist())`;
  const quantiles: number[] = JSON.parse((await succeed(checkout, [PYTHON, "-c", script])).stdout);
  expect(counts.map((count) => interval95(0, 1, count)?.high)).toEqual(quantiles.map((t) => expect.closeTo(t, 7)));
});

test("p-values, Holm's correction and the test of a mean over sources agree with SciPy", async (context) => {
  needsProgram(context, PYTHON, ["-c", "import scipy"]);
  const { stdout } = await succeed(checkout, [PYTHON, join(checkout, "test/compare/corrected.py")]);
  const { sources, welch } = JSON.parse(stdout);
  const ours = tested(sources.map(({ difference, stderr, num_pairs }) => ({ difference, stderr, num_pairs })));
  for (const [at, { p_value, p_adjusted }] of sources.entries()) {
    // Ratios are compared, since some of the chances are tiny. SciPy's smallest ones underflow too.
    const ratio = (got: number, wanted: number): number => (got + 1e-200) / (wanted + 1e-200);
    expect(ratio(ours[at].p_value, p_value)).toBeCloseTo(1, 6);
    expect(ratio(ours[at].p_adjusted, p_adjusted)).toBeCloseTo(1, 6);
  }
  expect(averagePValue(welch.parts)).toEqual(near(welch.p_value));
  expect(averageOf(welch.parts).degrees).toEqual(near(welch.degrees));
});
