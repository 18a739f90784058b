import { toSamples } from "rollpool";
import { expect, test } from "vitest";
import { SDKS } from "../fixtures/conformance/sdk-agents.mjs";
import { completion, type Handler, send, startModel, toolCall } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { column, conformance, never, promptsOf, refusal } from "./suite.js";

const SDK_AGENTS = fixture("conformance/sdk-agents.mjs");
const row = { question: "q", answer: "42" };
const doubling: Handler = ({ last }) => (last === "q" ? toolCall("double", { n: 21 }) : last);

conformance("An agent's endpoint", ({ shared }) => {
  const load = (args = {}) => shared({ maxTurns: 3, ...args }, SDK_AGENTS);

  test("each SDK finishes a streamed tool conversation, all at once, and each in its own rollout", async () => {
    const model = await startModel(({ last }) =>
      last.startsWith("q") ? toolCall("double", { n: last.slice(1) }) : last,
    );
    const inputs = Object.keys(SDKS).map((sdk, n) => ({ question: `q${n}`, answer: String(2 * n), sdk }));
    const { rollouts } = await (await load()).generate(inputs, model.options);
    expect(model.requests).toHaveLength(2 * inputs.length);
    for (const result of rollouts) {
      expect(result).toMatchObject({ reward: 1, error: null, warnings: [], stop_condition: "completed" });
      expect(column(result.completion, "role")).toEqual(["assistant", "tool", "assistant"]);
      const own = model.requests.filter(({ body }) => body.messages[0].content === result.prompt[0].content);
      expect(promptsOf(result)).toEqual(own.map(({ body }) => body.messages));
      expect(result.token_usage.policy?.total_tokens).toBe(30);
    }
  });

  test("token ids are recorded when they are asked for", async () => {
    const model = await startModel(({ last }) => {
      const [prompt_token_ids, token_ids] = last === "q" ? [[1], [2]] : [[1, 2, 3], [4]];
      const { message } = (last === "q" ? toolCall("double", { n: 21 }) : completion(last)).choices[0];
      return completion(message, { token_ids, logprobs: { content: [{ logprob: -1 }] } }, { prompt_token_ids });
    });
    const result = await (await load()).runRollout(
      { ...row, sdk: "anthropic" },
      { ...model.options, returnTokens: true },
    );
    expect(column(toSamples(result), "token_ids")).toEqual([Int32Array.of(1, 2, 3, 4)]);
  });

  test("the turn limit is scored, a failed call is an error, and a deadline ends the agent", async () => {
    async function play(handler: Handler, options = {}) {
      const model = await startModel(handler);
      return (await load()).runRollout({ ...row, sdk: "openai responses" }, { ...model.options, ...options });
    }
    expect(await play(() => toolCall("double", { n: 1 }))).toMatchObject({
      reward: 0,
      stop_condition: "max_turns_reached",
    });
    const failed = await play((_, response) => send(response, 400, { error: { message: "bad" } }));
    expect(failed).toMatchObject({ reward: null, error: refusal("MODEL_ERROR", /bad/) });
    expect((await play(never, { timeoutMs: 200 })).error?.code).toBe("TIMEOUT");
  });

  test("a resume replays an agent whose scoring failed, and does not ask the policy again", async () => {
    let isJudgeDown = true;
    const model = await startModel(doubling);
    const judge = await startModel((_, response) => (isJudgeDown ? send(response, 400, { error: "No." }) : "Yes."));
    const env = await load({ judged: true });
    const inputs = ["anthropic", "openai chained responses"].map((sdk) => ({ ...row, sdk }));
    const options = { ...model.options, models: { judge: judge.options }, runDir: scratchDir(), resume: true };
    expect(column((await env.generate(inputs, options)).rollouts, "reward")).toEqual([null, null]);
    isJudgeDown = false;
    expect(column((await env.generate(inputs, options)).rollouts, "reward")).toEqual([1, 1]);
    expect(model.requests).toHaveLength(4);
  });
});
