import { expect, test } from "vitest";
import { startHub } from "../../dataset/hub-server.js";
import { fileOf, folderOf, jsonl, load, resultOf, rowsOf } from "./support.js";

const FILE = jsonl([
  {
    problem: "Halve 1.",
    solution: "It is $\\boxed{\\frac12}$.",
    answer: "\\frac{1}{2}",
    subject: "Prealgebra",
    level: 1,
    unique_id: "test/prealgebra/1.json",
  },
  {
    problem: "Find 7 mod 4.",
    solution: "$\\boxed{3}$",
    answer: "3",
    subject: "Number Theory",
    level: 2,
    unique_id: "b",
  },
]);

test("the Hub and the authors' folder give the same rows, with subjects and levels", async () => {
  await startHub("HuggingFaceH4/MATH-500", { main: { files: { "test.jsonl": FILE } } });
  const rows = await rowsOf("math500");
  expect(rows[0]).toMatchObject({ example_id: "test/prealgebra/1.json", task: "Prealgebra", question: "Halve 1." });
  expect(rows[0].info).toEqual({ level: 1 });
  const dataset = folderOf({ "math_splits/test.jsonl": FILE, "math_splits/train.jsonl": FILE });
  expect(await rowsOf("math500", { dataset })).toEqual(rows);
  expect(await rowsOf("math500", { dataset, subjects: "number_theory" })).toEqual(rows.slice(1));
});

test.each([
  ["So \\boxed{0.5}", 1, /^Read "0.5"; expected "\\frac\{1\}\{2\}"/],
  ["So \\boxed{2}", 0, /^Read "2"/],
  ["", 0, /^Found no answer/],
])("the reply %j scores %d, and says why", async (reply, reward, reason) => {
  const result = await resultOf("math500", { dataset: fileOf("test.jsonl", FILE) }, reply);
  expect(result).toMatchObject({ reward, reasons: { correct: expect.stringMatching(reason) } });
});

test("the baseline gives the authors' solutions", async () => {
  const env = await load("math500", { dataset: fileOf("test.jsonl", FILE) });
  expect((await env.evaluate({ model: "baseline" })).rollouts).toMatchObject([{ reward: 1 }, { reward: 1 }]);
});
