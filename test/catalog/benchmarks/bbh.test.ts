import { join } from "node:path";
import { expect, test } from "vitest";
import { startHub } from "../../dataset/hub-server.js";
import { config, fileOf, folderOf, parquet, resultOf, rowsOf } from "./support.js";

const task = (examples: object[]) => JSON.stringify({ canary: "ours", examples });
const WALKS = [
  { input: "Step out and back. Home?", target: "Yes" },
  { input: "Step out. Home?", target: "No" },
];
const JIBES = [{ input: "Which mocks?\nOptions:\n(A) Hello\n(B) Oh, great", target: "(B)" }];
const WORKED =
  "A canary\n-----\nFollow the steps.\n\nQ: Stay. Home?\nA: Go slowly.\nNo step.\n\nSo the answer is Yes.\n\nQ: Run. Home?\nA: Go slowly.\nFar. So the answer is No.";
const AUTHORS = {
  "bbh/navigate.json": task(WALKS),
  "bbh/snarks.json": task(JIBES),
  "cot-prompts/navigate.txt": WORKED,
  "outputs/navigate_few_shot.json": JSON.stringify({ outputs: [{ ...WALKS[0], prediction: "No" }] }),
};

test("the authors' repository, the Hub and its saved files give the same rows", async () => {
  const rows = await rowsOf("bbh", { dataset: folderOf(AUTHORS) });
  expect(rows).toMatchObject([
    { example_id: "navigate/0", task: "navigate", question: WALKS[0].input, answer: "Yes" },
    { example_id: "navigate/1", task: "navigate", answer: "No" },
    { example_id: "snarks/0", task: "snarks", answer: "(B)" },
  ]);
  const files = {
    "navigate/test-00000-of-00001.parquet": parquet(WALKS),
    "snarks/test-00000-of-00001.parquet": parquet(JIBES),
  };
  const configs = [config("navigate", ["test"]), config("snarks", ["test"])];
  await startHub("lukaemon/bbh", { main: { files, configs } });
  expect(await rowsOf("bbh", { subjects: ["snarks", "navigate"] })).toEqual(rows);
  expect(await rowsOf("bbh", { dataset: "hf:lukaemon/bbh?config=snarks" })).toEqual(rows.slice(2));
  expect(await rowsOf("bbh", { dataset: folderOf(files) })).toEqual(rows);
  expect(await rowsOf("bbh", { dataset: fileOf("snarks.json", task(JIBES)) })).toEqual(rows.slice(2));
  await expect(rowsOf("bbh")).rejects.toThrow(/boolean_expressions/);
  await expect(rowsOf("bbh", { subjects: "snark" })).rejects.toThrow(/no subject "snark".*word_sorting/);
});

test("cotPrompts gives the paper's prompts, with the working or without it", async () => {
  const folder = folderOf(AUTHORS);
  const args = { dataset: folder, cotPrompts: join(folder, "cot-prompts"), subjects: "navigate" };
  const reply = "So the answer is Yes.\n\nQ: Hop. Home?\nA: So the answer is No.";
  expect(await resultOf("bbh", args, reply)).toMatchObject({
    reward: 1,
    prompt: [{ role: "user", content: `${WORKED.split("-----\n")[1]}\n\nQ: ${WALKS[0].input}\nA: Go slowly.` }],
  });
  const [direct] = await rowsOf("bbh", { ...args, chainOfThought: false });
  expect(direct.question).toBe(
    `Follow the steps.\n\nQ: Stay. Home?\nA: Yes\n\nQ: Run. Home?\nA: No\n\nQ: ${WALKS[0].input}\nA:`,
  );
  await expect(rowsOf("bbh", { ...args, subjects: "snarks" })).rejects.toThrow(/snarks.txt cannot be read/);
});

test.each([
  ["(B)", "(B)", 1],
  ["(B)", "(A) is plain.\nSo the answer is (B).", 1],
  ["(B)", "**Answer:** B", 1],
  ["(B)", "Answer: (B) Oh, great", 1],
  ["(B)", "### Final Answer\n\n(B)", 1],
  ["(B)", "The final answer is $\\boxed{B}$", 1],
  ["(B)", "(B)\n\nIt is not sincere.", 1],
  ["(R)", "The correct option is (R).", 1],
  ["(B)", "Answer: (B) or (A)", 0],
  ["(B)", "(A) (B)", 0],
  ["(B)", "If we look at (B), it says that", 0],
  ["(B)", "<think>The answer is (B).</think>(A)", 0],
  ["Yes", "yes.", 1],
  ["No", "Answer: No, she lies.", 1],
  ["No", "No, yes", 0],
  ["No", "Not sure", 0],
  ["valid", "So the answer is invalid.", 0],
  ["-1200", "Answer: −1,200", 1],
  ["12", "Answer: 12 musical instruments", 1],
  ["12", "Answer: 12 or more", 0],
  ["12", "Answer: -12", 0],
  ["12", "Answer: 12.5", 0],
  ["] )", "Answer: `])`", 1],
  ["] )", "Answer: ] ) >", 0],
  [">", "So the answer is >.", 1],
  ["it&t o'er pear", "Answer: it&t, o'er, pear", 1],
  ["oak pear", "Answer: pear oak", 0],
  ["Yes", "Answer: (Yes)", 1],
  ["Yes", "Answer: (Yes/No)", 0],
  ["8", "Answer: (8).", 1],
  ["valid", "Answer: *valid*", 1],
  ["Yes", "She tells the truth.\n<answer>Yes</answer>", 1],
  ["(B)", "Answer: (B)\n\nI hope this answer is helpful.", 1],
])("for the target %j, %j scores %d", async (target, reply, reward) => {
  const dataset = fileOf("snarks.json", task([{ input: "Q", target }]));
  const result = await resultOf("bbh", { dataset }, reply);
  expect(result.reward).toBe(reward);
  expect(result.reasons.correct).toContain(`expected "${target}"`);
});

test("reasoning that never gives an answer is counted as unanswered", async () => {
  const result = await resultOf("bbh", { dataset: fileOf("navigate.json", task(WALKS)) }, "Yes, I step out.\nThen");
  expect(result).toMatchObject({ reward: 0, metrics: { answered: 0 } });
});
