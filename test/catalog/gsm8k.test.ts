import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { startHub } from "../dataset/hub-server.js";
import { fileOf, parquet } from "../dataset/support.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

async function load(...rows: object[]) {
  const dataset = join(scratchDir(), "rows.jsonl");
  writeFileSync(dataset, rows.map((row) => JSON.stringify(row)).join("\n"));
  const env = await loadEnvironment("gsm8k", { dataset });
  onTestFinished(() => env.close());
  return env;
}

async function score(reply: string, answer: unknown) {
  const { rollouts } = await (await load()).score([{ question: "How many?", answer }], [reply]);
  return rollouts[0];
}

test.each([
  ["3 + 4 = 7, so she has 18.", "18", 1],
  ["18, or rather 19", "18", 0],
  ["It is $18.00", "18", 1],
  ["It is 18.5", "18", 0],
  ["It is 180", "18", 0],
  ["about .50", "0.5", 1],
  ["That is all.5", "5", 1],
  ["So...5", "5", 1],
  ["$1,234,567.", "1234567", 1],
  ["1200", "1,200", 1],
  ["\\boxed{1{,}200}", "1200", 1],
  ["\\$70,\\!000", "70000", 1],
  ["1,2,30", "30", 1],
  ["5,1200", "1200", 1],
  ["It falls to -10 degrees.", "-10", 1],
  ["It falls to −10", "-10", 1],
  ["It falls to -10", "10", 0],
  ["a balance of -$10", "-10", 1],
  ["x=-10", "-10", 1],
  ["It takes 3-5", "5", 1],
  ["It costs $3-$5", "5", 1],
  ["(2+6)-5", "5", 1],
  ["- 5 apples", "5", 1],
  ["-0.0", "0", 1],
  ["9007199254740993", "9007199254740992", 0],
  ["<think>9 times 2 is 18. Hmm, or", "18", 0],
  ["The area is 18 m^2", "18", 1],
  ["So 0.0000001", "1e-7", 1],
  ["It is 3/4", "4", 0],
  ["I cannot say.", "0", 0],
])("the reply %j against %s scores %i", async (reply, answer, reward) => {
  expect((await score(reply, `2 + 2 = 4\n#### ${answer}`))?.reward).toBe(reward);
});

test("the reason has the number that was read, and any of a list of answers is right", async () => {
  expect((await score("It costs $1,200.", "#### 7")).reasons).toEqual({ correct: 'Read "1200"; expected "7".' });
  expect((await score("It is 8.", [7, "#### 8"])).reward).toBe(1);
});

test("asks the bare question, and records the final number as the answer", async () => {
  const env = await load({ question: "Say 1200", answer: "600 * 2\n#### 1,200" }, { question: "Say 8", answer: 7 });
  const model = await startModel();
  const { rollouts } = await env.evaluate(model.options);
  expect(model.requests.map(({ last }) => last).sort()).toEqual(["Say 1200", "Say 8"]);
  expect(rollouts).toMatchObject([
    { answer: "1200", reward: 1 },
    { answer: "7", reward: 0 },
  ]);
});

test.each(["2 + 2 = 4", "4\n####", "#### 3 or 4", null, undefined])(
  "the answer %j is an error, never a zero",
  async (answer) => {
    const env = await load({ question: "b", answer });
    await expect(env.getDataset()).rejects.toMatchObject({
      code: "DATASET_FAILED",
      message: expect.stringMatching(/rows\.jsonl, line 1: .*answer must be (?:a number.*####|given)/),
    });
    expect(await score("4", answer)).toMatchObject({ reward: null, error: { code: "REWARD_FAILED" } });
  },
);

test("with no arguments reads openai/gsm8k: test to evaluate, and train to train", async () => {
  const configs = ["main", "socratic"].map((config_name) => ({
    config_name,
    data_files: ["train", "test"].map((split) => ({ split, path: `${config_name}/${split}-*` })),
  }));
  const files = Object.fromEntries(
    ["main/train", "main/test", "socratic/train", "socratic/test"].map((name) => [
      `${name}-00000-of-00001.parquet`,
      parquet([{ question: name, answer: "2 + 2 = 4\n#### 4" }]),
    ]),
  );
  const { storage } = await startHub("openai/gsm8k", { main: { files, configs } });
  const env = await loadEnvironment("gsm8k");
  onTestFinished(() => env.close());
  expect(await env.getDataset()).toMatchObject([{ question: "main/test", answer: "4" }]);
  expect(storage.requests).toHaveLength(1);
  expect(await env.getDataset({ split: "train" })).toMatchObject([{ question: "main/train" }]);
});

test("takes a dataset in another format, with other column names", async () => {
  const dataset = fileOf("Problem;Answer\r\nHow many?;1,200\r\n", "sums.csv");
  const env = await loadEnvironment("gsm8k", { dataset, columns: { question: "problem" } });
  onTestFinished(() => env.close());
  expect(await env.getDataset()).toMatchObject([{ question: "How many?", answer: "1200" }]);
});
