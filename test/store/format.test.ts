import { readFileSync } from "node:fs";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { metadataSchema } from "../../dist/src/records/metadata.js";
import { resultSchema } from "../../dist/src/records/result.js";
import { auditRun } from "../../dist/src/store/audit.js";
import { indexEntrySchema } from "../../dist/src/store/results.js";
import { completion, startModel } from "../support/model-server.js";
import { fixture } from "../support/scratch.js";
import { copyOf, expectSound, loadQuiz, savedRollouts } from "./support.js";

// Every release must open these runs as they are. Never write them again.
const saved = (name: string) => fixture(`runs/v1/${name}`);

test("a finished run of format 1 opens and passes its audit", async () => {
  const dir = copyOf(saved("finished"));
  const { finished, metadata } = await loadRun(dir);
  expect(finished).toBe(true);
  expect(metadata).toMatchObject({ format_version: 1, num_rollouts: 6, num_errors: 1, avg_reward: 2.5 / 3 });
  const rollouts = await savedRollouts(dir);
  expect(rollouts.map(({ reward, error }) => error?.code ?? reward)).toEqual([1, 0, 1, 1, 1, "MODEL_ERROR"]);
  expect(rollouts[0]?.tools?.[0]?.function.name).toBe("add");
  expect(rollouts[0]?.completion.map(({ role }) => role)).toEqual(["assistant", "tool", "assistant"]);
  expect(rollouts[0]?.trajectory[1]?.tokens).toMatchObject({ kept_tokens: 3, prompt_ids: Int32Array.of(4) });
  expect(await auditRun(dir)).toEqual({ rollouts: 6, problems: [] });
});

test.each([
  ["finished", 5],
  ["unfinished", 2],
])("the %s run of format 1 resumes", async (name, kept) => {
  const runDir = copyOf(saved(name));
  const before = await savedRollouts(runDir);
  const tokens = { token_ids: [2], logprobs: { content: [{ token: "0", logprob: -1 }] } };
  const model = await startModel(() => completion("0", tokens, { prompt_token_ids: [1] }));
  const env = await loadQuiz({}, saved("sums.mjs"));
  const options = { ...model.options, rolloutsPerExample: 2, returnTokens: true, runDir, resume: true };
  const { rollouts, metadata } = await env.evaluate(options);
  expect([metadata.num_resumed, model.requests.length]).toEqual([kept, 6 - kept]);
  const inWholeGroups = kept - (kept % 2);
  expect(rollouts.slice(0, inWholeGroups)).toEqual(before.slice(0, inWholeGroups));
  // A rollout that is kept beside a new sibling gets a new advantage.
  expect(rollouts[kept - 1]).toMatchObject({
    completion: before[kept - 1].completion,
    timing: before[kept - 1].timing,
  });
  await expectSound(runDir, 6);
});

test("the format's page names every field", () => {
  const page = readFileSync(fixture("../../docs/run-format.md"), "utf8");
  const fields = [resultSchema, resultSchema.shape.trajectory.element, indexEntrySchema, metadataSchema].flatMap(
    ({ shape }) => Object.keys(shape),
  );
  expect(fields.filter((field) => !page.includes(`\`${field}\``))).toEqual([]);
});
