import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadEnvironment } from "rollpool";
import { describe, expect, onTestFinished, test } from "vitest";
import { fileOf, jsonl } from "../dataset/support.js";
import { copiesIn, dataUrl, png } from "../support/images.js";
import { startModel } from "../support/model-server.js";

async function rowsOf(id: string, content: string, name: string, args = {}) {
  const env = await loadEnvironment(id, { dataset: fileOf(content, name), ...args });
  onTestFinished(() => env.close());
  return env.getDataset();
}

describe.each(["qa", "math"])("%s", (id) => {
  test("lists the columns of a file that has other names for them", async () => {
    await expect(rowsOf(id, "Q,A\na,1\n", "a.csv")).rejects.toThrow(/line 2: .*Its columns: Q, A\. The columns option/);
  });

  test("names the line of an empty question", async () => {
    await expect(rowsOf(id, "question,answer\na,1\n,2\n", "a.csv")).rejects.toThrow(/a\.csv, line 3: question/);
  });
});

test.each(["\\frac{1}{2}", "\\boxed{1}", "2\\times3"])("math refuses %s with one backslash in JSON", async (latex) => {
  await expect(rowsOf("math", `{"question": "a", "answer": "${latex}"}`, "a.jsonl")).rejects.toThrow(
    /line 1: .*backslash/,
  );
});

test.each(["Question,A,B,C,Answer\nPick.,red,blue,,B\n", 'Question,Choices,Answer\nPick.,"A. red\nB. blue",B\n'])(
  "qa shows the model the options in %j",
  async (content) => {
    const env = await loadEnvironment("qa", { dataset: fileOf(content, "a.csv"), scorer: "choice" });
    onTestFinished(() => env.close());
    const model = await startModel(() => "B");
    expect((await env.evaluate(model.options)).metadata.avg_reward).toBe(1);
    expect(model.requests[0].last).toBe("Pick.\n\nA. red\nB. blue");
  },
);

describe.each([
  ["qa", { scorer: "numeric" }, "seven"],
  ["qa", {}, undefined],
  ["math", {}, " "],
  ["gsm8k", {}, "3 or 4"],
])("%s with %j and the answer %j", (id, args, answer) => {
  const good = { question: "7", answer: "7" };
  const bad = { question: "unusable", answer };
  async function load(rows: object[]) {
    const env = await loadEnvironment(id, { dataset: fileOf(jsonl(rows), "a.jsonl"), ...args });
    onTestFinished(() => env.close());
    return env;
  }

  test("fails only those rows, and pays no model for them", async () => {
    const model = await startModel();
    const { rollouts } = await (await load([bad, good, bad])).evaluate(model.options);
    const failed = { reward: null, error: { message: expect.stringContaining("The row's answer must be") } };
    expect(rollouts).toMatchObject([failed, { reward: 1 }, failed]);
    expect(model.requests).toHaveLength(1);
  });

  test("refuses a file in which no row can be scored", async () => {
    await expect((await load([bad, bad])).getDataset()).rejects.toThrow(/a\.jsonl, line 1: .*answer must be/);
  });
});

test.each(["qa", "math", "gsm8k"])("%s refuses a file with no header, and reads it with columnNames", async (id) => {
  const content = "Add 3 and 4.,7\nAdd 1 and 1.,2\n";
  await expect(rowsOf(id, content, "a.csv")).rejects.toThrow(/columnNames option/);
  expect(await rowsOf(id, content, "a.csv", { columnNames: ["question", "answer"] })).toMatchObject([
    { question: "Add 3 and 4.", answer: "7" },
    { question: "Add 1 and 1.", answer: "2" },
  ]);
});

test("columns reaches into a nested value, and says so if the first row lacks it", async () => {
  const content = jsonl([{ question: { text: "Where?" }, answers: { text: ["Lima", "in Lima"] } }]);
  await expect(rowsOf("qa", content, "a.jsonl")).rejects.toThrow(/columns option can reach into it/);
  const columns = { question: "question.text", answer: "answers.text" };
  expect(await rowsOf("qa", content, "a.jsonl", { columns })).toMatchObject([
    { question: "Where?", answer: ["Lima", "in Lima"] },
  ]);
  await expect(rowsOf("qa", content, "a.jsonl", { columns: { ...columns, answer: "answers.txt" } })).rejects.toThrow(
    /line 1: its column 'answers' has no 'txt'/,
  );
});

test("qa sends a row's images, from beside its file, and fails only the row whose image is missing", async () => {
  const [red, blue] = [png("red"), png("blue")];
  const rows = [
    { image: "red.png" },
    { Image: { bytes: blue.toString("base64"), path: "b.png" }, image_path: "b.png" },
    { image_1: "red.png", image_2: dataUrl(blue), image_3: null },
    { image: "" },
    { image: "absent.png" },
  ].map((columns) => ({ question: "Colour?", choices: ["red", "blue"], answer: "A", ...columns }));
  const dataset = fileOf(jsonl(rows), "a.jsonl");
  writeFileSync(join(dirname(dataset), "red.png"), red);
  const env = await loadEnvironment("qa", { dataset, scorer: "choice" });
  onTestFinished(() => env.close());
  const model = await startModel(() => "A");
  const { rollouts } = await env.evaluate({ ...model.options, maxConcurrent: 1 });

  const sent = model.requests.map(({ body }) => JSON.stringify(body.messages));
  expect(sent.map((text) => [copiesIn(text, red), copiesIn(text, blue)])).toEqual([
    [1, 0],
    [0, 1],
    [1, 1],
    [0, 0],
  ]);
  expect(sent[0]).toContain("A. red");
  expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, 1, 1, null]);
  expect(rollouts[4].error?.message).toContain('"absent.png" does not exist');
});

test("qa with images off keeps an image column as data", async () => {
  const dataset = fileOf("question,answer,image\nWhich shell?,bash,ubuntu:22.04\n", "a.csv");
  const env = await loadEnvironment("qa", { dataset, images: false });
  onTestFinished(() => env.close());
  const model = await startModel(() => "bash");
  const { rollouts } = await env.evaluate(model.options);
  expect(rollouts).toMatchObject([{ reward: 1, info: { image: "ubuntu:22.04" } }]);
});
