import { createAnthropic } from "@ai-sdk/anthropic";
import { EnvClient } from "rollpool";
import { fromAiSdk } from "rollpool/ai-sdk";
import { afterAll, describe, expect, test } from "vitest";
import { completion, startModel, toolCall } from "../support/model-server.js";
import { providers, serve } from "./providers.js";

const env = await EnvClient.load("echo", {}, { numWorkers: 1 });
afterAll(() => env.close());
const row = { prompt: "Hi." };

describe.each(providers)("a $version provider", (provider) => {
  test("gives the rollout that a direct client gives, from the same requests", async () => {
    const call = toolCall("echo", { message: "hello" }).choices[0]?.message;
    const server = await serve(provider, ({ body }) => (body.messages.length > 2 ? "Done." : completion({ ...call })));
    const content = [
      { type: "text", text: "Look." },
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } },
      { type: "image_url", image_url: { url: `${server.baseUrl}/cat.png` } },
    ];
    const input = {
      prompt: [
        { role: "system", content: "Be brief." },
        { role: "user", content },
      ],
    };
    const samplingArgs = {
      ...{ temperature: 0, top_p: 0.9, top_k: 5, max_tokens: 50, seed: 7, stop: ["END"], min_p: 0.1 },
      ...{ presence_penalty: 0.1, frequency_penalty: 0.2, reasoning_effort: "low", parallel_tool_calls: false },
      tool_choice: { type: "function", function: { name: "echo" } },
      response_format: { type: "json_schema", json_schema: { name: "reply", schema: { type: "object" } } },
    };
    const direct = await env.runRollout(input, { client: { baseUrl: server.baseUrl }, model: "real", samplingArgs });
    const adapted = await env.runRollout(input, { ...server.options, samplingArgs });
    expect(server.model.specificationVersion).toBe(provider.version);
    expect(adapted).toMatchObject({ reward: 0.5, completion: direct.completion, token_usage: direct.token_usage });
    const [first, second, third, fourth] = server.requests.map(({ body }) => body);
    expect(third).toMatchObject({ ...first });
    expect(Object.keys({ ...third }).sort()).toEqual(Object.keys({ ...first }).sort());
    expect(fourth?.messages.at(-1)).toEqual(second?.messages.at(-1));
    expect(fourth?.messages[2]).toMatchObject({ tool_calls: direct.completion[0]?.tool_calls });
  });

  test.each([
    ["length", "max_tokens_reached"],
    ["content_filter", "content_filter"],
    ["eos", "no_tools_called"],
  ])("keeps the finish reason %s", async (finish_reason, stop_condition) => {
    const { options } = await serve(provider, () =>
      completion({ content: "Hm", reasoning_content: "Why" }, { finish_reason }),
    );
    expect(await env.runRollout(row, options)).toMatchObject({
      stop_condition,
      trajectory: [{ finish_reason }],
      completion: [{ content: "Hm", reasoning_content: "Why" }],
    });
  });

  test("usage that was not sent is unknown, and not zero", async () => {
    const { options } = await serve(provider, () => completion("Hi", {}, { usage: undefined }));
    expect((await env.runRollout(row, options)).token_usage.policy).toBeNull();
  });

  test("returns a server's token ids, and reads a reply whole when asked to stream", async () => {
    const choice = { token_ids: [3], logprobs: { content: [{ logprob: -0.5 }] } };
    const { options, requests } = await serve(provider, () => completion("Hi", choice, { prompt_token_ids: [1, 2] }));
    const { trajectory } = await env.runRollout(row, {
      ...options,
      returnTokens: true,
      samplingArgs: { stream: true },
    });
    expect(JSON.parse(JSON.stringify(trajectory[0]?.tokens))).toMatchObject({
      prompt_ids: [1, 2],
      completion_ids: [3],
    });
    expect(requests[0]?.body).toMatchObject({ return_token_ids: true });
    expect(requests[0]?.body).not.toHaveProperty("stream");
  });

  test("reports each warning once", async () => {
    const { model } = await serve(provider);
    const warnings: object[] = [];
    const client = fromAiSdk(model, { onWarning: (warning) => warnings.push(warning) });
    await env.runGroup([row, row], { client, model: "real", samplingArgs: { top_k: 1 } });
    expect(warnings.map((warning) => JSON.stringify(warning))).toEqual([expect.stringContaining("topK")]);
  });
});

test("Anthropic gets its signed and redacted thinking back in order, and a turn's results in one message", async () => {
  const content = [
    { type: "thinking", thinking: "First.", signature: "signed" },
    { type: "redacted_thinking", data: "opaque" },
    { type: "text", text: "Calling." },
    { type: "tool_use", id: "a", name: "echo", input: { message: "one" } },
    { type: "tool_use", id: "b", name: "echo", input: { message: "three" } },
  ];
  const usage = { input_tokens: 4, cache_read_input_tokens: 6, output_tokens: 5 };
  const { baseUrl, requests } = await startModel(({ body }) =>
    body.messages.length === 1
      ? { type: "message", content, stop_reason: "tool_use", usage }
      : { type: "message", content: [{ type: "text", text: "Done." }], stop_reason: "end_turn", usage },
  );
  const client = fromAiSdk(createAnthropic({ baseURL: baseUrl, apiKey: "unused" })("claude-sonnet-4-5"));
  const samplingArgs = { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } } } };
  const result = await env.runRollout(row, { client, model: "claude", samplingArgs });
  expect(result).toMatchObject({ reward: 0.5, token_usage: { policy: { prompt_tokens: 20, completion_tokens: 10 } } });
  expect(result.completion[0]).toMatchObject({ content: "Calling.", reasoning_content: "First." });
  expect(requests[1]?.body).toMatchObject({
    thinking: { budget_tokens: 1024 },
    messages: [{ role: "user" }, { content }, { content: [{ tool_use_id: "a" }, { tool_use_id: "b" }] }],
  });

  const edited = { ...result.completion[0], role: "assistant", content: "Edited.", tool_calls: [] };
  await env.runRollout(
    { prompt: [{ role: "user", content: "Hi." }, edited, { role: "user", content: "And?" }] },
    { client, model: "claude" },
  );
  expect(requests[2]?.body.messages[1]?.content).toEqual([...content.slice(0, 2), { type: "text", text: "Edited." }]);
});

// Providers of v4 need Node 22, so the forms that differ between versions are checked on a model that records its call.
test.each([
  ["v2", "AAAA", { type: "media", data: "AAAA" }],
  ["v3", "AAAA", { type: "image-data", data: "AAAA" }],
  ["v4", { type: "data", data: "AAAA" }, { type: "file", data: { type: "data", data: "AAAA" } }],
])("files take the form of %s", async (specificationVersion, data, inResult) => {
  const calls: unknown[] = [];
  const doGenerate = async (options: unknown) => ({ content: [], finishReason: "stop", count: calls.push(options) });
  const model = { specificationVersion, provider: "own", modelId: "own", doGenerate, doStream: doGenerate };
  const files = [
    { type: "input_audio", input_audio: { data: "AAAA", format: "mp3" } },
    { type: "file", file: { file_data: "data:application/pdf;base64,AAAA", filename: "a.pdf" } },
    { type: "image_url", image_url: { url: "http://127.0.0.1/a.JPG?v=1" } },
    { type: "image_url", image_url: { url: "http://127.0.0.1/a?v=1.png" } },
  ];
  const prompt = [
    { role: "developer", content: "Rules." },
    { role: "user", content: files },
    { role: "assistant", tool_calls: [{ id: "a", function: { name: "look", arguments: "{broken" } }] },
    {
      role: "tool",
      tool_call_id: "a",
      content: [{ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }],
    },
  ];
  await env.runRollout({ prompt }, { client: fromAiSdk(model), model: "own" });
  expect(calls[0]).toMatchObject({
    prompt: [
      { role: "system", content: "Rules." },
      {
        content: [
          { mediaType: "audio/mpeg", data },
          { mediaType: "application/pdf", filename: "a.pdf", data },
          { mediaType: "image/jpeg" },
          { mediaType: "image/*" },
        ],
      },
      { content: [{ type: "tool-call", input: {} }] },
      {
        content: [{ toolName: "look", output: { type: "content", value: [{ ...inResult, mediaType: "image/png" }] } }],
      },
    ],
  });
});
