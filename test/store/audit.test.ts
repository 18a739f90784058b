import { rmSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { edit, editLines, expectSound, filesOf, finishedRun, loadQuiz, SERIAL, unfinishedRun } from "./support.js";

type Tamper = (dir: string) => void;
const lines =
  (name: string, change: (all: string[]) => (string | undefined)[]): Tamper =>
  (dir) =>
    editLines(dir, name, change);
const setOnLine = (name: string, line: number, fields: object) =>
  lines(name, (all) => all.with(line - 1, JSON.stringify({ ...JSON.parse(all[line - 1] ?? ""), ...fields })));
const setInMetadata =
  (fields: object): Tamper =>
  (dir) =>
    edit(dir, "metadata.json", (text) => JSON.stringify({ ...JSON.parse(text), ...fields }));
const lose =
  (name: string): Tamper =>
  (dir) =>
    rmSync(join(dir, name));

test.each<[string, Tamper]>([
  ["results.jsonl line 2 does not match its checksum", setOnLine("results.jsonl", 2, { answer: "q9" })],
  ["index.jsonl line 2 has reward 1, but its result has 0", setOnLine("results.jsonl", 2, { reward: 0 })],
  ["metadata.json has avg_reward 1, but the results give 0.83", setOnLine("results.jsonl", 2, { reward: 0 })],
  ["line 3 has the advantage 2, but its group's rewards give 0", setOnLine("results.jsonl", 3, { advantage: 2 })],
  ["line 1 has an error and the reward 1", setOnLine("results.jsonl", 1, { error: { code: "X", message: "" } })],
  ["line 4 has the id 'x'", setOnLine("results.jsonl", 4, { id: "x" })],
  ["line 4 is not a result", setOnLine("results.jsonl", 4, { reward: "1" })],
  ["line 7 repeats the id", lines("results.jsonl", (all) => [...all, all[0]])],
  [
    "line 1 is out of order: row 0, rollout 1 comes first",
    lines("results.jsonl", ([a, b, ...rest]) => [b, a, ...rest]),
  ],
  ["line 1 is out of order: row 2", lines("results.jsonl", (all) => [...all.slice(4), ...all.slice(0, 4)])],
  ["has only 1 of the 2 results of group 2", lines("results.jsonl", (all) => all.slice(0, 5))],
  ["has no result of group 2", lines("results.jsonl", (all) => all.slice(0, 4))],
  ["has 5 results, and the run asked for 6", lines("results.jsonl", (all) => all.slice(1))],
  ["index.jsonl has more lines", lines("index.jsonl", (all) => [...all, all[0]])],
  ["index.jsonl line 6 is missing", lines("index.jsonl", (all) => all.slice(0, 5))],
  ["index.jsonl line 1 is for", lines("index.jsonl", (all) => all.toReversed())],
  ["index.jsonl line 2 is not an index entry", lines("index.jsonl", (all) => all.with(1, "{"))],
  ["index.jsonl line 3 has offset 1,", setOnLine("index.jsonl", 3, { offset: 1 })],
  ["index.jsonl line 3 has bytes 1,", setOnLine("index.jsonl", 3, { bytes: 1 })],
  ["index.jsonl line 3 has metrics.correct 0,", setOnLine("index.jsonl", 3, { metrics: { correct: 0 } })],
  ["only its spacing, escapes or line ending changed", lines("results.jsonl", (all) => all.map((line) => `${line}\r`))],
  ["metadata.json has num_errors 1, but the results give 0", setInMetadata({ num_errors: 1 })],
  ["metadata.json has pass_at_k.2 (none)", setInMetadata({ pass_at_k: { 1: 1 } })],
  ["metadata.json has errors.\ufffd[2J 1", setInMetadata({ errors: { "\u001b[2J": 1 } })],
  ["metadata.json differs from run.json: the model", setInMetadata({ model: "better" })],
  ["metadata.json is not a JSON object", (dir) => edit(dir, "metadata.json", () => "")],
  ["run.json is not a JSON object", (dir) => edit(dir, "run.json", () => "")],
  ...["run.json", "results.jsonl", "index.jsonl", "metadata.json"].map((name): [string, Tamper] => [
    `${name} is missing.`,
    lose(name),
  ]),
])("reports: %s", async (words, tamper) => {
  const { runDir } = await finishedRun();
  tamper(runDir);
  const before = filesOf(runDir);
  expect((await auditRun(runDir)).problems).toContainEqual(expect.stringContaining(words));
  expect(filesOf(runDir)).toEqual(before);
});

test("errors, timeouts and rewards are problems only when asked", LONGER_ON_RETRY, async () => {
  const model = await startModel(({ last }) => ({ q0: "unscorable", q1: undefined, q2: last })[last]);
  const { runDir } = await finishedRun({ ...model.options, rolloutsPerExample: 1, timeoutMs: scaled(1000) });
  const problems = async (options: object) => (await auditRun(runDir, options)).problems;
  expect(await problems({ allowedRewards: [0, 1] })).toEqual([]);
  expect(await problems({ noTimeouts: true })).toEqual(["results.jsonl line 2 timed out."]);
  expect(await problems({ noErrors: true })).toEqual([
    expect.stringContaining("line 1 failed with 'REWARD_FAILED'"),
    expect.stringContaining("line 2 failed with 'TIMEOUT'"),
  ]);
  expect(await problems({ allowedRewards: [0, 0.5] })).toEqual([
    "results.jsonl line 3 has the reward 1, which is not one of 0, 0.5.",
  ]);
});

test("a huge group passes, and its problems are capped with a count of the rest", async () => {
  const { runDir } = await finishedRun({ rolloutsPerExample: 2000 }, { rows: 1 });
  await expectSound(runDir, 2000);
  const { problems } = await auditRun(runDir, { allowedRewards: [0] });
  expect([problems.length, problems.at(-1)]).toEqual([26, "And 1975 more."]);
});

test("a result lost from interleaved groups of different sizes is found", async () => {
  const [env, runDir] = [await loadQuiz(), scratchDir()];
  const inputs = ["a", "b", "a"].map((question) => ({ question, source: question }));
  await env.generate(inputs, { ...SERIAL, runDir });
  await expectSound(runDir, 6);
  editLines(runDir, "results.jsonl", (all) => all.toSpliced(1, 1));
  expect((await auditRun(runDir)).problems).toContain("results.jsonl has only 3 of the 4 results of group 0.");
});

test("an unfinished run is a problem, and a folder that is no run is an error", async () => {
  const { runDir } = await unfinishedRun(2);
  expect((await auditRun(runDir)).problems).toEqual([expect.stringContaining("not finished")]);
  edit(runDir, "run.json", (text) => text.replace('"num_examples": 3', '"num_examples": -3'));
  await expect(auditRun(runDir)).rejects.toThrow("its num_examples is -3");
  await expect(auditRun(scratchDir())).rejects.toMatchObject({ code: "RUN_UNREADABLE" });
});

test("reports an actor's advantage that its group's rewards do not give", async () => {
  const model = await startModel(() => "1");
  const env = await loadEnvironment(fixture("conformance/nim.mjs"));
  onTestFinished(() => env.close());
  const runDir = join(scratchDir(), "run");
  const { rollouts } = await env.evaluate({ ...model.options, rolloutsPerExample: 2, runDir });
  await expectSound(runDir, 2);
  const { x, o } = rollouts[1].actors ?? {};
  setOnLine("results.jsonl", 2, { actors: { x: { ...x, advantage: 1 }, o } })(runDir);
  expect((await auditRun(runDir)).problems).toContainEqual(
    expect.stringContaining("line 2 has the advantage 1 for the actor 'x', but its group's rewards give 0"),
  );
});
