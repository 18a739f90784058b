// What a rollout needs works through each provider's package.
import { loadEnvironment } from "rollpool";
import { afterAll, describe, expect, test } from "vitest";
import { SCRIPTED } from "../conformance/suite.js";
import { type Answer, SIGNATURE, TOKENS } from "../support/apis/api.js";
import { anthropic, google, packagedApis, responses, startApi } from "../support/apis/server.js";

const tools = await loadEnvironment(SCRIPTED, { kind: "tool" });
const talk = await loadEnvironment(SCRIPTED, { kind: "multi" });
const single = await loadEnvironment(SCRIPTED);
afterAll(() => Promise.all([tools.close(), talk.close(), single.close()]));

const row = { question: "Add them.", answer: "Three and seven, café." };
const CALLING: Answer = {
  thought: "I need the tool, twice.",
  text: "One moment.",
  calls: [
    { id: "call_a", name: "add", args: { a: 1, b: 2 } },
    { id: "call_b", name: "add", args: { a: 3, b: 4 } },
  ],
};
const ANSWERING: Answer = { thought: "Now I know.", text: row.answer };
const callThenAnswer = ({ index }) => (index % 2 === 0 ? CALLING : ANSWERING);

const sum = (value: number) => JSON.stringify({ sum: value });

/** What the second request must hold of the first reply and of its tools' results, in each API's own form. */
const SENT_BACK = {
  anthropic: {
    tools: expect.arrayContaining([expect.objectContaining({ name: "add", input_schema: expect.any(Object) })]),
    messages: [
      { role: "user" },
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: CALLING.thought, signature: SIGNATURE },
          { type: "text", text: CALLING.text },
          { type: "tool_use", id: "call_a", name: "add", input: { a: 1, b: 2 } },
          { type: "tool_use", id: "call_b" },
        ],
      },
      {
        role: "user",
        content: [
          { type: "tool_result", tool_use_id: "call_a", content: sum(3) },
          { type: "tool_result", tool_use_id: "call_b", content: sum(7) },
        ],
      },
    ],
  },
  responses: {
    store: false,
    tools: expect.arrayContaining([expect.objectContaining({ type: "function", name: "add", strict: false })]),
    input: [
      { role: "user" },
      { type: "reasoning", encrypted_content: SIGNATURE, summary: [{ text: CALLING.thought }] },
      { role: "assistant" },
      { type: "function_call", call_id: "call_a", name: "add", arguments: '{"a":1,"b":2}' },
      { type: "function_call", call_id: "call_b" },
      { type: "function_call_output", call_id: "call_a", output: sum(3) },
      { type: "function_call_output", call_id: "call_b", output: sum(7) },
    ],
  },
  google: {
    tools: [{ functionDeclarations: expect.arrayContaining([expect.objectContaining({ name: "add" })]) }],
    contents: [
      { role: "user" },
      {
        role: "model",
        parts: [
          { text: CALLING.thought, thought: true },
          { text: CALLING.text },
          { functionCall: { name: "add", args: { a: 1, b: 2 } }, thoughtSignature: SIGNATURE },
          { functionCall: { name: "add", args: { a: 3, b: 4 } } },
        ],
      },
      {
        role: "user",
        parts: [
          { functionResponse: { name: "add", response: { content: sum(3) } } },
          { functionResponse: { name: "add", response: { content: sum(7) } } },
        ],
      },
    ],
  },
};

const IMAGE_SENT = {
  anthropic: { messages: [{ content: [{}, { source: { type: "base64", media_type: "image/png", data: "AAAA" } }] }] },
  responses: { input: [{ content: [{}, { type: "input_image", image_url: "data:image/png;base64,AAAA" }] }] },
  google: { contents: [{ parts: [{}, { inlineData: { mimeType: "image/png", data: "AAAA" } }] }] },
};

describe.each(packagedApis)("through $provider", (api) => {
  test.each([false, true])("tools run, and signed reasoning goes back (stream: %s)", async (stream) => {
    const { options, requests } = await startApi(api, callThenAnswer);
    const result = await tools.runRollout(row, { ...options, samplingArgs: stream ? { stream } : {} });
    expect(result).toMatchObject({ reward: 1, error: null, warnings: [] });
    expect(result.completion[0]).toMatchObject({ content: CALLING.text, reasoning_content: CALLING.thought });
    expect(result.trajectory.map(({ finish_reason }) => finish_reason)).toEqual(["tool_calls", "stop"]);
    expect(requests.map(({ isStreamed }) => isStreamed)).toEqual([stream, stream]);
    expect(requests[1].body).toMatchObject(SENT_BACK[api.provider]);
  });

  test("a streamed reply equals the same reply unstreamed", async () => {
    const { options } = await startApi(api, callThenAnswer);
    const whole = await tools.runRollout(row, options);
    const streamed = await tools.runRollout(row, { ...options, samplingArgs: { stream: true } });
    expect(streamed.completion).toEqual(whole.completion);
    expect(streamed.token_usage).toEqual(whole.token_usage);
  });

  test.each([false, true])("the signature of a reply with no tool call goes back too (stream: %s)", async (stream) => {
    const { options, requests } = await startApi(api, () => ANSWERING);
    await talk.runRollout({ ...row, turns: 2 }, { ...options, samplingArgs: { stream } });
    expect(JSON.stringify(requests[1].body)).toContain(SIGNATURE);
  });

  test("an image is sent", async () => {
    const { options, requests } = await startApi(api);
    const content = [
      { type: "text", text: "Look." },
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } },
    ];
    await single.runRollout({ prompt: [{ role: "user", content }] }, options);
    expect(requests[0].body).toMatchObject(IMAGE_SENT[api.provider]);
  });

  test.each([false, true])("a reply that is cut off is scored as such (stream: %s)", async (stream) => {
    const { options } = await startApi(api, () => ({ text: "Thr", isCut: true }));
    const result = await single.runRollout(row, { ...options, samplingArgs: { stream, max_tokens: 20 } });
    expect(result).toMatchObject({ reward: 0, stop_condition: "max_tokens_reached" });
  });

  test("the totals of usage include cached and reasoning tokens", async () => {
    const { options } = await startApi(api);
    const { token_usage } = await single.runRollout(row, options);
    expect(token_usage.policy).toMatchObject({ prompt_tokens: TOKENS.prompt, completion_tokens: TOKENS.completion });
  });

  test("a setting that the API lacks is warned of, once in a rollout", async () => {
    const { options, requests } = await startApi(api);
    const samplingArgs = { temperature: 0.5, logit_bias: { 7: 1 } };
    const { warnings } = await talk.runRollout({ ...row, turns: 2 }, { ...options, samplingArgs });
    expect(warnings).toEqual([
      { code: "SETTING_DROPPED", name: "logit_bias", message: expect.stringContaining(api.provider) },
    ]);
    expect(JSON.stringify(requests[0].body)).toContain('"temperature":0.5');
  });
});

async function requestFor(api, samplingArgs: object, model = "stand-in") {
  const { options, requests } = await startApi(api);
  const { warnings, error } = await single.runRollout(row, { ...options, model, samplingArgs });
  expect(error).toBeNull();
  return { body: requests[0].body, dropped: warnings.map(({ name }) => name).sort() };
}

test.each([
  [anthropic, { seed: 1, frequency_penalty: 1, top_k: 4, stop: "END" }, ["frequency_penalty", "seed"]],
  [responses, { seed: 1, top_k: 4, stop: "END", parallel_tool_calls: false }, ["seed", "stop", "top_k"]],
  [google, { seed: 1, top_k: 4, stop: "END", parallel_tool_calls: false }, ["parallel_tool_calls"]],
])("$provider names the settings that it drops, and no others", async (api, samplingArgs, names) => {
  expect((await requestFor(api, samplingArgs)).dropped).toEqual(names);
});

test.each([
  ["claude-opus-4-6", anthropic, { thinking: { type: "adaptive" }, output_config: { effort: "low" } }],
  ["claude-haiku-4-5-20251001", anthropic, { thinking: { type: "enabled", budget_tokens: 1024 } }],
  ["claude-sonnet-4-20250514", anthropic, { thinking: { type: "enabled", budget_tokens: 1024 } }],
  ["anthropic/claude-sonnet-4.5", anthropic, { thinking: { type: "enabled", budget_tokens: 1024 } }],
  ["my-deployment", responses, { reasoning: { effort: "low" } }],
  ["gemini-2.5-flash", google, { generationConfig: { thinkingConfig: { thinkingBudget: 1024 } } }],
  ["gemini-3-pro", google, { generationConfig: { thinkingConfig: { thinkingLevel: "low" } } }],
])("reasoning_effort reaches %s", async (model, api, sent) => {
  expect(await requestFor(api, { reasoning_effort: "low" }, model)).toMatchObject({ body: sent, dropped: [] });
});

test("a setting in the provider's own words is laid over the request", async () => {
  const samplingArgs = { temperature: 0, generationConfig: { mediaResolution: "MEDIA_RESOLUTION_LOW" } };
  expect(await requestFor(google, samplingArgs)).toMatchObject({
    body: { generationConfig: { temperature: 0, mediaResolution: "MEDIA_RESOLUTION_LOW" } },
    dropped: [],
  });
});

test("a model that does not reason is not asked for its encrypted reasoning", async () => {
  expect((await requestFor(responses, {}, "gpt-4.1")).body).not.toHaveProperty("include");
});

describe("Anthropic", () => {
  test.each([
    ["stand-in", {}, 16_384],
    ["claude-opus-4-6", {}, 16_384],
    ["stand-in", { max_tokens: 50 }, 50],
    ["stand-in", { max_completion_tokens: 50 }, 50],
    ["stand-in", { thinking: { type: "enabled", budget_tokens: 20_000 } }, 36_384],
  ])("%s with %j gets a max_tokens of %i", async (model, samplingArgs, max_tokens) => {
    expect(await requestFor(anthropic, samplingArgs, model)).toMatchObject({ body: { max_tokens }, dropped: [] });
  });

  const mark = { cache_control: { type: "ephemeral" } };
  const prompt = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Add them." },
  ];

  test("caches a conversation's system prompt and its end", async () => {
    const { options, requests } = await startApi(anthropic, callThenAnswer);
    await tools.runRollout({ prompt }, options);
    for (const { body } of requests) {
      expect(body.system).toMatchObject([mark]);
      expect(body.messages.at(-1).content.at(-1)).toMatchObject(mark);
    }
    expect(requests).toHaveLength(2);
  });

  test("does not pay to cache a lone question, or anything when told not to", async () => {
    const { options, requests } = await startApi(anthropic);
    await single.runRollout({ prompt }, options);
    await tools.runRollout({ prompt }, { ...options, samplingArgs: { cache_control: false } });
    expect(requests).toHaveLength(2);
    expect(JSON.stringify(requests)).not.toContain("cache_control");
  });

  test("is not sent back an empty reply, which it would refuse", async () => {
    const { options, requests } = await startApi(anthropic, () => "");
    await talk.runRollout({ ...row, turns: 2 }, options);
    expect(requests[1].body.messages.map(({ role }) => role)).toEqual(["user"]);
  });
});
