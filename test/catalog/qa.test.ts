import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

/** The model echoes, so each question is also its reply. */
async function evaluate(rows: object[], args = {}, options = {}) {
  const dataset = join(scratchDir(), "rows.jsonl");
  writeFileSync(dataset, rows.map((row) => JSON.stringify(row)).join("\n"));
  const env = await loadEnvironment("qa", { dataset, ...args });
  onTestFinished(() => env.close());
  return (await env.evaluate({ ...(await startModel()).options, ...options })).rollouts;
}

test.each([
  [{}, " paris. ", "Paris", 1],
  [{}, "Not Paris", "Paris", 0],
  [{}, "007", "007", 1],
  [{}, "7", "007", 0],
  [{}, "NYC", ["New York", "NYC"], 1],
  [{ scorer: "contains" }, "It is Paris", "Paris", 1],
  [{ scorer: "numeric", tolerance: 0.01, parser: "hash" }, "#### 2.5", 2.505, 1],
  [{ scorer: "choice" }, "The answer is B", "B", 1],
  [{ scorer: "f1", parser: "xml" }, "<answer>red fox</answer>", "red hen", 0.5],
])("with %j, %j for %j scores %d", async (args, question, answer, reward) => {
  expect(await evaluate([{ question, answer }], args)).toMatchObject([{ reward, answer }]);
});

test("the system prompt asks for what the parser reads, and can be replaced or left out", async () => {
  const prompt = async (args: object) => (await evaluate([{ question: "q", answer: "a" }], args))[0].prompt;
  expect((await prompt({ parser: "boxed" }))[0].content).toContain("\\boxed{}");
  expect((await prompt({ systemPrompt: "Be brief." }))[0].content).toBe("Be brief.");
  expect(await prompt({ systemPrompt: "" })).toEqual([{ role: "user", content: "q" }]);
});

test("a row's choices are shown with their letters", async () => {
  const [{ prompt }] = await evaluate([{ question: "q", choices: ["x", "y"], answer: "B" }], { scorer: "choice" });
  expect(prompt[1].content).toBe("q\n\nA. x\nB. y");
});

test("the judge is the caller's, and is required", async () => {
  const [rows, judge] = [[{ question: "q", answer: "a" }], await startModel(() => "VERDICT: yes")];
  expect(await evaluate(rows, { scorer: "judge" }, { models: { judge: judge.options } })).toMatchObject([
    { reward: 1 },
  ]);
  await expect(evaluate(rows, { scorer: "judge" })).rejects.toThrow(/"judge"/);
});

test("arguments that are missing or do not apply are refused", async () => {
  await expect(loadEnvironment("qa")).rejects.toThrow(/dataset must name a file/);
  await expect(evaluate([], { tolerance: 1 })).rejects.toThrow(/"scorer": "numeric"/);
});

test("a spreadsheet's own columns can be mapped, and 007 stays 007", async () => {
  const dataset = join(scratchDir(), "quiz.csv");
  writeFileSync(dataset, "\ufeffProblem;Solution\r\n007;007\r\n7;007\r\n");
  const rollouts = await evaluate([], { dataset, columns: { question: "Problem", answer: "Solution" } });
  expect(rollouts).toMatchObject([{ reward: 1 }, { reward: 0, answer: "007" }]);
});
