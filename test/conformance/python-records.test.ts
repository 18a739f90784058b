import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { startModel, toolCall } from "../support/model-server.js";
import { DICE_PY, needsPython3, playsDice, SCRIPTED_PY } from "../support/python.js";
import { scratchDir } from "../support/scratch.js";
import { column, conformance, eventLog, refusal, texts } from "./suite.js";

needsPython3();

const user = (content: string) => ({ role: "user", content });
const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, cached_tokens: 0, reasoning_tokens: 0 };

conformance("Python's records and failures", ({ shared }) => {
  const scripted = () => shared({}, SCRIPTED_PY);
  /** Scores one group, which has a rollout for each of these. */
  const score = async (...infos: object[]) => {
    const inputs = infos.map((info) => ({ question: "q", example_id: 0, info }));
    return (await scripted()).score(inputs, Array(infos.length).fill("a"));
  };

  test("a result has every key, with null for what is unknown", async () => {
    const model = await startModel();
    const result = await (await scripted()).runRollout({ question: "hi", answer: "hi", level: 3 }, model.options);
    const reply = { role: "assistant", content: "hi" };
    const unset = { tokens: null, policy_version: null, actor: null };
    const step = { kept_messages: 1, messages: [], reply, finish_reason: "stop", usage, ...unset };
    expect(result).toStrictEqual({
      id: `${result.group_id}-0`,
      group_id: expect.any(String),
      row: 0,
      rollout_index: 0,
      example_id: 0,
      task: null,
      source: null,
      input_hash: expect.stringMatching(/^[\da-f]{32}$/),
      seed: expect.any(Number),
      prompt: [user("hi")],
      completion: [reply],
      tools: null,
      answer: "hi",
      info: { level: 3 },
      reward: 1,
      advantage: null,
      metrics: { correct: 1, judge: null, length: 2 },
      reasons: {},
      other_calls: [],
      error: null,
      warnings: [],
      stop_condition: "completed",
      is_truncated: false,
      trajectory: [{ ...step, reward: 1, advantage: null }],
      token_usage: { policy: usage, models: {} },
      timing: expect.objectContaining({ paid_calls: [{ role: "policy", tokens: [10, 0, 0, 5] }] }),
      attempts: 1,
      policy_version: null,
      state: {},
    });
  });

  test("evaluate saves what it returns, and a reward gets each column with its Python type", async () => {
    const model = await startModel();
    const runDir = join(scratchDir(), "run");
    const options = { ...model.options, split: "train" as const, rolloutsPerExample: 2, stateColumns: ["types"] };
    const { rollouts, metadata } = await (await scripted()).evaluate({ ...options, runDir });
    expect(column(rollouts, "reward")).toEqual([1, 1, 0, 0, 1, 1]);
    expect(rollouts[2].info).toEqual({ ratio: 1, day: "2024-01-02", price: "1.10", pair: [1, 2], big: `${2n ** 70n}` });
    expect(rollouts[2].state.types).toMatchObject({ ratio: "float", day: "date", price: "Decimal", pair: "tuple" });
    expect(metadata).toMatchObject({ env_id: SCRIPTED_PY, num_rollouts: 6, num_errors: 0, avg_reward: 2 / 3 });
    const lines = readFileSync(join(runDir, "results.jsonl"), "utf8").trimEnd().split("\n");
    expect(lines.map((line) => JSON.parse(line))).toEqual(rollouts);
    expect((await auditRun(runDir)).problems).toEqual([]);
  });

  test("rows from a set, shuffled with no seed, are the same in another process", async () => {
    const model = await startModel();
    await using other = await loadEnvironment(SCRIPTED_PY);
    const here = await (await scripted()).evaluate(model.options);
    const there = await other.evaluate(model.options);
    expect(here.rollouts).toHaveLength(6);
    expect(column(here.rollouts, "input_hash")).toEqual(column(there.rollouts, "input_hash"));
  });

  test("lone surrogates, line separators and __proto__ cross to Python and back", async () => {
    const model = await startModel(() => "done");
    const question = "a\ud800\n\u2028😀";
    const input = { question, info: JSON.parse('{"__proto__":{"a":1}}') };
    const result = await (await shared({}, DICE_PY)).runRollout(input, model.options);
    expect(result.prompt).toEqual([user(expect.stringContaining(`${question} You have`))]);
    expect(result.error).toBeNull();
  });

  test("the reward is the weighted sum of what applies", async () => {
    const { rollouts } = await score({ score: 2, peers: true }, { score: 0 }, { score: "none" });
    expect(column(rollouts, "reward")).toEqual([3.5, 0, null]);
    expect(column(rollouts, "advantage")).toEqual([1.75, -1.75, null]);
    expect(column(rollouts, "error")).toEqual([null, null, null]);
  });

  test.each([{ in_reward: "raise" }, { score: "nan" }, { score: "1" }])(
    "a failure is never a zero, and spares its siblings: %o",
    async (info) => {
      const { rollouts, metadata } = await score(info, { score: 1, peers: true });
      expect(rollouts[0]).toMatchObject({ reward: null, error: refusal("REWARD_FAILED", /"correct"/) });
      expect(rollouts[1]).toMatchObject({ reward: 1.5, advantage: null, metrics: { judge: 1 } });
      expect(metadata).toMatchObject({ num_errors: 1, avg_reward: 1.5 });
    },
  );

  test("an exception keeps its traceback, with none of rollpool's frames", async () => {
    const [{ error }] = (await score({ in_judge: "raise:no verdict" })).rollouts;
    expect(error?.message).toMatch(/^The reward "judge" failed: ValueError: no verdict \(deeds\.py, line \d+\)$/);
    expect(error?.stack).toMatch(/^Traceback.*scripted\.py", line \d+, in judge.*ValueError: no verdict$/s);
    expect(error?.stack).not.toContain("rollpool_worker");
  });

  test("a failing metric is reported and voids nothing", async () => {
    const { rollouts, metadata } = await score({ in_metric: "raise", score: 1 });
    expect(rollouts[0]).toMatchObject({ reward: 1, error: null, metrics: { length: null } });
    expect(metadata.warnings).toMatchObject([{ code: "METRIC_FAILED", name: "length", count: 1 }]);
  });

  test("async rewards overlap", async () => {
    const { log } = eventLog();
    const inputs = Array.from({ length: 12 }, (_, at) => ({ question: `q${at}`, in_judge: "meet:12", log }));
    const { metadata } = await (await scripted()).score(inputs, Array(12).fill("a"));
    expect(metadata).toMatchObject({ num_rollouts: 12, num_errors: 0 });
  });

  test("interleaved games repeat from their seeds, which a group shares", async () => {
    const env = await shared({}, DICE_PY);
    const model = await startModel(playsDice);
    const together = await env.evaluate({ ...model.options, rolloutsPerExample: 2 });
    const alone = await env.evaluate({ ...model.options, maxConcurrent: 1 });
    expect(column(together.rollouts, "reward")).toEqual(alone.rollouts.flatMap(({ reward }) => [reward, reward]));
    expect(new Set(column(alone.rollouts, "reward")).size).toBe(6);
    expect(alone.metadata).toMatchObject({ avg_metrics: { Dice: 2 }, stop_conditions: { no_tools_called: 6 } });
  });

  test("a resume scores a game again on its saved replies", LONGER_ON_RETRY, async () => {
    const env = await shared({}, DICE_PY);
    const model = await startModel(playsDice);
    const options = { ...model.options, rolloutsPerExample: 2, runDir: scratchDir(), resume: true };
    const inputs = [{ question: "q", in_reward: `sleep:${scaled(400)}` }];
    const first = await env.generate(inputs, { ...options, timeoutMs: scaled(400) });
    expect(column(first.rollouts, "stop_condition")).toEqual(["timeout", "timeout"]);
    model.requests.length = 0;
    const { rollouts, metadata } = await env.generate(inputs, options);
    expect(model.requests).toEqual([]);
    expect(metadata.num_errors).toBe(0);
    expect(texts(rollouts)).toEqual(["done", "done"]);
    expect(rollouts[0].completion.at(-2)?.content).toBe(`{'total': ${rollouts[0].metrics.total}}`);
  });

  test("a feed gives scored batches", async () => {
    const model = await startModel(({ last }) => (last.startsWith("Roll") ? toolCall("roll", { sides: 6 }) : "done"));
    const feed = (await shared({}, DICE_PY)).batches({ ...model.options, batchSize: 2, maxOffPolicySteps: 0 });
    const batches = feed[Symbol.asyncIterator]();
    const { value } = await batches.next();
    await batches.return();
    expect(value.rollouts).toMatchObject(Array(2).fill({ error: null, metrics: { Dice: 1 } }));
  });
});
