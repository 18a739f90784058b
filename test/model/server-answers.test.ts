import { loadEnvironment } from "rollpool";
import { afterAll, describe, expect, test } from "vitest";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { readOutcome } from "../../dist/src/model/outcome.js";
import { callClient } from "../../dist/src/model/relay.js";
import { SCRIPTED } from "../conformance/suite.js";
import { startModel } from "../support/model-server.js";
import { allClients, failing } from "./clients.js";
import { SERVER_ANSWERS } from "./server-answers.js";

const env = await loadEnvironment(SCRIPTED, {});
afterAll(() => env.close());

const asking = (content: string) => ({ model: "m", messages: [{ role: "user", content }] });
const classify = (status: number, body: unknown, row = "q", headers = {}) =>
  readOutcome({ kind: "reply", status, headers, body: JSON.stringify(body) }, asking(row));

describe.each(allClients)("$name", ({ name, connect }) => {
  // The OpenAI SDK throws away a body that has no `error`, and leaves only its status to go by.
  const seen = SERVER_ANSWERS.filter(({ body }) => name !== "through the OpenAI SDK" || Object(body).error);
  const on = (...sides: string[]) => seen.filter(({ side }) => sides.includes(side));

  async function refusedWith({ status, body }) {
    const server = await startModel(failing(status, body, {}));
    const client = connect(server.baseUrl);
    const run = () => env.runRollout({ question: "q", score: 0 }, { client, model: "m" });
    return { client, run, requests: server.requests };
  }

  test.each(on("prompt_too_long", "content_filter"))("$api: $message is scored as $side", async (answer) => {
    const { run, requests } = await refusedWith(answer);
    const result = await run();
    expect(result).toMatchObject({ error: null, reward: 0, stop_condition: answer.side });
    expect(result.warnings).toEqual([
      {
        code: answer.side.toUpperCase(),
        name: "first prompt",
        message: expect.stringContaining(answer.message.replace(/\.$/, "")),
      },
    ]);
    expect(requests).toHaveLength(1);
  });

  test.each(on("max_tokens_reached"))("$api: $message is scored as $side", async (answer) => {
    const { run } = await refusedWith(answer);
    expect(await run()).toMatchObject({ error: null, reward: 0, stop_condition: answer.side, is_truncated: true });
  });

  test.each(on("MODEL_ERROR"))("$api: $message fails its row at once", async (answer) => {
    const { run, requests } = await refusedWith(answer);
    const { reward, error } = await run();
    expect(reward).toBeNull();
    expect(error).toMatchObject({ code: "MODEL_ERROR", message: expect.stringContaining(answer.message) });
    expect(requests).toHaveLength(1);
  });

  test.each(on("MODEL_AUTH", "MODEL_QUOTA"))("$api: $message stops the run with $side", async (answer) => {
    const { run, requests } = await refusedWith(answer);
    await expect(run()).rejects.toMatchObject({ code: answer.side, message: expect.stringContaining(answer.message) });
    expect(requests).toHaveLength(1);
  });

  // The waits are up to a minute long, so these stop at what the retry policy is told.
  test.each(on("wait"))("$api: $message is a rate limit", async (answer) => {
    const { client } = await refusedWith(answer);
    const request = asking("q");
    const exchange =
      "chat" in client
        ? await callClient(client, JSON.stringify(request), new AbortController().signal, limitsSchema.parse({}))
        : { kind: "reply", status: answer.status, headers: {}, body: JSON.stringify(answer.body) };
    const failure = readOutcome(exchange, request);
    expect(failure).toMatchObject({ kind: "transient", rateLimited: true, overloaded: true });
    expect(failure.retryAfterMs).toBe(answer.waitMs);
  });

  test.each(["insufficient balance", "prompt is too long", "API key not valid"])(
    "a 400 that quotes a row about %j fails only that row",
    async (phrase) => {
      const server = await startModel((request, response) =>
        failing(400, { error: { message: `${request.last} is not allowed here` } })(request, response),
      );
      const result = await env.runRollout({ question: phrase }, { client: connect(server.baseUrl), model: "m" });
      expect(result).toMatchObject({ reward: null, error: { code: "MODEL_ERROR" } });
    },
  );
});

test("a provider's code counts behind a gateway, whatever its message", () => {
  const raw = JSON.stringify({ error: { code: "context_length_exceeded", message: "No." } });
  const body = { error: { message: "Provider returned error", metadata: { raw, provider_name: "OpenAI" } } };
  expect(classify(502, body)).toMatchObject({
    kind: "overflow",
    detail: "HTTP 502: Provider returned error (OpenAI): No.",
  });
});

describe("an error that quotes the row", () => {
  const error = (message: string) => ({ error: { message } });
  const quotations: Record<string, (row: string) => unknown> = {
    "at its start": (row) => error(`${row} is not a valid value`),
    "after a colon": (row) => error(`Invalid content: ${row}`),
    "as JSON": (row) => error(`Invalid content ${JSON.stringify(JSON.stringify(row))}`),
    "in capitals, on one line": (row) => error(row.toUpperCase().replace(/\s+/g, " ")),
    "cut at its end": (row) => error(`Cannot parse ${row.slice(0, Math.ceil(row.length * 0.7))}...`),
    "cut at its start": (row) => error(`...${row.slice(Math.floor(row.length * 0.1))}`),
    "with escapes for punctuation": (row) =>
      error(row.replace(/['>`]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`)),
    "as a validator's input": (row) => ({ detail: [{ type: "value_error", msg: "Invalid", input: row }] }),
    "through OpenRouter": (row) => ({
      error: { message: "Provider returned error", metadata: { raw: JSON.stringify(error(row)) } },
    }),
    "through LiteLLM": (row) => error(`litellm.BadRequestError: OpenAIException - ${JSON.stringify(error(row))}`),
  };
  const rows = SERVER_ANSWERS.flatMap(({ message, body }) => [message, JSON.stringify(body)]);

  test.each(Object.keys(quotations))("%s is that row's error, whichever server's answer the row holds", (how) => {
    const misjudged = rows.filter((row) => classify(400, quotations[how](row), row).kind !== "rejected");
    expect(misjudged).toEqual([]);
  });

  test("is tried again if it is a 500, and the row sets no wait", () => {
    for (const row of rows) {
      const failure = classify(500, error(row), row);
      expect(failure, row).toMatchObject({ kind: "transient", retryAfterMs: undefined });
    }
  });

  test("is a rate limit if it is a 429", () => {
    const misjudged = rows.filter((row) => !classify(429, error(`Slow down. ${row}`), row).rateLimited);
    expect(misjudged).toEqual([]);
  });

  test.each([
    'Invalid image: "my insufficient balance"',
    "Invalid image: insufficient balance",
    "Cannot read 'the prompt is too long'",
  ])("in a form that the request lacks is that row's error too: %s", (message) => {
    expect(classify(400, error(message)).kind).toBe("rejected");
  });

  test("is not an overflow because LiteLLM took it for one", () => {
    const row = "Why is this model's maximum context length is 8 tokens?";
    expect(classify(400, error(`litellm.ContextWindowExceededError: Invalid value ${row}`), row).kind).toBe("rejected");
  });

  test("does not hide a real failure from a row on the same subject", () => {
    const row = `My prompt is too long. The input is too long, past the maximum context length or maximum prompt length.
      Then: API key not valid, incorrect API key, insufficient balance, and my credit balance is too low.`;
    for (const { status, body, message } of SERVER_ANSWERS) {
      expect(classify(status, body, row).kind, message).toBe(classify(status, body).kind);
    }
  });
});

describe("the wait that a server asks for", () => {
  const waitFor = (message: string, headers = {}) => classify(429, { error: { message } }, "q", headers).retryAfterMs;

  test.each([
    ["Please retry in 55.9s.", 55_900],
    ["Please try again in 1m2s.", 62_000],
    ["Please try again in 20ms.", 20],
    ["No deployments available for selected model, Try again in 5 seconds.", 5000],
    ["Retry after 1 minute 30 seconds", 90_000],
    ["Limit on requests per day (RPD): Limit 10000, Used 10000, Requested 1. Please try again in 8.64s.", 8640],
    ["Try again in 2 months", undefined],
    ["Try again in a moment", undefined],
  ])("is read from %j", (message, waitMs) => {
    expect(waitFor(message)).toBe(waitMs);
  });

  test("is read from Google's RetryInfo, and from a 503", () => {
    const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "7s" }];
    expect(classify(429, [{ error: { message: "Slow down.", details } }]).retryAfterMs).toBe(7000);
    expect(classify(503, { error: { message: "Busy. Try again in 3s." } }).retryAfterMs).toBe(3000);
  });

  test("is Retry-After first, then the body's, and then the time until a limit is reset", () => {
    const resets = { "x-ratelimit-reset-requests": "6m0s", "x-ratelimit-reset-tokens": "1.57s" };
    expect(waitFor("Try again in 3s.", { ...resets, "retry-after": "4" })).toBe(4000);
    expect(waitFor("Try again in 3s.", resets)).toBe(3000);
    expect(waitFor("Slow down.", resets)).toBe(1570);
  });
});
