import { join } from "node:path";
import fc from "fast-check";
import { loadEnvironment, loadRun, type Message, SingleTurnEnv } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { messagesOfCall } from "../../dist/src/analysis/view/portable/call-messages.js";
import { rewardSum } from "../../dist/src/analysis/view/portable/reward-sum.js";
import { OtherCallLog } from "../../dist/src/rollout/other-call-log.js";
import { EXPLAINED, startCast } from "../support/explained.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

const origin = { role: "user", model: "m", hook: "step", entry: null, after_messages: 0 };
const said = (content: string, role = "user") => ({ role, content });
const replyOf = (content: string) => ({
  message: said(content, "assistant"),
  finishReason: "stop",
  usage: null,
  body: {},
  choice: {},
});

async function logged(requests: Message[][], reply = "ok") {
  const log = new OtherCallLog([]);
  for (const messages of requests) await log.record(origin, messages, async () => replyOf(reply));
  return log.calls;
}

test("each request can be rebuilt exactly from the record", async () => {
  const piece = fc.constantFrom("a".repeat(499), "b".repeat(600), "😀", "😁", "ok", "");
  const text = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(""));
  const content = fc.oneof(
    text,
    text.map((one) => [{ type: "text", text: one }]),
  );
  const message = fc.record({ role: fc.constantFrom("user", "assistant"), content }, { noNullPrototype: true });
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(message, { maxLength: 4 }), { maxLength: 10 }), async (requests) => {
      const calls = JSON.parse(JSON.stringify(await logged(requests)));
      expect(requests.map((_, position) => messagesOfCall(calls, position))).toEqual(requests);
    }),
  );
});

const turn = (at: number) => `Turn ${at}: ${"words ".repeat(50)}`;
const history = (count: number) => Array.from({ length: count }, (_, at) => said(turn(at)));
const asText = (count: number) =>
  said(
    `${history(count)
      .map(({ content }) => content)
      .join("\n")}\nWhat next?`,
  );

test.each([
  ["as messages", (count: number) => [said("Be a customer.", "system"), ...history(count)]],
  ["as one text", (count: number) => [said("Be a customer.", "system"), asText(count)]],
  ["after a system prompt that changes", (count: number) => [said(`${count} turns.`, "system"), ...history(count)]],
  ["as two people in turn", (count: number) => history(count).map((one) => ({ ...one, name: `p${count % 2}` }))],
])("a conversation that is sent %s takes space in proportion to its turns", async (_, requestAt) => {
  const sizeOf = async (turns: number) => {
    const requests = Array.from({ length: turns }, (_, at) => requestAt(at + 1));
    const calls = await logged(requests);
    expect(messagesOfCall(calls, turns - 1)).toEqual(requests.at(-1));
    return JSON.stringify(calls).length;
  };
  expect((await sizeOf(80)) / (await sizeOf(40))).toBeLessThan(2.1);
});

async function open(...given: Parameters<typeof loadEnvironment>) {
  const env = await loadEnvironment(...given);
  onTestFinished(() => env.close());
  return env;
}

test("a cached run has the same calls", async () => {
  const env = await open(EXPLAINED);
  const cast = await startCast();
  const options = { ...cast.options, cache: scratchDir(), samplingArgs: { logprobs: true } };
  const [first] = (await env.evaluate(options)).rollouts;
  const [second] = (await env.evaluate(options)).rollouts;
  expect(cast.requests).toHaveLength(4);
  expect(second.other_calls).toEqual(first.other_calls);
  expect(second.metrics).toEqual(first.metrics);
});

async function askedWith(content: string, options: object = {}) {
  const model = await startModel();
  const ask = async ({ models }) =>
    void (await models.helper.client.chat.completions.create({ messages: [said(content)] }));
  const rubric = { asks: async (context) => (await ask(context)) ?? { score: 1, reason: content.slice(0, 99) } };
  const definition = new SingleTurnEnv({ models: ["helper"], setup: ask, cleanup: ask, rubric });
  const helper = { client: { baseUrl: model.baseUrl, apiKey: "sk-very-secret" }, model: "m" };
  const env = await open(definition, undefined, options);
  return (await env.score([{ question: "q" }], ["a"], { models: { helper } })).rollouts[0];
}

test("each call names its hook, and no key is saved", async () => {
  const result = await askedWith("Use sk-very-secret.");
  expect(result.other_calls.map(({ hook, entry }) => [hook, entry])).toEqual([
    ["setup", null],
    ["rubric", "asks"],
    ["cleanup", null],
  ]);
  expect(result.other_calls[0].reply?.content).toBe("Use [redacted].");
  expect(JSON.stringify(result)).not.toContain("very-secret");
});

test("calls that would make a result too large are left out with a warning, and the reward stands", async () => {
  const result = await askedWith("x".repeat(30_000), { limits: { maxFrameBytes: 100_000 } });
  expect(result).toMatchObject({ reward: 1, other_calls: [], warnings: [{ code: "CALLS_NOT_SAVED" }] });
});

test("a run of release 0.1.0 has no calls and no weights, and its sum claims none", async () => {
  const run = await loadRun(join(fixture(".."), "release/03e6d3d/project/runs/finished"));
  expect(run.metadata).toMatchObject({ rubric: {}, source_rubrics: {}, row_filter: null });
  for await (const result of run) {
    expect(result.other_calls).toEqual([]);
    expect(rewardSum(result, run.metadata)).toMatchObject({ addsUp: false, terms: [{ weight: null, product: null }] });
  }
});

test("a sum uses its source's weights, and says when they do not give the reward", () => {
  const run = { rubric: { a: null, b: 1 }, source_rubrics: { one: { a: 0.1, b: 1 }, two: { a: 5, b: 1 } } };
  const result = {
    source: "one",
    reward: 0.3,
    metrics: { b: null, a: 3, logged: 7 },
    reasons: { a: "Why." },
    warnings: [],
  };
  expect(rewardSum(result, run)).toMatchObject({
    addsUp: true,
    terms: [
      { entry: "a", score: 3, weight: 0.1, product: expect.closeTo(0.3), reason: "Why." },
      { entry: "b", score: null, weight: 1, product: null, reason: null },
      { entry: "logged", score: 7, weight: null, product: null },
    ],
  });
  expect(rewardSum({ ...result, source: "two" }, run).addsUp).toBe(false);
  const whole = rewardSum({ ...result, source: null, reasons: {} }, { rubric: { verifier: 1 } });
  expect(whole.terms[0]).toMatchObject({ entry: "verifier", score: 0.3, product: 0.3 });
  expect(whole.addsUp).toBe(true);
});

test("a judge that was unclear twice is asked afresh on a resume, whatever was cached", async () => {
  let said = "Hard to say.";
  const cast = await startCast(() => said);
  const env = await open(EXPLAINED);
  const options = { ...cast.options, cache: scratchDir(), runDir: join(scratchDir(), "run"), resume: true };
  expect((await env.evaluate(options)).metadata.errors).toEqual({ REWARD_FAILED: 1 });
  said = "VERDICT: no";
  const [result] = (await env.evaluate(options)).rollouts;
  expect(result.reasons).toEqual({ helpful: "VERDICT: no" });
  expect(result.other_calls.map(({ role }) => role)).toEqual(["user", "judge"]);
});
