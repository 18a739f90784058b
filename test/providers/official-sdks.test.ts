// The loopback servers stand in for real ones, so each provider's own SDK must read their replies, streamed or not.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { SIGNATURE, TOKENS } from "../support/apis/api.js";
import { anthropic, chat, google, responses, startApi } from "../support/apis/server.js";

const call = { id: "call_a", name: "add", args: { a: 1, b: 2 } };
const answer = { thought: "I need the tool.", text: "One moment, café.", calls: [call] };
const model = "stand-in";
const messages = [{ role: "user" as const, content: "Add them." }];
const apiKey = "test-key";

test("OpenAI's SDK reads chat completions", async () => {
  const { baseUrl } = await startApi(chat, () => answer);
  const { completions } = new OpenAI({ baseURL: baseUrl, apiKey }).chat;
  const whole = await completions.create({ model, messages });
  const streamed = await completions.stream({ model, messages }).finalChatCompletion();
  const tool_calls = [{ id: call.id, function: { name: "add", arguments: '{"a":1,"b":2}' } }];
  for (const reply of [whole, streamed]) {
    expect(reply.choices).toMatchObject([
      { message: { content: answer.text, tool_calls }, finish_reason: "tool_calls" },
    ]);
    expect(reply.usage?.prompt_tokens).toBe(TOKENS.prompt);
  }
});

test("OpenAI's SDK reads Responses", async () => {
  const { baseUrl } = await startApi(responses, () => answer);
  const client = new OpenAI({ baseURL: baseUrl, apiKey });
  const request = { model, input: messages, include: ["reasoning.encrypted_content" as const] };
  const whole = await client.responses.create(request);
  const stream = client.responses.stream(request);
  let textSoFar = "";
  stream.on("response.output_text.delta", ({ snapshot }) => {
    textSoFar = snapshot;
  });
  const streamed = await stream.finalResponse();
  expect(whole.output_text).toBe(answer.text);
  expect(textSoFar).toBe(answer.text);
  for (const reply of [whole, streamed]) {
    expect(reply.output).toMatchObject([
      { type: "reasoning", summary: [{ text: answer.thought }], encrypted_content: SIGNATURE },
      { type: "message", content: [{ text: answer.text }] },
      { type: "function_call", call_id: call.id, name: "add", arguments: '{"a":1,"b":2}' },
    ]);
    expect(reply.usage?.output_tokens_details.reasoning_tokens).toBe(TOKENS.reasoning);
  }
});

test("Anthropic's SDK reads Messages", async () => {
  const { origin } = await startApi(anthropic, () => answer);
  const client = new Anthropic({ baseURL: origin, apiKey });
  const request = { model, messages, max_tokens: 100 };
  const whole = await client.messages.create(request);
  const streamed = await client.messages.stream(request).finalMessage();
  for (const reply of [whole, streamed]) {
    expect(reply).toMatchObject({
      stop_reason: "tool_use",
      content: [
        { type: "thinking", thinking: answer.thought, signature: SIGNATURE },
        { type: "text", text: answer.text },
        { type: "tool_use", id: call.id, name: "add", input: call.args },
      ],
      usage: { cache_read_input_tokens: TOKENS.cached, output_tokens: TOKENS.completion },
    });
  }
});

test("Google's SDK reads Gemini's replies", async () => {
  const { origin } = await startApi(google, ({ last }) => (last === "Add them." ? answer : last));
  const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl: origin } });
  const request = { model, contents: "Add them." };
  const chunks = [];
  for await (const chunk of await models.generateContentStream(request)) chunks.push(chunk);
  for (const reply of [[await models.generateContent(request)], chunks]) {
    const parts = reply.flatMap(({ candidates }) => candidates[0].content.parts);
    const spoken = parts.filter(({ thought }) => !thought).map(({ text }) => text ?? "");
    expect(spoken.join("")).toBe(answer.text);
    expect(parts.at(-1).thoughtSignature).toBe(SIGNATURE);
    expect(reply.at(-1).functionCalls).toEqual([{ name: "add", args: call.args }]);
    expect(reply.at(-1).usageMetadata.thoughtsTokenCount).toBe(TOKENS.reasoning);
  }
  expect((await models.generateContent({ model, contents: "Echo." })).text).toBe("Echo.");
});
