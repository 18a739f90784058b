import { expect, test } from "vitest";
import { startHub } from "../../dataset/hub-server.js";
import { config, fileOf, folderOf, jsonl, parquet, resultOf, rowsOf } from "./support.js";

const COUNTING = {
  question_id: 70,
  question: "How many toes?",
  options: ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10"],
  answer: "J",
  answer_index: 9,
  cot_content: "",
  category: "health",
  src: "ours",
};
const PADDED = { ...COUNTING, question_id: 71, options: ["few", "many", "N/A"], answer: "B", category: "law" };
const SOLVED = { ...COUNTING, question_id: 0, question: "How many fingers?", cot_content: "A: Two hands of five." };
const FILES = {
  "data/test-00000-of-00001.parquet": parquet([COUNTING, PADDED]),
  "data/validation-00000-of-00001.parquet": parquet([SOLVED]),
};

test("the Hub's test split keeps its ids, has categories as tasks, and shows no padding", async () => {
  const configs = [config("default", ["test", "validation"], "data")];
  await startHub("TIGER-Lab/MMLU-Pro", { main: { files: FILES, configs } });
  const rows = await rowsOf("mmlu-pro");
  expect(rows).toMatchObject([
    { example_id: 70, task: "health", answer: "J", info: { src: "ours" } },
    { example_id: 71, task: "law", answer: "B", prompt: [{ content: "How many toes?\n\nA. few\nB. many" }] },
  ]);
  expect(await rowsOf("mmlu-pro", { dataset: folderOf(FILES) })).toEqual(rows);
});

test("the tenth option can be chosen", async () => {
  const dataset = fileOf("saved.parquet", parquet([COUNTING]));
  expect(await resultOf("mmlu-pro", { dataset }, "I count ten.\nAnswer: J")).toMatchObject({ reward: 1 });
  expect(await resultOf("mmlu-pro", { dataset }, "The answer is (I).")).toMatchObject({ reward: 0 });
});

test("a shot shows its working only if the model is asked for its own", async () => {
  const args = { dataset: folderOf(FILES), subjects: "health", shots: 1 };
  const [withSteps] = await rowsOf("mmlu-pro", args);
  const [direct] = await rowsOf("mmlu-pro", { ...args, chainOfThought: false });
  expect(withSteps.prompt?.[1]).toEqual({ role: "assistant", content: "Two hands of five.\nAnswer: J" });
  expect(direct.prompt?.[1]).toEqual({ role: "assistant", content: "Answer: J" });
});

test("an answer that is not among the options is refused, with its line", async () => {
  const dataset = fileOf("test.jsonl", jsonl([COUNTING, { ...PADDED, answer: "C" }]));
  await expect(rowsOf("mmlu-pro", { dataset })).rejects.toThrow(/line 2: answer must be the letter of one/);
});
