import { readdirSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { renderSummary } from "../../dist/src/cli/print/summary.js";
import { readEntry, writeEntry } from "../../dist/src/model/reply-files.js";
import { KIT, refusal } from "../conformance/suite.js";
import { completion, type Handler, startModel, toolCall } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { clients, delta, inTurn, serve, streaming } from "./clients.js";

const [{ connect }] = clients;
const filtered = (message: string | object = "") => completion(message, { finish_reason: "content_filter" });
const FILTERED = { stop_condition: "content_filter", error: null, is_truncated: false };

async function serveKit(args: object, handler: Handler) {
  const env = await loadEnvironment(KIT, args);
  onTestFinished(() => env.close());
  return { env, model: await startModel(handler) };
}

test.each([
  ["part of a message", () => filtered("Part")],
  ["null content", () => filtered({ content: null })],
  ["an empty message", () => ({ choices: [{ message: {}, finish_reason: "content_filter" }] })],
  ["no message", () => ({ choices: [{ index: 0, finish_reason: "content_filter: PROHIBITED_CONTENT" }] })],
  ["a stream", streaming([delta({ content: "Part" }), { choices: [{ finish_reason: "content_filter" }] }])],
  ["only the provider's own reason", () => completion("", { native_finish_reason: "refusal" })],
])("a filtered reply with %s is scored, and is not asked for again", async (_, handler) => {
  const { run, model } = await serve(connect, handler);
  expect(await run()).toMatchObject({ ...FILTERED, reward: 1 });
  expect(model.requests).toHaveLength(1);
});

test.each(["SAFETY", "RECITATION", "refusal", "guardrail_intervened", "content_filtered", "sensitive"])(
  "%s is a filter's name too, and the step keeps it",
  async (finish_reason) => {
    const { run } = await serve(connect, () => completion("", { finish_reason }));
    expect(await run()).toMatchObject({ ...FILTERED, trajectory: [{ finish_reason }] });
  },
);

test("the summary counts filtered rollouts", async () => {
  const { env, options } = await serve(connect, ({ last }) => (last === "q0" ? filtered() : last));
  const { metadata } = await env.evaluate({ ...options, numExamples: 4 });
  expect(metadata.stop_conditions).toEqual({ completed: 3, content_filter: 1 });
  expect(renderSummary(metadata)).toMatch(/content_filter +1 +25/);
});

test("a filtered reply's tool calls are not run", async () => {
  const { message } = toolCall("crash").choices[0];
  const { run } = await serve(connect, () => filtered(message), { kind: "tool" });
  expect(await run()).toMatchObject({ ...FILTERED, completion: [{ role: "assistant" }] });
});

test("a game's filtered move is not played, and score comes to the same result", async () => {
  const move = '{"add": 1}';
  const handler = inTurn(
    () => move,
    () => filtered(move),
  );
  const { env, model } = await serveKit({ kind: "gym" }, handler);
  const played = await env.runRollout({ question: "q" }, model.options);
  expect(played).toMatchObject({ ...FILTERED, reward: 0.5 });
  const { rollouts } = await env.score([{ question: "q" }], [played.completion]);
  expect(rollouts[0]).toMatchObject({ ...FILTERED, reward: 0.5, completion: played.completion });
});

test("a filtered summary does not replace the history", async () => {
  const args = { kind: "talk", maxTurns: 3, compaction: { aboveTokens: 1 } };
  const { env, model } = await serveKit(args, ({ last }) => (/write a summary/.test(last) ? filtered("Part") : "a"));
  const result = await env.runRollout({ question: "q" }, model.options);
  expect(result.trajectory.map(({ finish_reason }) => finish_reason)).toContain("content_filter");
  expect(model.requests.at(-1)?.body.messages).toEqual([...result.prompt, ...result.completion.slice(0, 4)]);
});

test("a filtered reply is not cached", async () => {
  const { run, model } = await serve(connect, inTurn(...[filtered(), "whole"].map((reply) => () => reply)));
  const cache = scratchDir();
  expect(await run({ cache })).toMatchObject(FILTERED);
  expect((await run({ cache })).stop_condition).toBe("completed");
  expect((await run({ cache })).stop_condition).toBe("completed");
  expect(model.requests).toHaveLength(2);
});

test("a filtered reply that an earlier release cached is replaced", async () => {
  const { run, model } = await serve(connect, () => "whole");
  const cache = scratchDir();
  await run({ cache });
  const [folder] = readdirSync(cache).filter((name) => name !== "rows");
  const key = folder + readdirSync(join(cache, folder))[0];
  writeEntry(cache, key, JSON.stringify(filtered()));

  expect((await run({ cache })).stop_condition).toBe("completed");
  expect(model.requests).toHaveLength(2);
  expect(readEntry(cache, key)).toContain("whole");
});

test.each(["judge", "user"])("a filtered reply of the %s is an error, and its tokens count", async (role) => {
  const { run } = await serve(connect, () => "a", { kind: "multi", models: [role] });
  const other = await startModel(() => filtered("1"));
  expect(await run({ models: { [role]: other.options } })).toMatchObject({
    reward: null,
    error: refusal(role === "judge" ? "REWARD_FAILED" : "MODEL_ERROR", /A content filter stopped the reply/),
    token_usage: { models: { [role]: { total_tokens: 15 } } },
  });
});

test.each(["plain", "tools", "streamedTools"])("an agent (%s) whose reply is filtered is scored", async (loop) => {
  const { env, model } = await serveKit({ kind: "agent" }, () => filtered({ content: null }));
  const result = await env.runRollout({ question: "q", answer: "42", loop }, model.options);
  expect(result).toMatchObject({ ...FILTERED, reward: 0, warnings: [] });
});
