import { join } from "node:path";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { mergeShards } from "../../dist/src/store/merge.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

/** Each row's answer is its score. A row whose answer is "fails" fails. */
async function quiz(dataset: () => Iterable<object>) {
  const score = ({ answer }) => (answer === "fails" ? Number.NaN : answer);
  const env = await loadEnvironment(new SingleTurnEnv({ dataset, baseline: () => "a", rubric: { score } }));
  onTestFinished(() => env.close());
  const notices: string[] = [];
  const run = (options: object) =>
    env.evaluate({ model: "baseline", onNotice: ({ message }) => notices.push(message), ...options });
  const questions = async (options: object) => (await run(options)).rollouts.map(({ prompt }) => prompt[0].content);
  return { run, questions, notices };
}

const rowsOf = (answers: Record<string, unknown>) => () =>
  Object.entries(answers).map(([question, answer]) => ({ question, answer }));

async function savedRun(answers: Record<string, unknown>, options: object = {}) {
  const runDir = join(scratchDir(), "run");
  await (await quiz(rowsOf(answers))).run({ runDir, ...options });
  return runDir;
}

test("ids are found beyond the first page of a dataset that never ends", async () => {
  const { questions } = await quiz(function* () {
    for (let at = 0; ; at++) yield { question: `q${at}`, answer: 1 };
  });
  expect(await questions({ numExamples: 5000, ids: [4999, 0] })).toEqual(["q0", "q4999"]);
});

test("wrong means under that run's threshold, and neither failed nor unscored", async () => {
  const answers = { a: 1, b: 0.6, c: "fails", d: null, e: 0 };
  const { questions, notices } = await quiz(rowsOf(answers));
  expect(await questions({ wrongIn: await savedRun(answers) })).toEqual(["e"]);
  expect(notices).toEqual([expect.stringMatching(/failed is not a wrong one.*: 1\. Resume/)]);
  expect(await questions({ wrongIn: await savedRun(answers, { passThreshold: 0.7 }) })).toEqual(["b", "e"]);
});

test("a wrong row is found after it has moved or been corrected, and one that is gone is named", async () => {
  const wrongIn = await savedRun({ moved: 0, right: 1, corrected: 0, also: 1, gone: 0 });
  const { questions, notices } = await quiz(rowsOf({ right: 1, moved: 0, corrected: 1, also: 1 }));
  expect(await questions({ wrongIn })).toEqual(["moved", "corrected"]);
  expect(notices).toEqual([
    expect.stringMatching(/not among the 4 selected rows: "4"/),
    expect.stringMatching(/by id: "2"/),
  ]);
});

test("a choice that leaves nothing to run is refused", async () => {
  const { run } = await quiz(rowsOf({ a: 1 }));
  await expect(run({ wrongIn: await savedRun({ a: 1 }) })).rejects.toThrow(/got no row wrong/);
  await expect(run({ wrongIn: await savedRun({ a: 1, b: 0 }) })).rejects.toThrow(/not among the 1 selected rows: "1"/);
  await expect(run({ wrongIn: scratchDir() })).rejects.toThrow(/is not a run directory/);
  await expect(run({ ids: [] })).rejects.toThrow(/at least one id/);
  await expect(run({ ids: [0], wrongIn: "x" })).rejects.toThrow(/not both/);
});

test("chosen rows reuse the whole run's cached replies", async () => {
  const { run } = await quiz(rowsOf({ a: 1, b: 0, c: 0 }));
  const model = await startModel();
  const options = { ...model.options, cache: scratchDir() };
  await run(options);
  expect((await run({ ...options, ids: [2] })).metadata.cache_hits).toBe(1);
  expect(model.requests).toHaveLength(3);
});

test("shards of chosen rows merge into a sound run with the rubric's weights", async () => {
  const { run } = await quiz(rowsOf({ a: 1, b: 0, c: 0, d: 1, e: 0 }));
  const [one, two, merged] = ["1", "2", "merged"].map((name) => join(scratchDir(), name));
  await run({ ids: [1, 3, 4], shard: { index: 1, count: 2 }, runDir: one });
  await run({ ids: [4, 3, 1], shard: { index: 2, count: 2 }, runDir: two });
  expect(await mergeShards([one, two], merged)).toMatchObject({
    num_examples: 3,
    avg_reward: 1 / 3,
    rubric: { score: 1 },
  });
  expect((await auditRun(merged)).problems).toEqual([]);
});
