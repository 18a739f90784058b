import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { fileOf, jsonl } from "../dataset/support.js";
import { startModel } from "../support/model-server.js";

async function evaluate(rows: object[], args: object = { scorer: "choice" }, reply = "B") {
  const dataset = fileOf(jsonl(rows.map((row) => ({ question: "Pick.", ...row }))), "a.jsonl");
  const env = await loadEnvironment("qa", { dataset, ...args });
  onTestFinished(() => env.close());
  const { rollouts } = await env.evaluate((await startModel(() => reply)).options);
  return rollouts.map((result) => ({ ...result, asked: result.prompt.at(-1)?.content }));
}

const texts = ["oak", "pear"];
const labelled = [
  { label: "A", text: "oak" },
  { label: "B", text: "pear" },
];

test.each([
  { choices: { text: texts, label: ["A", "B"] } },
  { choices: { text: texts, label: ["1", "2"] }, answer: "2" },
  { choices: labelled },
  { options: { B: "pear", A: "oak" } },
  { options: { F: "oak", G: "pear" }, answer: "G" },
  { endings: texts },
  { "Answer Choices": texts },
  { info: { options: texts } },
  { choice0: "oak", choice1: "pear" },
  { choice0: "oak", choice1: "pear", answer: 1 },
  { "Option 1": "oak", "Option 2": "pear", "Option 3": "" },
  { option_a: "oak", option_b: "pear" },
  { opa: "oak", opb: "pear" },
  { answerA: "oak", answerB: "pear" },
  { options: ["A)oak", "B)pear"] },
  { options: ["(a) oak", "(b) pear"] },
  { options: ["A. oak", "B. pear"] },
  { options: ["Option A: oak", "Option B: pear"], answer: "Option B" },
  { options: ["B) oak", "A) pear"], answer: "A" },
  { options: ["1) oak", "2) pear"], answer: 2 },
  { options: '["oak", "pear"]' },
  { options: "['oak', 'pear']" },
  { options: "{'text': ['oak' 'pear'], 'label': ['A' 'B']}" },
  { options: "oak | pear" },
  { options: texts, answer: "Pear" },
  { options: texts, answer: "(b)" },
  { options: texts, answer: "Ｂ" },
  { options: texts, answer: "2.00E+00" },
  { options: texts, answer: "B. pear" },
  { options: texts, answer: ["A", "B"] },
  { question: { stem: "Pick.", choices: labelled }, answer: undefined, answerKey: "B" },
])("the options of %j are lettered once, and B is right", async (row) => {
  const [result] = await evaluate([{ answer: "B", ...row }]);
  expect(result).toMatchObject({ asked: "Pick.\n\nA. oak\nB. pear", reward: 1 });
});

test("a stem that the columns option takes out keeps its options", async () => {
  const row = { question: { stem: "Pick.", choices: labelled }, key: "B" };
  const [result] = await evaluate([row], { scorer: "choice", columns: { question: "question.stem", answer: "key" } });
  expect(result).toMatchObject({ asked: "Pick.\n\nA. oak\nB. pear", reward: 1 });
});

test.each([[["A. thaliana", "E. coli"]], [["1.5", "2.5"]], [["A.D. 5", "B.C. 5"]], [["A", "B"]]])(
  "%j have no labels to take off",
  async (options) => {
    expect((await evaluate([{ options, answer: "B" }]))[0].asked).toBe(`Pick.\n\nA. ${options[0]}\nB. ${options[1]}`);
  },
);

test.each([
  [{ choices: [{ tree: "oak" }, { tree: "pear" }] }, /"choices" must be up to 26 options/],
  [{ choices: "oak, pear" }, /"choices" must be up to 26 options/],
  [{ trees: texts }, /"columns": \{"choices": "trees"\}/],
  [{ tree1: "oak", tree2: "pear" }, /"columns": \{"A": "tree1"/],
  [{ alt_a: "oak", alt_b: "pear" }, /"columns": \{"A": "alt_a"/],
  [{ a_text: "oak", b_text: "pear" }, /"columns": \{"A": "a_text"/],
  [{ choices: texts, answer: "C" }, /one of its 2 options/],
  [{ choices: texts, answer: 1 }, /Set "answerFormat"/],
  [{ choices: ["2", "1", "0"], answer: 0 }, /Set "answerFormat"/],
])("a file of %j is refused", async (row, message) => {
  await expect(evaluate([{ answer: "B", ...row }])).rejects.toThrow(message);
});

test("options that the question letters itself need no column", async () => {
  const [result] = await evaluate([{ question: "Pick: (a) oak (b) pear", answer: "B", topics: ["trees", "fruit"] }]);
  expect(result).toMatchObject({ asked: "Pick: (a) oak (b) pear", reward: 1 });
});

test.each([
  ["index0", [1, 0, 2], ["oak", "pear", "tin"]],
  ["index1", ["2", "1", "3"], ["oak", "pear", "tin"]],
  ["text", [1, 7, 9], ["7", "1", "9"]],
  ["text", ["C", "Go", "Java"], ["Go", "C", "Java"]],
])("the format %s is found from the answers %j, or can be given", async (answerFormat, answers, choices) => {
  const rows = answers.map((answer) => ({ choices, answer }));
  expect((await evaluate(rows)).map(({ reward }) => reward)).toEqual([1, 0, 0]);
  expect(await evaluate(rows.slice(0, 1), { scorer: "choice", answerFormat })).toMatchObject([
    { reward: 1, answer: answers[0], reasons: { correct: 'Read "B"; expected "B".' } },
  ]);
});

test("a letter past J is usable, with options in a column or in the question", async () => {
  const choices = Array.from({ length: 12 }, (_, at) => `tree ${at}`);
  const results = await evaluate([{ choices, answer: "L" }, { answer: "L" }], { scorer: "choice" }, "The answer is L.");
  expect(results).toMatchObject([{ reward: 1, asked: expect.stringContaining("\nL. tree 11") }, { reward: 1 }]);
});

test("with no scorer named, a row is multiple choice if its answer is one of its options", async () => {
  const rows = [
    { choices: texts, answer: "pear" },
    { a: "3", b: "4", answer: "4" },
    { options: ["-v", "-x"], answer: "Lima" },
    { answer1: "Lima", answer2: "Cusco", answer: "Lima" },
  ];
  expect(await evaluate(rows, {}, "B. pear")).toMatchObject([
    { asked: "Pick.\n\nA. oak\nB. pear\n\nThe answer is the letter of the right option.", reward: 1 },
    { asked: "Pick." },
    { asked: "Pick." },
    { asked: "Pick." },
  ]);
});

test("a scorer of text shows the options without letters", async () => {
  const [result] = await evaluate([{ choices: texts, answer: "pear" }], { scorer: "exact" }, "pear");
  expect(result).toMatchObject({ asked: "Pick.\n\n- oak\n- pear", reward: 1 });
});

test.each([
  ["choice", "B", "I cannot tell.", 0],
  ["choice", "B", "A", 1],
  ["numeric", "7", "I cannot tell.", 0],
  ["numeric", "7", "8", 1],
  ["exact", "Lima", "<think>Lima", 0],
])("with %s and the answer %s, the reply %j has answered %i", async (scorer, answer, reply, answered) => {
  expect((await evaluate([{ answer }], { scorer }, reply))[0].metrics).toEqual({ correct: 0, answered });
});

test.each([
  [{ multiple_choice_targets: texts }, /"choices": "multiple_choice_targets"/],
  [{ mc_answer1: "oak", mc_answer2: "pear" }, /"A": "mc_answer1"/],
  [{ choices: texts, answer: "A, B" }, /one of its 2 options/],
])("with no scorer named, %j is refused, and not asked without its options", async (row, message) => {
  await expect(evaluate([{ answer: "B", ...row }], {})).rejects.toThrow(message);
});

test("with no scorer named, a letter beside a list of something else is a plain answer", async () => {
  expect(await evaluate([{ answer: "B", topics: texts }], {})).toMatchObject([{ asked: "Pick.", reward: 1 }]);
});

test("with no scorer named, options that are keyed by number are shown", async () => {
  const [result] = await evaluate([{ options: { 1: "oak", 2: "pear" }, answer: 2 }], {});
  expect(result).toMatchObject({ asked: expect.stringContaining("B. pear"), reward: 1 });
});

test.each([
  [["B", "A", "?"], {}],
  [[1, 0, 7], {}],
  [[1, 0, 7], { answerFormat: "index0" }],
])("among the answers %j, one that names no option is an error and not a zero", async (answers, args) => {
  const results = await evaluate(
    answers.map((answer) => ({ choices: texts, answer })),
    args,
  );
  expect(results.map(({ reward }) => reward)).toEqual([1, 0, null]);
});
