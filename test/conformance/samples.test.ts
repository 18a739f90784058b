import { toSamples } from "rollpool";
import { expect, test } from "vitest";
import { completion, send, startModel } from "../support/model-server.js";
import { fixture } from "../support/scratch.js";
import { withTokens } from "../support/tokens.js";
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

  test("advantages are scaled by their own group's deviation, and truncated rollouts are masked", async () => {
    const model = await startModel(({ last }) => {
      const reply = turn(last, [1], [2]);
      if (last === "cut") reply.choices[0].finish_reason = "length";
      return reply;
    });
    const env = await shared({ kind: "tool" });
    const play = (...questions: string[]) =>
      env.runGroup(
        questions.map((question) => ({ question, answer: "yes", example_id: 0 })),
        { ...model.options, returnTokens: true },
      );
    const rollouts = [...(await play("yes", "no", "no", "cut")), ...(await play("no", "no"))];
    const samples = toSamples(rollouts, { scaleAdvantages: true, maskTruncated: true });
    expect(samples.map(({ advantage }) => advantage)).toEqual(
      [1.5, -0.5, -0.5, -0.5, 0, 0].map((one) => expect.closeTo(one, 4)),
    );
    expect(samples.map(({ loss_mask }) => loss_mask[1])).toEqual([1, 1, 1, 0, 1, 1]);
    expect(samples.map(({ rollout_id }) => rollout_id)).toEqual(rollouts.map(({ id }) => id));
    expect(rollouts[0].advantage).toBe(0.75);
    expect(toSamples(rollouts[3])[0].loss_mask[1]).toBe(1);
    expect(() => toSamples(rollouts.slice(1), { scaleAdvantages: true })).toThrow(/needs whole groups/);
    expect(() => toSamples(rollouts, { scale: true } as object)).toThrow(/scale/);
  });

  test("a template that adds a space to earlier turns is counted, with the first place that differs", async () => {
    const respaced = (messages: { role: string }[]) =>
      `${messages.map(({ role }) => (role === "assistant" ? '<{"n": 1}>' : ".")).join("")}<`;
    const model = await startModel(withTokens(() => '{"n":1}', respaced));
    const env = await shared({ stones: 20 }, fixture("conformance/nim.mjs"));
    const notices: { code: string }[] = [];
    const options = { batchSize: 2, rolloutsPerExample: 2, maxOffPolicySteps: 0, returnTokens: true };
    const feed = env.batches({ ...model.options, ...options, onNotice: (notice) => notices.push(notice) });
    for await (const { index, rollouts } of feed) {
      const message = expect.stringMatching(
        /in 18 of 20 steps, so this rollout gives 20 samples with 1190 tokens in all\. Step 2 first differs at token 7, in the reply of step 0: \[49, 125, 62\] became \[32, 49, /,
      );
      expect(rollouts[0].warnings).toEqual([{ code: "TOKENS_REWRITTEN", name: "trajectory", message }]);
      expect(
        toSamples(rollouts[0])
          .slice(0, 4)
          .map(({ forked_at }) => forked_at),
      ).toEqual([null, null, 7, 7]);
      if (index === 1) break;
    }
    expect(notices.filter(({ code }) => code === "TOKENS_REWRITTEN")).toHaveLength(1);
  });

  test("missing ids and a trajectory without its start are errors", async () => {
    const without = await (await shared({ kind: "tool" })).runRollout({ question: "q" }, baseline);
    expect(() => toSamples(without)).toThrow(/Step 0 .* returnTokens/);
    const result = await run([turn(CALL, [1], [5]), turn("done", [1, 5, 7], [10])]);
    expect(() => toSamples({ ...result, trajectory: result.trajectory.slice(1) })).toThrow(/whole trajectory/);
  });
});
