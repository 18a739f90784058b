import { toSamples } from "rollpool";
import { expect, test } from "vitest";
import { completion, send, startModel } from "../support/model-server.js";
import { baseline, conformance } from "./suite.js";

const CALL = { tool_calls: [{ id: "c", function: { name: "flood", arguments: "{}" } }] };
const plain = (value: unknown) => JSON.parse(JSON.stringify(value));

function turn(message: string | object, prompt_token_ids: number[], token_ids: number[]) {
  const logprobs = { content: token_ids.map((id) => ({ logprob: -id / 10 })) };
  return completion(message, { token_ids, logprobs }, { prompt_token_ids });
}

conformance("samples", ({ shared }) => {
  /** Once the turns run out, the server says that the context is full. */
  async function run(turns: object[], options = {}) {
    const overflow = { error: { code: "context_length_exceeded", message: "maximum context length" } };
    const model = await startModel((_, response) => turns.shift() ?? send(response, 400, overflow));
    const env = await shared({ kind: "tool" });
    return env.runRollout({ question: "q", answer: "done" }, { ...model.options, returnTokens: true, ...options });
  }

  test("ids are unchanged, and only the model's tokens have a mask and a logprob", async () => {
    const result = await run([turn(CALL, [1], [5, 6]), turn("done", [1, 5, 6, 7, 8, 9], [10])]);
    const samples = toSamples(result);
    expect(samples[0].token_ids).toEqual(Int32Array.of(1, 5, 6, 7, 8, 9, 10));
    expect(plain(samples)).toEqual([
      {
        token_ids: [1, 5, 6, 7, 8, 9, 10],
        loss_mask: [0, 1, 1, 0, 0, 0, 1],
        logprobs: [0, -0.5, -0.6, 0, 0, 0, -1],
        reward: 1,
        advantage: null,
        rollout_id: result.id,
        actor: null,
        steps: [0, 1],
        forked_at: null,
      },
    ]);
    expect(toSamples(plain(result))).toEqual(samples);
  });

  test.each([
    [{}, "prompt_too_long"],
    [{ maxTotalTokens: 15 }, "max_total_tokens_reached"],
  ])("a tool result past the budget %j is in no sample", async (options, stop_condition) => {
    const result = await run([turn(CALL, [1], [5, 6])], options);
    expect(result).toMatchObject({ stop_condition, error: null });
    expect(plain(toSamples(result))).toMatchObject([
      { token_ids: [1, 5, 6], loss_mask: [0, 1, 1], logprobs: [0, -0.5, -0.6] },
    ]);
  });

  test("a history that the server rewrote starts a new sample, and no token is trained twice", async () => {
    const turns = [turn(CALL, [1], [5, 6]), turn(CALL, [1, 5, 7], [8]), turn("done", [1, 5, 7, 8, 9], [10])];
    expect(plain(toSamples(await run(turns)))).toMatchObject([
      { token_ids: [1, 5, 6], loss_mask: [0, 1, 1] },
      { token_ids: [1, 5, 7, 8, 9, 10], loss_mask: [0, 0, 0, 1, 0, 1], logprobs: [0, 0, 0, -0.8, 0, -1] },
    ]);
  });

  test("each sample has its rollout's advantage", async () => {
    const model = await startModel(({ last }) => turn(last, [1], [2]));
    const rows = ["yes", "no"].map((question) => ({ question, answer: "yes", example_id: 0 }));
    const group = await (await shared({ kind: "tool" })).runGroup(rows, { ...model.options, returnTokens: true });
    expect(group.flatMap(toSamples)).toMatchObject([{ advantage: 0.5 }, { advantage: -0.5 }]);
  });

  test("missing ids and a trajectory without its start are errors", async () => {
    const without = await (await shared({ kind: "tool" })).runRollout({ question: "q" }, baseline);
    expect(() => toSamples(without)).toThrow(/Step 0 .* returnTokens/);
    const result = await run([turn(CALL, [1], [5]), turn("done", [1, 5, 7], [10])]);
    expect(() => toSamples({ ...result, trajectory: result.trajectory.slice(1) })).toThrow(/whole trajectory/);
  });
});
