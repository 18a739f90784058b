import { join } from "node:path";
import { type BatchOptions, type FeedChanges, loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { freezePlan } from "../../dist/src/plan/freeze.js";
import { readPlan } from "../../dist/src/plan/read.js";
import { startModel } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const PLAN = 'model = "base"\n[sources.say]\nenv = "echo"\ngroup_size = 2\nsampling = { temperature = 0.7 }\n';

/** What a feed says about its plan, when it is given these options and then steered twice with these changes. */
async function noticesOf(file: string, options: Partial<BatchOptions>, changes: FeedChanges = {}) {
  const dir = scratchDir();
  writeFiles(dir, { "plan.toml": PLAN });
  const manifest = await freezePlan(readPlan(join(dir, "plan.toml")), join(dir, "frozen.json"));
  writeFiles(dir, { "frozen.json": JSON.stringify(manifest) });
  const env = await loadEnvironment(join(dir, file));
  onTestFinished(() => env.close());
  const messages: string[] = [];
  const feed = env.batches({
    ...(await startModel()).options,
    model: "base",
    batchSize: 2,
    maxOffPolicySteps: 0,
    onNotice: ({ code, message }) => code === "FROZEN_PLAN_DIFFERS" && messages.push(message),
    ...options,
  });
  for await (const { index } of feed) {
    feed.steer(changes);
    if (index === 1) break;
  }
  return messages;
}

test.each([
  [{ model: "other" }, {}, /another model than "base"\./],
  [{ samplingArgs: { temperature: 1 } }, {}, /uses another temperature\./],
  [{}, { model: "step-1" }, /another model than "base"\./],
  [{}, { samplingArgs: { temperature: null } }, /uses another temperature\./],
])("a frozen plan's feed with %j, steered with %j, gets one notice", async (options, changes, message) => {
  expect(await noticesOf("frozen.json", options, changes)).toEqual([expect.stringMatching(message)]);
});

test("the frozen values themselves, and a plan that is not frozen, get none", async () => {
  expect(await noticesOf("frozen.json", { samplingArgs: { temperature: 0.7 } }, { model: "base" })).toEqual([]);
  expect(await noticesOf("plan.toml", { model: "other" })).toEqual([]);
});
