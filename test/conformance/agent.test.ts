import { expect, test } from "vitest";
import { completion, type Handler, send, startModel, toolCall } from "../support/model-server.js";
import { column, conformance, KIT, never, promptsOf, refusal } from "./suite.js";

conformance("AgentEnv", ({ shared }) => {
  async function run(loop: string, handler?: Handler, options = {}) {
    const [env, model] = [await shared({ kind: "agent", maxTurns: 3 }, KIT), await startModel(handler)];
    const result = await env.runRollout({ question: "q", answer: "42", loop }, { ...model.options, ...options });
    return { model, result };
  }

  test.each(["tools", "streamedTools"])("the SDK's own loop (%s) is recorded call by call", async (loop) => {
    const { model, result } = await run(loop, ({ last }) => (last === "q" ? toolCall("double", { n: 21 }) : last));
    expect(result).toMatchObject({ reward: 1, stop_condition: "completed", tools: [{ function: { name: "double" } }] });
    expect(column(result.completion, "role")).toEqual(["assistant", "tool", "assistant"]);
    expect(promptsOf(result)).toEqual(model.requests.map(({ body }) => body.messages));
    expect(result.token_usage.policy?.total_tokens).toBe(30);
  });

  test("the call's model and sampling win over the agent's", async () => {
    const { model, result } = await run("plain", () => "42", { samplingArgs: { temperature: 0 } });
    expect(model.requests[0].body).toEqual({ model: "stand-in", messages: result.prompt, temperature: 0, top_p: 0.5 });
    expect(result.reward).toBe(1);
  });

  test("a rewritten history can be rebuilt, and what run returns is the answer", async () => {
    const { model, result } = await run("rewrite", ({ body }) => `saw ${body.messages.length}`);
    expect(promptsOf(result)).toEqual(model.requests.map(({ body }) => body.messages));
    expect(column(result.completion, "content")).toEqual(["saw 1", "Check.", "saw 2", "final"]);
  });

  test.each([
    [{}, "max_turns_reached", 3, false],
    [{ maxTotalTokens: 20 }, "max_total_tokens_reached", 2, true],
  ])("an agent that runs out (%j) is scored", async (options, stop_condition, calls, is_truncated) => {
    const { model, result } = await run("endless", () => "42", options);
    expect(result).toMatchObject({ reward: 1, error: null, stop_condition, is_truncated });
    expect(model.requests).toHaveLength(calls);
  });

  test("a full context and a reply that was cut off are stop conditions", async () => {
    const full = await run("endless", (_, response) =>
      send(response, 400, { error: { code: "context_length_exceeded" } }),
    );
    expect(full.result).toMatchObject({ reward: 0, stop_condition: "prompt_too_long", is_truncated: true });
    const cut = await run("plain", () => completion("4", { finish_reason: "length" }));
    expect(cut.result).toMatchObject({ reward: 0, stop_condition: "max_tokens_reached", is_truncated: true });
  });

  test("a failed call that the agent swallows is still a failure, and a refused key still stops the run", async () => {
    const { result } = await run("swallow", (_, response) => send(response, 400, { error: { message: "bad" } }));
    expect(result).toMatchObject({ reward: null, error: refusal("MODEL_ERROR", /bad/) });
    await expect(run("swallow", (_, response) => send(response, 401, {}))).rejects.toMatchObject({
      code: "MODEL_AUTH",
    });
  });

  test("a call that the agent leaves behind is not waited for, and is not recorded", async () => {
    expect((await run("leave", never)).result).toMatchObject({ reward: 1, trajectory: [] });
  });

  test("a deadline ends an agent", async () => {
    expect((await run("plain", never, { timeoutMs: 200 })).result.error?.code).toBe("TIMEOUT");
  });

  test.each([
    ["crash", /agent bug/],
    ["embeddings", /does not serve POST \/v1\/embeddings/],
  ])("an agent that throws (%s) fails its rollout", async (loop, message) => {
    expect((await run(loop)).result).toMatchObject({ reward: null, error: refusal("ENV_ERROR", message) });
  });
});
