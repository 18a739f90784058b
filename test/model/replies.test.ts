import { describe, expect, test } from "vitest";
import { refusal, SCRIPTED, texts } from "../conformance/suite.js";
import { openSocket } from "../serve/sockets.js";
import { startHost } from "../support/backends.js";
import { completion, toolCall } from "../support/model-server.js";
import { clients, delta, failing, inTurn, KEY, serve, streaming } from "./clients.js";

const logprobs = (...values: number[]) => ({ content: values.map((logprob) => ({ logprob })) });
const stream = { samplingArgs: { stream: true } };

describe.each(clients)("replies $name", ({ connect }) => {
  test("null content at the length limit is a scored truncation", async () => {
    const { run, model } = await serve(connect, () => completion({ content: null }, { finish_reason: "length" }));
    expect(await run()).toMatchObject({
      completion: [{ content: "" }],
      is_truncated: true,
      stop_condition: "max_tokens_reached",
      reward: 1,
    });
    expect(model.requests[0]).toMatchObject({
      url: "/v1/chat/completions",
      headers: { authorization: `Bearer ${KEY}` },
    });
  });

  test.each([null, "", "eos"])("the finish reason %j is accepted", async (finish_reason) => {
    const { run } = await serve(connect, () => completion("a", { finish_reason }, { usage: null }));
    expect(await run()).toMatchObject({
      reward: 1,
      trajectory: [{ finish_reason: finish_reason || null, usage: null }],
    });
  });

  test.each([{ reasoning: "hm" }, { reasoning_content: "" }, { reasoning_details: [{ data: "x" }] }])(
    "%j is sent back on the next turn",
    async (fields) => {
      const { run, model } = await serve(connect, () => completion({ content: "a", ...fields }), { kind: "multi" });
      await run();
      expect(model.requests[1].body.messages[1]).toEqual({ role: "assistant", content: "a", ...fields });
    },
  );

  test("think tags stay in the text, and are sent back", async () => {
    const content = "<think>hm</think>a";
    const { run, model } = await serve(connect, () => content, { kind: "multi" });
    expect((await run()).completion[0]).toEqual({ role: "assistant", content });
    expect(model.requests[1].body.messages[1].content).toBe(content);
  });

  test("tool calls may lack ids, and have objects or broken JSON as arguments", async () => {
    const tool_calls = [
      { function: { name: "add", arguments: { a: 1, b: 2 } } },
      { id: "", function: { name: "add", arguments: '{"a' } },
    ];
    const { run } = await serve(
      connect,
      inTurn(
        () => completion({ tool_calls }),
        () => "done",
      ),
      { kind: "tool" },
    );
    const [asked, first, second] = (await run()).completion;
    expect(asked.tool_calls).toMatchObject([
      { id: first.tool_call_id, function: { arguments: '{"a":1,"b":2}' } },
      { id: second.tool_call_id, function: { arguments: '{"a' } },
    ]);
    expect(new Set(["", first.tool_call_id, second.tool_call_id]).size).toBe(3);
    expect([first.content, second.content]).toEqual(['{"sum":3}', expect.stringContaining("not valid JSON")]);
  });

  test.each([
    ["twice", JSON.stringify({ a: 1, b: 2 })],
    ["three times", JSON.stringify(JSON.stringify({ a: 1, b: 2 }))],
  ])("tool arguments that were encoded %s run the tool, and are sent back decoded", async (_, args) => {
    const { run, model } = await serve(connect, ({ last }) => (last === "q" ? toolCall("add", args) : "done"), {
      kind: "tool",
    });
    expect((await run()).completion[1].content).toBe('{"sum":3}');
    expect(model.requests[1].body.messages[1].tool_calls[0].function.arguments).toBe('{"a":1,"b":2}');
  });

  test.each(["one and two", "[1, 2]", '{"a": 1'])("the text %j as arguments is the model's mistake", async (args) => {
    const { run } = await serve(connect, ({ last }) => (last === "q" ? toolCall("add", args) : "done"), {
      kind: "tool",
    });
    const [asked, answer] = (await run()).completion;
    expect(asked.tool_calls[0].function.arguments).toBe(JSON.stringify(args));
    expect(answer.content).toMatch(/^Error: invalid arguments/);
  });

  test("max_tokens is renamed once a server refuses it", async () => {
    const message =
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    const { env, model, options } = await serve(
      connect,
      inTurn(failing(400, { error: { message } }), () => "a"),
    );
    await env.evaluate({
      ...options,
      numExamples: 2,
      maxConcurrent: 1,
      maxModelRetries: 0,
      samplingArgs: { max_tokens: 7 },
    });
    expect(model.requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens])).toEqual([
      [7, undefined],
      [undefined, 7],
      [undefined, 7],
    ]);
  });

  test.each([
    { error: { code: "context_length_exceeded", message: "Too long." } },
    { error: { message: "This model's maximum context length is 8 tokens." } },
    { error: { message: "max_tokens must be at least 1, got -3." } },
    { error: { type: "exceed_context_size_error", message: "No room." } },
    { error: { message: "the request exceeds the available context size" } },
    { error: { message: "The input (9 tokens) is longer than the model's context length (8 tokens)." } },
  ])("the overflow %j is scored and never retried", async (body) => {
    const { run, model } = await serve(connect, failing(400, body));
    expect(await run()).toMatchObject({
      error: null,
      stop_condition: "prompt_too_long",
      is_truncated: true,
      reward: 1,
    });
    expect(model.requests).toHaveLength(1);
  });

  test("an overflow with no error wrapper is read, unless the SDK has thrown its text away", async () => {
    const { run, options } = await serve(
      connect,
      failing(400, { object: "error", message: "maximum context length is 8" }),
    );
    const lost = { reward: null, error: refusal("MODEL_ERROR", /HTTP 400/) };
    expect(await run()).toMatchObject(
      "chat" in options.client ? lost : { error: null, stop_condition: "prompt_too_long" },
    );
  });

  test("a stream with comments is joined into one reply", async () => {
    const calling = streaming([
      delta({ content: "Let ", reasoning_content: "h" }),
      delta({ content: "me", reasoning_content: "m" }),
      delta({ tool_calls: [{ index: 0, id: "c", function: { name: "add", arguments: '{"a":1,' } }] }),
      delta({ tool_calls: [{ index: 0, function: { arguments: '"b":2}' } }] }, { finish_reason: "tool_calls" }),
      { choices: [], usage: { prompt_tokens: 2, completion_tokens: 3 } },
    ]);
    const { run } = await serve(
      connect,
      inTurn(calling, streaming([delta({ content: "3" }, { finish_reason: "stop" })])),
      { kind: "tool" },
    );
    expect(await run(stream)).toMatchObject({
      completion: [
        { content: "Let me", reasoning_content: "hm" },
        { tool_call_id: "c", content: '{"sum":3}' },
        { content: "3" },
      ],
      token_usage: { policy: { total_tokens: 5 } },
    });
  });

  test("content that is a list of parts and then a string is joined", async () => {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: "Peru." }] };
    const { run } = await serve(
      connect,
      streaming([
        delta({ content: [thinking, { type: "text", text: "Li" }] }),
        delta({ content: "ma" }, { finish_reason: "stop" }),
      ]),
    );
    expect(texts([await run(stream)])).toEqual(["Lima"]);
  });

  test("two calls with one index both run, and signatures go back whole", async () => {
    const extra_content = { google: { thought_signature: "c2ln" } };
    const call = (id: string, a: number) => ({
      id,
      type: "function",
      function: { name: "add", arguments: `{"a":${a},"b":2}` },
    });
    const block = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 };
    const calling = streaming([
      delta({ role: "assistant", content: "", reasoning_details: [{ ...block, text: "Let" }] }),
      delta({ reasoning_details: [{ ...block, text: " me add." }] }),
      delta({ reasoning_details: [{ ...block, signature: "Et8B" }] }),
      delta({ tool_calls: [{ index: 0, ...call("one", 1), extra_content }] }),
      delta({ tool_calls: [{ index: 0, ...call("two", 5) }] }, { finish_reason: "stop" }),
    ]);
    const done = streaming([delta({ content: "done" }, { finish_reason: "stop" })]);
    const { run, model } = await serve(connect, inTurn(calling, done), { kind: "tool" });
    await run(stream);
    expect(model.requests[1].body.messages.slice(1)).toEqual([
      {
        role: "assistant",
        content: null,
        reasoning_details: [{ ...block, text: "Let me add.", signature: "Et8B" }],
        tool_calls: [{ ...call("one", 1), extra_content }, call("two", 5)],
      },
      { role: "tool", tool_call_id: "one", content: '{"sum":3}' },
      { role: "tool", tool_call_id: "two", content: '{"sum":7}' },
    ]);
  });

  test.each([
    ["has an error event", streaming([delta({ content: "a" }), { error: { code: 502, message: "upstream" } }])],
    ["ends early", streaming([delta({ content: "a" })], "")],
  ])("a stream that %s is tried again", async (_, broken) => {
    const { run } = await serve(
      connect,
      inTurn(broken, streaming([delta({ content: "whole" }, { finish_reason: "stop" })])),
    );
    expect(texts([await run(stream)])).toEqual(["whole"]);
  });

  test("an error event that carries a client error's status is not tried again", async () => {
    const { run, model } = await serve(connect, streaming([{ error: { code: 400, message: "bad image" } }]));
    expect((await run({ ...stream, maxModelRetries: 1 })).error).toMatchObject(refusal("MODEL_ERROR", /bad image/));
    expect(model.requests).toHaveLength(1);
  });

  test.each([
    ["vLLM", () => completion("a", { token_ids: [5, 6], logprobs: logprobs(-1, -2) }, { prompt_token_ids: [1] }), {}],
    [
      "SGLang",
      () => completion("a", { prompt_token_ids: [1], response_token_ids: [5, 6], logprobs: logprobs(-1, -2) }),
      {},
    ],
    [
      "a vLLM stream",
      streaming([
        { ...delta({}, { token_ids: [5], logprobs: logprobs(-1) }), prompt_token_ids: [1] },
        delta({}, { token_ids: [6], logprobs: logprobs(-2), finish_reason: "stop" }),
      ]),
      stream,
    ],
  ])("token ids are read from %s", async (_, handler, more) => {
    const { run, model } = await serve(connect, handler);
    const [{ tokens }] = (await run({ returnTokens: true, ...more })).trajectory;
    expect(JSON.parse(JSON.stringify(tokens))).toEqual({
      kept_tokens: 0,
      prompt_ids: [1],
      completion_ids: [5, 6],
      completion_logprobs: [-1, -2],
    });
    expect(model.requests[0].body).toMatchObject({ return_token_ids: true, logprobs: true });
  });

  test.each([
    [completion("a"), /no token ids/],
    [
      completion("a", { token_ids: [5, 6], logprobs: logprobs(-1) }, { prompt_token_ids: [1] }),
      /2 completion token ids and 1 logprobs/,
    ],
  ])("missing or uneven tokens fail loudly (%#)", async (reply, message) => {
    const { run } = await serve(connect, () => reply);
    expect(await run({ returnTokens: true })).toMatchObject({ reward: null, error: refusal("MODEL_ERROR", message) });
  });
});

test("a trainer's tool call whose arguments were encoded twice runs the tool", async () => {
  const host = await startHost(SCRIPTED, { kind: "tool" }, { numWorkers: 1 });
  const session = await openSocket(`${host.url}/ws`);
  await session.ask("reset", { row: { question: "q" } });
  const { message } = toolCall("add", JSON.stringify({ a: 1, b: 2 })).choices[0];
  const { observation } = await session.ask("step", { message });
  expect(observation.messages).toMatchObject([{ content: '{"sum":3}' }]);
});
