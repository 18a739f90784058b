import { join } from "node:path";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { EXPLAINED, REASONING, startCast } from "../support/explained.js";
import { send } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { baseline, column, conformance, refusal } from "./suite.js";

const userCall = {
  role: "user",
  model: "customer",
  hook: "step",
  entry: null,
  after_messages: 1,
  kept: null,
  messages: [{ role: "user", content: "Sure." }],
  reply: { role: "assistant", content: "And then?" },
  finish_reason: "stop",
  usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, cached_tokens: 0, reasoning_tokens: 0 },
  error: null,
};

conformance("why a score was given", ({ shared }) => {
  const talk = () => shared({}, EXPLAINED);
  const mix = () => shared({ mix: true }, EXPLAINED);

  test("a result has the user's and the judge's calls, and its run the weights", async () => {
    const cast = await startCast();
    const { rollouts, metadata } = await (await talk()).evaluate(cast.options);
    const [{ other_calls, reasons, reward }] = rollouts;
    expect(other_calls).toMatchObject([
      userCall,
      { role: "judge", hook: "rubric", entry: "helpful", after_messages: 3, reply: { content: REASONING } },
    ]);
    expect(other_calls[1].messages).toEqual(cast.requests.at(-1)?.body.messages);
    expect(reasons).toEqual({ helpful: REASONING });
    expect(reward).toBe(2 - 0.01 * 10);
    expect(metadata.rubric).toEqual({ helpful: 2, tokens: -0.01, logprob: 0, rival: 0 });
    expect(metadata.source_rubrics).toEqual({});
  });

  test("a failed call is saved, and a resume keeps the user's call and replaces the judge's", async () => {
    let isDown = true;
    const cast = await startCast((_, response) => (isDown ? send(response, 400, { error: "Bad day." }) : REASONING));
    const options = { ...cast.options, runDir: join(scratchDir(), "run"), resume: true };
    const [failed] = (await (await talk()).evaluate(options)).rollouts;
    expect(failed.other_calls).toMatchObject([userCall, { reply: null, error: refusal("MODEL_ERROR", /Bad day/) }]);
    isDown = false;
    const [resumed] = (await (await talk()).evaluate(options)).rollouts;
    expect(resumed.other_calls).toMatchObject([userCall, { reply: { content: REASONING }, error: null }]);
    expect(resumed.metrics.tokens).toBe(10);
    expect(cast.requests.filter(({ body }) => body.model === "customer")).toHaveLength(1);
  });

  test.each([
    [{}, { logprob: null, rival: null }],
    [{ samplingArgs: { logprobs: true, top_logprobs: 1 } }, { logprob: -0.75, rival: -4 }],
    [{ returnTokens: true }, { logprob: -0.75, rival: null }],
  ])("a reward reads token counts, and with %j the logprobs %j", async (asked, metrics) => {
    const { rollouts } = await (await talk()).evaluate({ ...(await startCast()).options, ...asked });
    expect(rollouts[0].metrics).toEqual({ helpful: 1, tokens: 10, ...metrics });
  });

  test("a mix records each source's weights, and none for an entry on which they disagree", async () => {
    const { metadata } = await (await mix()).evaluate({ ...baseline, numExamples: 1 });
    expect(metadata.rubric).toEqual({ right: 1, style: null, length: 0 });
    expect(metadata.source_rubrics).toEqual({ a: { right: 1, style: 0.5 }, b: { right: 1, style: 0.25, length: 0 } });
  });

  test("ids choose rows, which are the rows of the whole run", async () => {
    const env = await mix();
    const whole = (await env.evaluate(baseline)).rollouts;
    const { rollouts, metadata } = await env.evaluate({ ...baseline, ids: [4, "b/1", "4"] });
    const chosen = whole.filter(({ example_id, source }) => example_id === 4 || (example_id === 1 && source === "b"));
    for (const key of ["example_id", "source", "seed", "input_hash", "reward"] as const) {
      expect(column(rollouts, key), key).toEqual(column(chosen, key));
    }
    expect(column(rollouts, "row")).toEqual([0, 1, 2]);
    expect(metadata).toMatchObject({ num_examples: 3, row_filter: { ids: ["4", "b/1"], wrong_in: null } });
    await expect(env.evaluate({ ...baseline, ids: [1, 60, "c/1"] })).rejects.toMatchObject(
      refusal("INVALID_OPTIONS", /"60", "c\/1", which no selected row has/),
    );
  });

  test("wrongIn runs the rows that another run got wrong, and resumes only as itself", async () => {
    const env = await mix();
    const wrongIn = join(scratchDir(), "whole");
    const runDir = join(scratchDir(), "wrong");
    const whole = await env.evaluate({ ...baseline, shuffleSeed: 3, rolloutsPerExample: 2, runDir: wrongIn });
    const options = { ...baseline, runDir, resume: true };
    const { rollouts } = await env.evaluate({ ...options, wrongIn });
    const names = rollouts.map(({ source, example_id }) => `${source}/${example_id}`);
    expect(names.sort()).toEqual(["a/1", "a/3", "a/5", "b/1", "b/3", "b/5"]);
    expect((await loadRun(runDir)).metadata.row_filter).toEqual({
      ids: null,
      wrong_in: whole.metadata.run_id,
      sources: null,
    });
    expect((await env.evaluate({ ...options, wrongIn })).metadata.num_resumed).toBe(6);
    await expect(env.evaluate(options)).rejects.toMatchObject(refusal("RUN_MISMATCH", /the choice of rows/));
  });
});
