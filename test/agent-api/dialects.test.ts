// What every dialect must do, as its real SDKs see it.
import { setTimeout as sleep } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { loadEnvironment } from "rollpool";
import { describe, expect, test } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { RollpoolError } from "../../dist/src/core/errors.js";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { RequestHandler } from "../../dist/src/rollout/agent-api/handler.js";
import { serve } from "../../dist/src/rollout/agent-api/listener.js";
import { gate, never } from "../conformance/suite.js";
import sdkAgents, { SDKS } from "../fixtures/conformance/sdk-agents.mjs";
import { SIGNATURE } from "../support/apis/api.js";
import { packagedApis, startApi } from "../support/apis/server.js";
import { completion, send, startModel } from "../support/model-server.js";
import { call, DIALECTS, exchange, inTurn, play, user } from "./agent.js";

const sdks = Object.keys(SDKS);
const ways = ["endpoint", "clientOptions"].flatMap((via) => [true, false].map((stream) => ({ via, stream })));
const double = ({ n }) => String(2 * n);
const full = (_, response) => send(response, 400, { error: { code: "context_length_exceeded" } });

describe.each(sdks)("%s", (sdk) => {
  const row = { question: "q", answer: "é 42", sdk };

  test.each(ways)("holds a conversation with parallel calls (%j)", async (way) => {
    const tool_calls = [call("a", "double", '{ "n": 1 }'), call("b", "double", '{"n":  21}')];
    const reasoning_details = [{ type: "reasoning.encrypted", data: "signed" }];
    const first = { content: "Doubling.", tool_calls, reasoning: "Hm.", reasoning_details };
    const model = await startModel(inTurn(completion(first), "é 42"));
    await using env = await loadEnvironment(sdkAgents());
    const result = await env.runRollout({ ...row, ...way }, model.options);
    expect(result).toMatchObject({ reward: 1, error: null, warnings: [] });
    expect(result.completion).toHaveLength(4);
    expect(model.requests[1].body).toMatchObject({
      model: "stand-in",
      tools: [{ type: "function", function: { name: "double", parameters: { type: "object" } } }],
      messages: [
        user("q"),
        { role: "assistant", ...first },
        { role: "tool", tool_call_id: "a", content: "2" },
        { role: "tool", tool_call_id: "b", content: "42" },
      ],
    });
  });

  test.each(packagedApis)("talks to a policy at $provider, which gets its signatures back", async (api) => {
    const thinking = { thought: "Hm.", calls: [{ id: "call_a", name: "double", args: { n: 21 } }] };
    const { options, requests } = await startApi(api, ({ index }) => (index === 0 ? thinking : "é 42"));
    await using env = await loadEnvironment(sdkAgents());
    expect(await env.runRollout(row, options)).toMatchObject({ reward: 1, error: null });
    expect(JSON.stringify(requests[1].body)).toContain(SIGNATURE);
  });

  test("is told once that the context is full, and the rollout is scored", async () => {
    const converse = ({ options }) =>
      SDKS[sdk]({ options, question: "q", stream: true, double }).catch((error) => error);
    const { value, result, sent } = await play(converse, { policy: full });
    expect(value.status ?? value.statusCode).toBe(400);
    expect(value.message).toMatch(sdk.includes("anthropic") ? /prompt is too long/ : /maximum context length is/);
    expect(sent).toHaveLength(1);
    expect(result).toMatchObject({ reward: 1, stop_condition: "prompt_too_long" });
  });

  test.each([true, false])("reads a reply or a failure that follows keep-alives (stream: %s)", async (stream) => {
    await using slow = await serveSlowly(() => completion("late"));
    expect(await SDKS[sdk]({ options: slow.options, question: "q", stream, double })).toBe("late");

    await using failing = await serveSlowly(() => Promise.reject(new RollpoolError("CONTEXT_OVERFLOW", "No room.")));
    const conversation = SDKS[sdk]({ options: failing.options, question: "q", stream, double });
    await expect(conversation).rejects.toThrow(stream ? /No room/ : undefined);
    expect(failing.calls()).toBe(1);
  });
});

/** Serves a policy whose answer always comes after the first keep-alive. */
async function serveSlowly(reply: () => unknown) {
  const abort = new Abort();
  let calls = 0;
  async function complete() {
    calls++;
    await sleep(20);
    return reply();
  }
  const policy = {
    model: "m",
    limits: limitsSchema.parse({}),
    secrets: [],
    warnings: [],
    abort,
    complete,
    fail() {},
  };
  const handler = new RequestHandler(policy, { afterMs: 1, everyMs: 5 });
  const { origin, apiKey } = await serve((request) => handler.handle(request), abort);
  const headers = { "x-api-key": apiKey };
  return {
    options: { baseURL: `${origin}/v1`, apiKey },
    post: (path: string, body: object, signal?: AbortSignal) =>
      fetch(origin + path, { method: "POST", headers, body: JSON.stringify(body), signal }),
    calls: () => calls,
    [Symbol.asyncDispose]: async () => abort.abort(new RollpoolError("CANCELLED", "The test has ended.")),
  };
}

describe.each(DIALECTS)("$path", ({ path, ask, textOf }) => {
  const counting = (held?: Promise<void>) => {
    const seen = { calls: 0 };
    async function policy() {
      const text = `reply ${++seen.calls}`;
      await held;
      return text;
    }
    return { seen, policy };
  };
  const textIn = async (response: Promise<Response>) => textOf(await (await response).json());

  test("equal requests are separate samples, unless a header marks a retry", async () => {
    const headers = [
      {},
      { "x-stainless-retry-count": "0" },
      { "x-stainless-retry-count": "1" },
      { "idempotency-key": "a" },
      { "idempotency-key": "b" },
      { "idempotency-key": "a" },
    ];
    const { value, result } = await play(async ({ post }) => {
      const texts = [];
      for (const one of headers) texts.push(await textIn(post(path, ask, { headers: one })));
      return texts;
    }, counting());
    expect(value).toEqual([1, 2, 2, 3, 4, 3].map((number) => `reply ${number}`));
    expect(result.trajectory).toHaveLength(4);
  });

  test("equal requests that are sent at once are separate samples", async () => {
    const { value } = await play(({ post }) => Promise.all([1, 2, 3].map(() => textIn(post(path, ask)))), counting());
    expect(value.toSorted()).toEqual(["reply 1", "reply 2", "reply 3"]);
  });

  test("a request that is sent again after its connection was dropped is the same turn", async () => {
    const { open, opened } = gate();
    const { seen, policy } = counting(opened);
    const { value, result } = await play(
      async ({ post }) => {
        const hangUp = new AbortController();
        const first = post(path, { ...ask, stream: true }, { signal: hangUp.signal }).catch(() => {});
        await expect.poll(() => seen.calls).toBe(1);
        hangUp.abort();
        await first;
        // This round trip gives the server time to see the first connection close.
        await post(path, undefined, { method: "HEAD" });
        open();
        return [await textIn(post(path, ask)), await textIn(post(path, ask))];
      },
      { policy, env: { maxTurns: 2 } },
    );
    expect(value).toEqual(["reply 1", "reply 2"]);
    expect(result).toMatchObject({ stop_condition: "completed", token_usage: { policy: { total_tokens: 30 } } });
  });

  test.each([true, false])("a long call gets bytes until its reply comes (stream: %s)", async (stream) => {
    const { open, opened } = gate();
    await using slow = await serveSlowly(() => opened.then(() => completion("late")));
    const response = await slow.post(path, { ...ask, stream });
    const chunks = [];
    for await (const chunk of response.body) {
      if (chunks.push(Buffer.from(chunk).toString()) === 3) open();
    }
    expect(chunks.slice(0, 3).join("")).not.toContain("late");
    expect(chunks.join("")).toContain("late");
  });

  test("a call that is dropped among its keep-alives, or that fails after them, is not made again", async () => {
    const { open, opened } = gate();
    await using slow = await serveSlowly(() => opened.then(() => completion("late")));
    await (await slow.post(path, ask)).body.cancel();
    await fetch(slow.options.baseURL, { method: "HEAD" });
    const again = await slow.post(path, ask);
    open();
    expect(textOf(await again.json())).toBe("late");
    expect(slow.calls()).toBe(1);

    await using failing = await serveSlowly(() => Promise.reject(new Error("No.")));
    expect(await (await failing.post(path, { ...ask, stream: true })).text()).toContain("No.");
    expect((await failing.post(path, ask)).status).toBe(400);
    expect(failing.calls()).toBe(1);
  });

  test("the turn limit and a stopped rollout are errors that are not to be retried", async () => {
    const limited = await play(({ post }) => post(path, ask).then(() => post(path, ask)), { env: { maxTurns: 1 } });
    expect(limited.result).toMatchObject({ reward: 1, stop_condition: "max_turns_reached" });
    const stopped = await play(({ post }) => post(path, ask), { policy: never, call: { timeoutMs: 300 } });
    expect(stopped.result.error?.code).toBe("TIMEOUT");
    for (const [{ value }, words] of [
      [limited, /maxTurns/],
      [stopped, /timeoutMs|running rollout/],
    ] as const) {
      expect([400, 401]).toContain(value.status);
      expect(value.headers.get("x-should-retry")).toBe("false");
      const body = await value.json();
      expect(body.error.message).toMatch(words);
      expect(body.type).toBe(path === "/messages" ? "error" : undefined);
    }
  });

  test.each([
    ["is not JSON", "{", 400, /must be a JSON object/],
    ["has no conversation", {}, 400, /messages|no input/],
    ["is too deep", `{"a":${"[".repeat(5000)}${"]".repeat(5000)}}`, 413, /maxDepth/],
    ["is too large", { ...ask, padding: "x".repeat(3_000_000) }, 413, /maxFrameBytes/],
  ])("a body that %s is refused, and fails a rollout that ends there", async (_, request, status, words) => {
    const answer = await exchange(path, request, { limits: { maxFrameBytes: 100_000 } });
    expect(answer).toMatchObject({ status, sent: [], body: { error: { message: expect.stringMatching(words) } } });
    expect(answer.result).toMatchObject({ reward: null, error: { message: expect.stringMatching(words) } });
  });

  test("an agent that goes on after a refusal is scored, with a warning", async () => {
    const { result } = await play(({ post }) => post(path, "[]").then(() => post(path, ask)));
    expect(result).toMatchObject({ reward: 1, warnings: [{ code: "REQUEST_REFUSED", name: `/v1${path}` }] });
  });
});

test("an SDK that times out and retries by itself pays once", async () => {
  const { open, opened } = gate();
  const { result, sent } = await play(
    async ({ options }) => {
      let tries = 0;
      const counted: typeof fetch = (...given) => {
        if (++tries === 2) open();
        return fetch(...given);
      };
      const anthropic = new Anthropic({ ...options, timeout: 300, maxRetries: 8, fetch: counted });
      const { content } = await anthropic.messages.create({ model: "m", max_tokens: 9, messages: [user("q")] });
      expect(content).toMatchObject([{ text: "slow" }]);
    },
    { policy: () => opened.then(() => "slow") },
  );
  expect(sent).toHaveLength(1);
  expect(result.trajectory).toHaveLength(1);
});

test("a chat stream carries each logprob once", async () => {
  const logprobs = { content: [{ token: "a", logprob: -1 }] };
  const { value } = await play(
    ({ options }) =>
      new OpenAI(options).chat.completions.stream({ model: "m", messages: [user("q")] }).finalChatCompletion(),
    { policy: () => completion("a", { logprobs }) },
  );
  expect(value.choices[0]).toMatchObject({ logprobs, message: { content: "a" }, finish_reason: "stop" });
});
