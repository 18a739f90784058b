import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { needsVerifiers } from "../support/verifiers.js";

const SCORING = fixture("verifiers/classic_scoring.py");

const failure = (message: RegExp) => ({ reward: null, error: { message: expect.stringMatching(message) } });

const EXPECTED = {
  "\\boxed{4} crash": failure(/"correct_answer" failed: .*terminated abruptly/),
  "\\boxed{4} 4": { reward: 1 },
  "\\boxed{4} 2+2": { reward: 1 },
  "\\boxed{4} 5": { reward: 0, error: null },
  "only score_rollout": { reward: 7 },
  "scores copies": failure(/"broken" failed: ValueError/),
  "socket times out": failure(/TimeoutError \(classic_scoring.py, line \d+\)/),
  "scores a turn": failure(/ValueError: broken/),
  "runs out of time": { reward: 1, stop_condition: "timeout_reached" },
  "never answered": failure(/timeout_seconds passed before the policy's first reply/),
  "changes answer": { reward: 6, answer: "4", before_scoring: { changed: ["answer"] } },
  bare: { reward: 1, completion: [{ role: "assistant", content: "bare" }] },
  corridor: { reward: 0.75, trajectory: [{ reward: 0.25 }, { reward: 0.5 }, { reward: 0.75 }] },
};

function resultsByQuestion(folder: string) {
  const lines = readFileSync(join(folder, "results.jsonl"), "utf8").trimEnd().split("\n");
  return Object.fromEntries(lines.map((line) => JSON.parse(line)).map((one) => [one.prompt[0].content, one]));
}

test("what verifiers would score 0 is a failure, and steps keep their rewards", async (context) => {
  const env = { VIRTUAL_ENV: needsVerifiers(context) };
  const { baseUrl } = await startModel(({ last }) => (last === "never answered" ? new Promise(() => {}) : last));
  const cwd = scratchDir();
  const play = ["eval", SCORING, "-m", "stand-in", "-b", baseUrl, "-w", "1", "--run-dir", "run"];
  const { status, stderr } = await runCli(play, { cwd, env });
  expect(status, stderr).toBe(1);
  expect(resultsByQuestion(join(cwd, "run"))).toMatchObject(EXPECTED);
});
