import { expect, test } from "vitest";
import { startHub } from "../../dataset/hub-server.js";
import { startModel } from "../../support/model-server.js";
import { fileOf, jsonl, resultOf, rowsOf } from "./support.js";

const CSV = `metadata,problem,answer
"{'topic': 'Geography', 'answer_type': 'Place', 'urls': ['https://example.com/a', ""https://example.com/it's""]}",Where is Machu Picchu?,Peru
"{'topic': 'TV shows', 'answer_type': 'Number', 'urls': []}",Which agent is Bond?,007
`;

test("the topic in the metadata is the task, on the Hub and in a saved copy", async () => {
  await startHub("basicv8vc/SimpleQA", { main: { files: { "simple_qa_test_set.csv": CSV } } });
  const rows = await rowsOf("simpleqa");
  expect(rows).toMatchObject([
    { example_id: 0, task: "Geography", answer: "Peru", info: { answer_type: "Place" } },
    { example_id: 1, task: "TV shows", question: "Which agent is Bond?", answer: "007" },
  ]);
  expect(await rowsOf("simpleqa", { subjects: "tv shows" })).toEqual(rows.slice(1));
  const metadata = { topic: "Geography", answer_type: "Place" };
  const dataset = fileOf("saved.jsonl", jsonl([{ metadata, problem: "Where is Machu Picchu?", answer: "Peru" }]));
  expect(await rowsOf("simpleqa", { dataset })).toEqual(rows.slice(0, 1));
});

test.each([
  ["CORRECT", { correct: 1, incorrect: 0, not_attempted: 0 }],
  ["INCORRECT", { correct: 0, incorrect: 1, not_attempted: 0 }],
  ["NOT_ATTEMPTED", { correct: 0, incorrect: 0, not_attempted: 1 }],
])("the grade %s comes from one call to the judge, which sees the key and the reply", async (grade, metrics) => {
  const judge = await startModel(() => `I compared them.\nVERDICT: ${grade}`);
  const args = { dataset: fileOf("simple_qa_test_set.csv", CSV) };
  const result = await resultOf("simpleqa", args, "In the Andes.", { models: { judge: judge.options } });
  expect(result).toMatchObject({ reward: metrics.correct, metrics });
  expect(result.reasons.correct).toContain("I compared them.");
  expect(result.prompt).toEqual([{ role: "user", content: "Where is Machu Picchu?" }]);
  expect(judge.requests).toHaveLength(1);
  expect(judge.requests[0].last).toMatch(/Machu Picchu.*Peru.*In the Andes/s);
});

test("a judge that gives no grade is an error", async () => {
  const judge = await startModel(() => "Hard to say.");
  const result = await resultOf("simpleqa", { dataset: fileOf("a.csv", CSV) }, "Peru", {
    models: { judge: judge.options },
  });
  expect(result).toMatchObject({ reward: null, error: { code: "REWARD_FAILED" } });
});

test("a run with no judge is refused", async () => {
  await expect(resultOf("simpleqa", { dataset: fileOf("a.csv", CSV) }, "Peru")).rejects.toThrow(/"judge"/);
});
