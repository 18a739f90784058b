// A failure through a provider's package is classified, retried and limited like any other.
import { loadEnvironment } from "rollpool";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { SCRIPTED } from "../conformance/suite.js";
import { anthropic, google, packagedApis, responses, sendEvents, startApi } from "../support/apis/server.js";
import { send } from "../support/model-server.js";

const env = await loadEnvironment(SCRIPTED);
afterAll(() => env.close());
const row = { question: "yes", answer: "yes" };
const KEY = "plain-looking-secret";
const streamed = { samplingArgs: { stream: true } };

describe.each(packagedApis)("through $provider", (api) => {
  const failFirst = (fail) => (request, response) => (request.index === 0 ? fail(request, response) : request.last);

  test("a refused key stops the run, in the server's words and without the key", async () => {
    const { client, requests } = await startApi(api, (_, response) =>
      send(response, 401, api.error(401, `Bad ${KEY}`)),
    );
    await expect(env.runRollout(row, { model: "m", client: { ...client, apiKey: KEY } })).rejects.toMatchObject({
      code: "MODEL_AUTH",
      message: expect.stringContaining("Bad [redacted]"),
    });
    expect(requests[0].headers[api.keyHeader]).toContain(KEY);
  });

  test("a rejected request costs its rollout, and is sent once", async () => {
    const { options, requests } = await startApi(api, (_, response) => send(response, 400, api.error(400, "No good")));
    const { reward, error } = await env.runRollout(row, options);
    expect(reward).toBeNull();
    expect(error).toMatchObject({ code: "MODEL_ERROR", message: expect.stringContaining("No good") });
    expect(requests).toHaveLength(1);
  });

  test.each([
    ["a rate limit", (_, response) => send(response, 429, api.error(429, "Slow down"), { "retry-after-ms": "1" })],
    ["a reply that is not JSON", (_, response) => send(response, 200, "<html>")],
    [
      "a stream that is cut short",
      ({ body }, response) => sendEvents(response, api.events({ text: "no" }, body).slice(0, -2)),
    ],
  ])("%s is tried again", async (name, fail) => {
    const { options, requests } = await startApi(api, failFirst(fail));
    const result = await env.runRollout(row, { ...options, ...(name.includes("stream") && streamed) });
    expect(result).toMatchObject({ reward: 1, error: null });
    expect(requests).toHaveLength(2);
  });

  test("a reply past the size limit is refused", async () => {
    const limited = await loadEnvironment(SCRIPTED, {}, { limits: { maxReplyBytes: 2000 } });
    onTestFinished(() => limited.close());
    const { options } = await startApi(api, () => "x".repeat(5000));
    expect((await limited.runRollout(row, options)).error?.code).toBe("LIMIT_EXCEEDED");
  });

  test("cancelling closes the request", async () => {
    const controller = new AbortController();
    let isClosed = false;
    const { options } = await startApi(api, (_, response) => {
      response.on("close", () => {
        isClosed = true;
      });
      controller.abort();
      return undefined;
    });
    const running = env.runRollout(row, { ...options, signal: controller.signal });
    await expect(running).rejects.toMatchObject({ code: "CANCELLED" });
    await expect.poll(() => isClosed).toBe(true);
  });
});

test("an overflow is scored, in the middle of a stream too", async () => {
  const refusal = anthropic.error(400, "prompt is too long: 2000 tokens > 1000 maximum");
  const refused = await startApi(anthropic, (_, response) => send(response, 400, refusal));
  const error = { code: "context_length_exceeded", message: "Your input exceeds the context window of this model." };
  const failed = await startApi(responses, ({ body }, response) => {
    const [created] = responses.events({}, body);
    sendEvents(response, [created, { type: "response.failed", sequence_number: 1, response: { error } }]);
  });
  for (const { options } of [refused, failed]) {
    const result = await env.runRollout(row, { ...options, ...streamed });
    expect(result).toMatchObject({ reward: 0, stop_condition: "prompt_too_long" });
  }
});

test.each([
  [{ promptFeedback: { blockReason: "PROHIBITED_CONTENT" } }, "content_filter"],
  [{ candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }] }, "malformed_function_call"],
])("Gemini's %j is scored", async (reply, finish_reason) => {
  const { options } = await startApi(google, (_, response) => send(response, 200, reply));
  expect(await env.runRollout(row, options)).toMatchObject({ reward: 0, trajectory: [{ finish_reason }] });
});

test("a model's name cannot lead to another of Google's paths", async () => {
  const { client, requests } = await startApi(google);
  for (const model of ["models/../files", "m:countTokens?"]) {
    await expect(env.runRollout(row, { client, model })).rejects.toThrow("cannot be the name of a Gemini model");
  }
  for (const model of ["models/m", "gemini/m"]) await env.runRollout(row, { client, model });
  expect(requests.map(({ url }) => url)).toEqual([
    "/v1beta/models/m:generateContent",
    "/v1beta/models/gemini/m:generateContent",
  ]);
});

test("a request that the package cannot translate costs its rollout, and says why", async () => {
  const { options, requests } = await startApi(google);
  const prompt = ["user", "system"].map((role) => ({ role, content: "Hi." }));
  const { error } = await env.runRollout({ prompt }, options);
  expect(error).toMatchObject({ code: "MODEL_ERROR", message: expect.stringContaining("system messages") });
  expect(requests).toEqual([]);
});

test.each([
  ["@ai-sdk/not-installed/edge", "INVALID_OPTIONS", /Run: npm install @ai-sdk\/not-installed$/],
  ["antropic", "INVALID_OPTIONS", /must be chat, anthropic, responses, google, or an installed/],
  ["../provider.js", "INVALID_OPTIONS", /must be chat, anthropic/],
  ["zod", "MODEL_NOT_FOUND", /"zod" is not an AI SDK provider/],
])("the provider %s is refused", async (provider, code, message) => {
  const { baseUrl } = await startApi(anthropic);
  await expect(env.runRollout(row, { model: "m", client: { provider, baseUrl } })).rejects.toMatchObject({
    code,
    message: expect.stringMatching(message),
  });
});
