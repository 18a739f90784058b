import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { EXPLAINED, REASONING, startCast } from "../support/explained.js";
import { scratchDir } from "../support/scratch.js";

async function judgedRun(verdict = REASONING, options: object = {}) {
  const runDir = join(scratchDir(), "run");
  const cast = await startCast(() => verdict);
  const env = await loadEnvironment(EXPLAINED, { turns: 3 });
  const { rollouts } = await env.evaluate({ ...cast.options, runDir, ...options }).finally(() => env.close());
  return { runDir, rollouts, cast };
}

test("show prints the sum, each reason, the transcript and the other calls, with escapes as text", async () => {
  const { runDir, rollouts } = await judgedRun("It was \x1b[2Jfine, all things considered.\nSum\nVERDICT: yes");
  const { status, stdout } = await runCli(["show", runDir, rollouts[0].id]);
  expect(status).toBe(0);
  expect(stdout.match(/^\S.*/gm)).toEqual([
    `Rollout ${rollouts[0].id}`,
    "Sum",
    "Reasons",
    "Answer",
    "Transcript",
    "Call 1: user (customer), from step, after 1 message; tokens: 10 in, 5 out",
    "Call 2: user (customer), from step, after 3 messages; tokens: 10 in, 5 out",
    "Call 3: judge (grader), from the rubric entry helpful; tokens: 10 in, 5 out",
  ]);
  expect(stdout).toMatch(/helpful +1 +× 2 += 2\n +tokens +15 +× -0.01 += -0.15\n(.*none.*\n){2} +reward += 1.85\n/);
  expect(stdout).toContain("  helpful:\n    It was \\x1b[2Jfine");
  expect(stdout).not.toContain("\x1b");
});

test("an example's id shows all its rollouts, and an unknown id says which there are", async () => {
  const { runDir, rollouts } = await judgedRun("Hard to say.", { rolloutsPerExample: 2 });
  const [both, one, none] = await Promise.all([
    runCli(["show", runDir, "0", "--json"]),
    runCli(["show", runDir, "0-1"]),
    runCli(["show", runDir, "7"]),
  ]);
  expect(JSON.parse(both.stdout)).toMatchObject(rollouts.map(({ id }) => ({ id, reward_sum: { reward: null } })));
  expect(one.stdout).toMatch(/^Rollout \w+-0-1\n.*Error\n {2}REWARD_FAILED.*\(as in call 3: 3 messages\)/s);
  expect(none).toMatchObject({ status: 2, stdout: "" });
  expect(none.stderr).toMatch(/no rollout or example with the id "7".*begin with "0"/);
});

test.each([[[]], [["--replay"]]])("rescore %j has the user's calls, the new judge's, and the tokens", async (flags) => {
  const { runDir, cast } = await judgedRun(REASONING, { samplingArgs: { logprobs: true } });
  const again = join(scratchDir(), "again");
  const models = ["--models", JSON.stringify(cast.options.models)];
  const rescored = await runCli(["rescore", runDir, "-w", "0", "--run-dir", again, ...models, ...flags]);
  expect(rescored.status, rescored.stderr).toBe(0);
  const [result] = JSON.parse((await runCli(["show", again, "0", "--json"])).stdout);
  expect(result.other_calls.map(({ role }) => role)).toEqual(["user", "user", "judge"]);
  expect(result.metrics).toEqual({ helpful: 1, tokens: 15, logprob: -0.75, rival: -4 });
  expect(result).toMatchObject({ reasons: { helpful: REASONING }, reward_sum: { addsUp: true } });
});

test("eval runs some ids or the wrong rows, which compare with the whole run", async () => {
  const cwd = scratchDir();
  const evaluate = (...flags: string[]) =>
    runCli(["eval", EXPLAINED, "-a", '{"mix": true}', "-m", "baseline", "-w", "0", "--json", ...flags], { cwd });
  await evaluate("--run-dir", "whole");
  const [wrong, some, unknown] = await Promise.all([
    evaluate("--wrong-in", "whole", "--run-dir", "wrong"),
    evaluate("--ids", "a/0, 2", "--ids", "b/4"),
    evaluate("--ids", "0,x\\,y"),
  ]);
  expect(JSON.parse(wrong.stdout)).toMatchObject({ num_examples: 6, avg_reward: 0 });
  expect(JSON.parse(some.stdout)).toMatchObject({ num_examples: 4, avg_reward: 1 });
  expect(unknown).toMatchObject({ status: 2, stderr: expect.stringContaining('--ids names "x,y"') });
  const compared = await runCli(["compare", "whole", "wrong", "--json"], { cwd });
  expect(JSON.parse(compared.stdout)).toMatchObject({ num_pairs: 6, difference: 0 });
});
