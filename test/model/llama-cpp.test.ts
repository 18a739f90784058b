import { describe, expect, test } from "vitest";
import { refusal, texts } from "../conformance/suite.js";
import { completion } from "../support/model-server.js";
import { clients, failing, inTurn, serve } from "./clients.js";

// These have the shapes that llama-server b9222 sends.
const LOADING = { error: { message: "Loading model", type: "unavailable_error", code: 503 } };
const loading = failing(503, LOADING, {});
const crowded = failing(500, {
  error: { code: 500, message: "Context size has been exceeded.", type: "server_error" },
});
const tooLong = failing(400, {
  error: {
    code: 400,
    message: "request (1110 tokens) exceeds the available context size (1024 tokens), try increasing it",
    type: "exceed_context_size_error",
    n_prompt_tokens: 1110,
    n_ctx: 1024,
  },
});
const ready = () => "ready";

describe.each(clients)("llama.cpp $name", ({ connect }) => {
  test("waiting for the model to load uses up no retry", async () => {
    const { run, model } = await serve(connect, inTurn(loading, loading, ready));
    expect(texts([await run({ maxModelRetries: 1 })])).toEqual(["ready"]);
    expect(model.requests.map(({ last }) => last)).toEqual(["q", "q", "q"]);
  });

  test("with no retries allowed, a model that is loading is not waited for", async () => {
    const { run } = await serve(connect, loading);
    await expect(run({ maxModelRetries: 0 })).rejects.toMatchObject(refusal("MODEL_UNAVAILABLE", /Loading model/));
  });

  test("a prompt that is too long for its slot is scored", async () => {
    const { run } = await serve(connect, tooLong);
    expect(await run()).toMatchObject({ stop_condition: "prompt_too_long", error: null, reward: 1 });
  });

  test("a context that other requests filled is an error with a way out, and is never scored", async () => {
    const { run } = await serve(connect, (request, response) =>
      request.last === "ping" ? "pong" : crowded(request, response),
    );
    expect(await run({ maxModelRetries: 1 })).toMatchObject({
      reward: null,
      error: refusal("MODEL_ERROR", /has been exceeded\. The server's slots share one context.*--parallel/),
    });
  });

  test("ids among the logprobs, with none for the prompt, are not enough for returnTokens", async () => {
    const content = [{ id: 504, token: "The", bytes: [84, 104, 101], logprob: -1.08, top_logprobs: [] }];
    const { run } = await serve(connect, () => completion("The", { logprobs: { content } }));
    expect((await run({ returnTokens: true })).error).toMatchObject(refusal("MODEL_ERROR", /llama\.cpp does not/));
  });
});
