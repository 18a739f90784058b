import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { loadEnvironment, readDataset } from "rollpool";
import { expect, test } from "vitest";
import { exportRun } from "../../dist/src/store/export/export.js";
import { baseline, column, KIT, SCRIPTED } from "../conformance/suite.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

const FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1"];

async function saved(inputs: object[], args = {}, id = SCRIPTED, options: object = baseline) {
  const [dir, env] = [scratchDir(), await loadEnvironment(id, args)];
  const { rollouts } = await env.generate(inputs, { ...options, runDir: join(dir, "run") });
  await env.close();
  return { run: join(dir, "run"), at: (name: string) => join(dir, name), rollouts };
}
const linesOf = (path: string) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("in a CSV no text is a formula, and numbers and other text are unchanged", async () => {
  const plain = 'a;=1,"quoted"\nGrüße';
  const { run, at } = await saved([...FORMULAS, plain].map((question) => ({ question, task: question, score: -1.5 })));
  expect((await runCli(["export", run, "-o", at("out.csv")])).stdout).toMatch(/^Wrote 8 of 8 rollouts/);
  const rows = parse<Record<string, string>>(readFileSync(at("out.csv")), { bom: true, columns: true });
  for (const name of ["text", "task"])
    expect(column(rows, name)).toEqual([...FORMULAS.map((text) => `'${text}`), plain]);
  expect(rows[0]).toMatchObject({ reward: "-1.5", metric_correct: "-1.5", metric_bonus: "", is_truncated: "false" });
  expect(await runCli(["export", run, "-o", at("out.csv")])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/already exists/),
  });
});

test("Parquet keeps every row over several row groups, with null for a failure", async () => {
  const long = "x".repeat(2 ** 21);
  const { run, at, rollouts } = await saved(
    [0, 1, 2, 3, 4].map((row) => ({ question: long + row, score: row, throwIn: row === 3 ? "reward" : null })),
  );
  await exportRun(run, at("out.parquet"), "parquet");
  const rows = [];
  for await (const row of readDataset(at("out.parquet"))) rows.push(row);
  expect([column(rows, "reward"), column(rows, "error_code")]).toEqual([
    [0, 1, 2, null, 4],
    [null, null, null, "REWARD_FAILED", null],
  ]);
  expect(JSON.parse(String(rows[4].completion))).toEqual(rollouts[4].completion);
});

test("chat has tools and calls, and leaves out failures and low rewards", async () => {
  const inputs = [{ score: 1 }, { score: 0 }, { throwIn: "reward" }].map((info, at) => ({ question: `q${at}`, info }));
  const { run, at, rollouts } = await saved(inputs, { kind: "tool" });
  expect(await exportRun(run, at("all.jsonl"), "chat")).toMatchObject({ written: 2, total: 3 });
  await exportRun(run, at("good.jsonl"), "chat", 1);
  expect(linesOf(at("good.jsonl"))).toEqual([
    { messages: [...rollouts[0].prompt, ...rollouts[0].completion], tools: rollouts[0].tools },
  ]);
});

test("a history that was rewritten gives a conversation for each context that the model saw", async () => {
  const model = await startModel(() => "reply");
  const { run, at } = await saved([{ question: "q", loop: "rewrite" }], { kind: "agent" }, KIT, model.options);
  await exportRun(run, at("out.jsonl"), "chat");
  expect(linesOf(at("out.jsonl")).map(({ messages }) => column(messages, "content"))).toEqual([
    ["q", "reply"],
    ["Check.", "q", "reply"],
  ]);
});

test("verifiers' results have whole-number ids, tool calls as strings, and a failure as 0 with its error", async () => {
  const { run, at } = await saved(
    [
      { question: "a", example_id: "x", score: 1 },
      { question: "b", throwIn: "reward" },
    ],
    { kind: "tool" },
  );
  await exportRun(run, at("vf"), "verifiers");
  const [good, bad] = linesOf(at("vf/results.jsonl"));
  expect(good).toMatchObject({
    example_id: 0,
    info: { src_id: "x" },
    reward: 1,
    correct: 1,
    error: null,
    tool_defs: expect.any(Array),
  });
  expect(JSON.parse(good.completion[0].tool_calls[0])).toMatchObject({ name: "add", arguments: '{"a":1,"b":2}' });
  expect(bad).toMatchObject({ reward: 0, stop_condition: "has_error", error: { error: "REWARD_FAILED" } });
  expect(JSON.parse(readFileSync(at("vf/metadata.json"), "utf8"))).toMatchObject({
    avg_reward: 0.5,
    avg_error: 0.5,
    num_examples: 2,
  });
});

test("verifiers' figures are those of the exported rollouts, also with groups of several sizes", async () => {
  const good = { question: "a", example_id: 0, score: 1 };
  const bad = { question: "b", example_id: 1, throwIn: "reward" };
  const { run, at } = await saved([good, good, bad, bad, bad]);
  const figures = async (name: string, minReward?: number) => {
    await exportRun(run, at(name), "verifiers", minReward);
    return JSON.parse(readFileSync(at(`${name}/metadata.json`), "utf8"));
  };
  expect(await figures("all")).toMatchObject({
    rollouts_per_example: 2,
    avg_reward: 0.4,
    avg_error: 0.6,
    pass_at_k: { 1: 0.5, 2: 0.5 },
    pass_all_k: { 1: 0.5, 2: 0.5 },
  });
  expect(column(linesOf(at("all/results.jsonl")), "example_id")).toEqual([0, 0, 2, 2, 2]);
  expect(await figures("good", 1)).toMatchObject({ num_examples: 1, avg_reward: 1, avg_error: 0 });
});
