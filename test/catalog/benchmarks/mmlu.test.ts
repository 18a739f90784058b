import { join } from "node:path";
import { expect, test } from "vitest";
import { startHub, startServer, useCache } from "../../dataset/hub-server.js";
import { runCli } from "../../support/cli.js";
import { config, fileOf, folderOf, jsonl, load, parquet, resultOf, rowsOf } from "./support.js";

const FRUIT = 'Pick the fruit.,oak,pear,tin,fog,B\n"Which, of these,\nis red?",None,007,007,cherry,D\n';
const AUTHORS = {
  "data/test/fruit_trees_test.csv": FRUIT,
  "data/test/metals_test.csv": "Pick the metal.,oak,pear,tin,fog,C\n",
  "data/dev/fruit_trees_dev.csv": "Pick the tree.,oak,ash tray,tin,fog,A\n",
  "data/dev/metals_dev.csv": "Pick the ore.,oak,pear,fog,galena,D\n",
  "data/val/metals_val.csv": "Pick the alloy.,brass,pear,tin,fog,A\n",
  "data/auxiliary_train/race.csv": "Not a test.,a,b,c,d,A\n",
};
const HUB_ROWS = [
  { question: "Pick the fruit.", subject: "fruit_trees", choices: ["oak", "pear", "tin", "fog"], answer: 1 },
  {
    question: "Which, of these,\nis red?",
    subject: "fruit_trees",
    choices: ["None", "007", "007", "cherry"],
    answer: 3,
  },
  { question: "Pick the metal.", subject: "metals", choices: ["oak", "pear", "tin", "fog"], answer: 2 },
];
const HUB_FILES = {
  "all/test-00000-of-00001.parquet": parquet(HUB_ROWS),
  "all/dev-00000-of-00001.parquet": parquet([{ ...HUB_ROWS[2], question: "Pick the element." }]),
  "metals/test-00000-of-00001.parquet": parquet(HUB_ROWS.slice(2)),
};
const authorsRows = () => rowsOf("mmlu", { dataset: folderOf(AUTHORS) });

test("the authors' folder gives every line of its test files, with the subject from the file's name", async () => {
  const rows = await authorsRows();
  expect(rows.map(({ example_id, task, answer }) => [example_id, task, answer])).toEqual([
    ["fruit_trees/0", "fruit_trees", "B"],
    ["fruit_trees/1", "fruit_trees", "D"],
    ["metals/0", "metals", "C"],
  ]);
  const content = "Which, of these,\nis red?\n\nA. None\nB. 007\nC. 007\nD. cherry";
  expect(rows[1].prompt).toEqual([{ role: "user", content }]);
});

test.each([
  ["data/test", 3],
  ["data/test/*.csv", 3],
  ["data/test/metals_test.csv", 1],
  ["data/val", 1],
])("%s has %d rows", async (path, count) => {
  const rows = await rowsOf("mmlu", { dataset: join(folderOf(AUTHORS), path) });
  expect(rows).toHaveLength(count);
  expect(rows.at(-1)?.example_id).toBe("metals/0");
});

test("the Hub, and its files saved locally, give the same rows as the authors' files", async () => {
  const configs = [config("metals", ["test"]), config("all", ["test", "dev"])];
  await startHub("cais/mmlu", { main: { files: HUB_FILES, configs } });
  const expected = await authorsRows();
  expect(await rowsOf("mmlu")).toEqual(expected);
  expect(await rowsOf("mmlu", { dataset: folderOf(HUB_FILES) })).toEqual(expected);
  expect(await rowsOf("mmlu", { dataset: fileOf("saved.jsonl", jsonl(HUB_ROWS)) })).toEqual(expected);
  expect(await rowsOf("mmlu", { dataset: "hf:cais/mmlu?config=metals" })).toEqual(expected.slice(2));
  const [withExample] = await rowsOf("mmlu", { subjects: "metals", shots: 1 });
  expect(withExample.prompt?.[0]).toMatchObject({ content: expect.stringContaining("Pick the element.") });
});

test("a file at a URL has its subject in the URL's path", async () => {
  useCache();
  const { url } = await startServer((_, reply) => reply.end(FRUIT));
  const rows = await rowsOf("mmlu", { dataset: `${url}/fruit_trees_test.csv?key=secret` });
  expect(rows).toEqual((await authorsRows()).slice(0, 2));
});

test("a copy that was given a header gives the same rows", async () => {
  const dataset = fileOf("fruit_trees.csv", `Question,A,B,C,D,Answer\n${FRUIT}`);
  expect(await rowsOf("mmlu", { dataset })).toEqual((await authorsRows()).slice(0, 2));
});

test.each([
  ["Answer: B", 1, 1, 'Read "B"; expected "B".'],
  ["<think>B?</think>The answer is (C).", 0, 1, 'Read "C"; expected "B".'],
  ["I cannot tell.", 0, 0, expect.stringMatching(/^Found no/)],
])("the reply %j scores %d, and says why", async (reply, reward, answered, correct) => {
  const result = await resultOf("mmlu", { dataset: fileOf("fruit_test.csv", FRUIT) }, reply);
  expect(result).toMatchObject({ reward, metrics: { answered }, reasons: { correct }, task: "fruit" });
});

test("subjects are chosen in any spelling, and an unknown one lists them all", async () => {
  const dataset = folderOf(AUTHORS);
  expect(await rowsOf("mmlu", { dataset, subjects: ["Fruit Trees"] })).toHaveLength(2);
  await expect(rowsOf("mmlu", { dataset, subjects: ["metals", "fruit"] })).rejects.toThrow(
    'no subject "fruit". Its subjects: fruit_trees, metals.',
  );
});

test("a question that is asked twice passes rollpool check", async () => {
  const dataset = fileOf("fruit_test.csv", FRUIT + FRUIT);
  const { status, stdout } = await runCli(["check", "mmlu", "-a", JSON.stringify({ dataset })]);
  expect(stdout).toMatch(/^ok +duplicates/m);
  expect(status).toBe(0);
});

test("the first rows have each subject in proportion to its size", async () => {
  const lines = (count: number) => Array.from({ length: count }, (_, at) => `Q${at},a,b,c,d,A\n`).join("");
  const dataset = folderOf({ "a_test.csv": lines(60), "b_test.csv": lines(30), "c_test.csv": lines(10) });
  const first = (await rowsOf("mmlu", { dataset })).slice(0, 10);
  expect(
    first
      .map(({ task }) => task)
      .sort()
      .join(""),
  ).toBe("aaaaaabbbc");
});

test("shots come from the subject's dev file, as earlier turns", async () => {
  const dataset = folderOf(AUTHORS);
  const [{ prompt }] = await rowsOf("mmlu", { dataset, subjects: "metals", shots: 1 });
  expect(prompt).toEqual([
    { role: "user", content: "Pick the ore.\n\nA. oak\nB. pear\nC. fog\nD. galena" },
    { role: "assistant", content: "Answer: D" },
    { role: "user", content: "Pick the metal.\n\nA. oak\nB. pear\nC. tin\nD. fog" },
  ]);
  await expect(rowsOf("mmlu", { dataset, shots: 2 })).rejects.toThrow(/shots is 2, but the dataset has 1/);
  await expect(load("mmlu", { dataset: fileOf("a.csv", FRUIT), shots: 1 })).rejects.toThrow(/another split/);
});

test("the system prompt can ask for steps, be replaced, or be left out", async () => {
  const dataset = fileOf("fruit_test.csv", FRUIT);
  const first = async (args: object) => (await resultOf("mmlu", { dataset, ...args }, "B")).prompt[0];
  expect((await first({})).content).not.toContain("step by step");
  expect((await first({ chainOfThought: true })).content).toContain("step by step");
  expect((await first({ systemPrompt: "Be brief." })).content).toBe("Be brief.");
  expect((await first({ systemPrompt: "" })).role).toBe("user");
});

test.each([
  [{ "a_test.csv": `${FRUIT}Q,a,b,c,d,E\n` }, /a_test.csv, line 4: answer must be a letter/],
  [{ "a_test.csv": "Q,a,b,c,d,1\n" }, /line 1: answer must be a letter/],
  [{ "a_test.csv": "Q,a,b,c,A\n" }, /a_test.csv, line 1/],
  [{ "a_test.csv": FRUIT, "b_test.csv": "" }, /b_test.csv has no rows/],
  [{ "old/a_test.csv": FRUIT, "new/a_test.csv": FRUIT }, /"a" is in both/],
  [{ "README.md": "" }, /has no data file that matches/],
])("a folder with %j is refused", async (files, message) => {
  await expect(rowsOf("mmlu", { dataset: folderOf(files) })).rejects.toThrow(message);
});
