import Anthropic from "@anthropic-ai/sdk";
import { expect, test } from "vitest";
import { column, promptsOf } from "../conformance/suite.js";
import { completion } from "../support/model-server.js";
import { call, exchange, inTurn, play, user } from "./agent.js";

const PATH = "/messages?beta=true";
const text = (words: string) => ({ type: "text", text: words, cache_control: { type: "ephemeral" } });
const tool = (name: string, more = {}) => ({ name, input_schema: { type: "object" }, ...more });
const use = (id: string, name = "read") => ({ type: "tool_use", id, name, input: {} });
const resultOf = (tool_use_id: string, content: unknown, more = {}) => ({
  type: "tool_result",
  tool_use_id,
  content,
  ...more,
});
const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
const imagePart = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
const ok = { policy: () => "ok" };

test("a request in Claude Code's manner becomes a chat request that any server takes", async () => {
  const request = {
    model: "claude",
    system: [text("x-anthropic-billing-header: cc_version=1;"), text("Be brief."), text("Be right.")],
    messages: [
      user([text("Look."), image]),
      { role: "system", content: [text("It is Monday.")] },
      {
        role: "assistant",
        content: [{ type: "thinking", thinking: "Hm.", signature: "s" }, text("Reading."), use("a"), use("b")],
      },
      user([
        resultOf("a", [text("A picture."), image]),
        resultOf("b", "No such file.", { is_error: true }),
        text("Go on."),
      ]),
    ],
    tools: [tool("read", { description: "Reads.", cache_control: { type: "ephemeral" } })],
    tool_choice: { type: "any", disable_parallel_tool_use: true },
    metadata: { user_id: "u" },
    max_tokens: 32_000,
    stop_sequences: ["END"],
    thinking: { type: "adaptive" },
    context_management: { edits: [{ type: "clear_thinking_20251015", keep: "all" }] },
    output_config: { effort: "low", format: { type: "json_schema", schema: { type: "object" } } },
  };
  const { sent, result } = await exchange(PATH, request, ok);
  expect(result.warnings).toEqual([]);
  expect(sent[0]).toEqual({
    model: "stand-in",
    messages: [
      { role: "system", content: "Be brief.\n\nBe right." },
      user([{ type: "text", text: "Look." }, imagePart]),
      user("It is Monday."),
      {
        role: "assistant",
        content: "Reading.",
        reasoning_content: "Hm.",
        tool_calls: [call("a", "read", "{}"), call("b", "read", "{}")],
      },
      { role: "tool", tool_call_id: "a", content: expect.stringMatching(/^A picture.\n\n.*next message/) },
      { role: "tool", tool_call_id: "b", content: "Error: No such file." },
      user([{ type: "text", text: "From the result of tool call a:" }, imagePart]),
      user("Go on."),
    ],
    tools: [{ type: "function", function: { name: "read", description: "Reads.", parameters: { type: "object" } } }],
    tool_choice: "required",
    parallel_tool_calls: false,
    max_tokens: 32_000,
    stop: ["END"],
    reasoning_effort: "low",
    response_format: { type: "json_schema", json_schema: { name: "output", schema: { type: "object" } } },
  });
});

test("a deferred tool is offered once it is referred to, and a system turn changes the tools", async () => {
  const changes = [
    { type: "tool_removal", tool: { type: "tool_reference", name: "search" } },
    { type: "tool_addition", tool: { type: "tool_definition", definition: tool("added") } },
  ];
  const messages = [
    user("q"),
    { role: "assistant", content: [use("a", "search")] },
    user([resultOf("a", [{ type: "tool_reference", tool_name: "found" }])]),
    { role: "system", content: changes },
  ];
  const tools = [tool("search"), tool("found", { defer_loading: true }), tool("hidden", { defer_loading: true })];
  const { sent } = await exchange(PATH, { messages, tools }, ok);
  expect(sent[0].tools).toMatchObject([{ function: { name: "found" } }, { function: { name: "added" } }]);
});

test.each([
  [{ type: "enabled", budget_tokens: 1024 }, {}, "low"],
  [{ type: "enabled", budget_tokens: 30_000 }, {}, "high"],
  [{ type: "disabled" }, {}, undefined],
  [{ type: "adaptive" }, { reasoning_effort: null }, undefined],
])("thinking %j with the caller's %j is the effort %s", async (thinking, samplingArgs, effort) => {
  const { sent } = await exchange(PATH, { messages: [user("q")], thinking }, { call: { samplingArgs } });
  expect(sent[0].reasoning_effort).toBe(effort);
});

test("thinking is streamed with a signature, and usage leaves the cached tokens out of the input", async () => {
  const usage = { prompt_tokens: 10, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 4 } };
  const request = { model: "m", max_tokens: 9, messages: [user("q")], thinking: { type: "adaptive" } };
  const { value } = await play(({ options }) => new Anthropic(options).messages.stream(request).finalMessage(), {
    policy: () => completion({ content: "Yes.", reasoning_content: "Hm." }, {}, { usage }),
  });
  expect(value).toMatchObject({
    content: [{ type: "thinking", thinking: "Hm.", signature: expect.stringMatching(/./) }, { text: "Yes." }],
    stop_reason: "end_turn",
    usage: { input_tokens: 6, cache_read_input_tokens: 4, output_tokens: 5 },
  });
});

test.each([
  [{ finish_reason: "length" }, { stop_reason: "max_tokens" }],
  [{ finish_reason: "content_filter" }, { stop_reason: "refusal" }],
  [{ stop_reason: "END" }, { stop_reason: "stop_sequence", stop_sequence: "END" }],
])("a reply that ends with %j has %j", async (choice, stop) => {
  const request = { messages: [user("q")], stop_sequences: ["END"] };
  expect((await exchange(PATH, request, { policy: () => completion("a", choice) })).body).toMatchObject(stop);
});

test("repeated ids, broken arguments and filled-in defaults all come back as the policy wrote them", async () => {
  const replies = ['{"path": "a"}', '{"path": ', '{"path": "c"}'].map((args) => ({
    role: "assistant",
    content: null,
    tool_calls: [call("call_0", "read", args)],
  }));
  const { value, sent, result } = await play(
    async ({ post }) => {
      const messages: object[] = [user("q")];
      const uses = [];
      for (const _ of replies) {
        const [block] = (await (await post(PATH, { messages })).json()).content;
        uses.push(block);
        const filled = { ...block, input: { ...block.input, all: false } };
        messages.push({ role: "assistant", content: [filled] }, user([resultOf(block.id, "done")]));
      }
      await post(PATH, { messages });
      return uses;
    },
    { policy: inTurn(...replies.map((reply) => completion(reply)), "end") },
  );
  expect(new Set(column(value, "id")).size).toBe(3);
  expect(value[1].input).toEqual({ INVALID_JSON: '{"path": ' });
  const done = { role: "tool", tool_call_id: "call_0", content: "done" };
  expect(sent[3].messages).toEqual([user("q"), ...replies.flatMap((reply) => [reply, done])]);
  expect(result.completion).toHaveLength(7);
});

test("a subagent, a rewritten call and a compacted history are each recorded as they were sent", async () => {
  const reply = {
    role: "assistant",
    content: null,
    reasoning: "Hm.",
    tool_calls: [call("a", "read", '{"path": "a"}')],
  };
  const rewritten = { role: "assistant", content: [{ ...use("a"), input: { path: "b" } }] };
  const { sent, result } = await play(
    async ({ post }) => {
      await post(PATH, { messages: [user("q")] });
      await post(PATH, { system: "You are a subagent.", messages: [user("Read.")] });
      await post(PATH, { messages: [user("A summary."), user("Go on."), rewritten, user([resultOf("a", "done")])] });
    },
    { policy: inTurn(completion(reply), "read", "end") },
  );
  expect(promptsOf(result)).toEqual(column(sent, "messages"));
  expect(sent[2].messages[2]).toEqual({ ...reply, tool_calls: [call("a", "read", '{"path":"b"}')] });
});

test("counting tokens is no turn, and an image does not count by its bytes", async () => {
  const large = { ...image, source: { ...image.source, data: "A".repeat(400_000) } };
  const { value, sent } = await play(({ options }) => {
    const count = (content, tools?) =>
      new Anthropic(options).messages.countTokens({ model: "m", messages: [user(content)], tools });
    return Promise.all([count("q"), count("q", [tool("read")]), count("word ".repeat(800)), count([large])]);
  });
  const counts = column(value, "input_tokens");
  expect(counts).toEqual([...new Set(counts)].sort((a, b) => a - b));
  expect(counts[3]).toBeLessThan(2000);
  expect(sent).toEqual([]);
});

test.each([
  [{ tools: [{ type: "web_search_20250305", name: "web_search" }] }, /tools\[0\].type .*web_search_20250305/],
  [{ messages: [user([{ type: "search_result" }])] }, /messages\[0\].content\[0\].type .*search_result/],
  [{ messages: [user([{ type: "image", source: { type: "file", file_id: "f" } }])] }, /source.type .*'file'/],
  [{ messages: [user("q"), { role: "assistant", content: "{" }] }, /prefill/],
  [{ mcp_servers: [{ type: "url" }] }, /mcp_servers/],
  [{ container: "c" }, /container/],
])("%j is refused by name", async (request, name) => {
  const { status, body, sent } = await exchange(PATH, { messages: [user("q")], ...request });
  expect({ status, sent }).toEqual({ status: 400, sent: [] });
  expect(body).toEqual({
    type: "error",
    error: { type: "invalid_request_error", message: expect.stringMatching(name) },
  });
  expect(body.error.message).toContain("cannot be translated");
});

test("a setting that the policy does not get is warned of", async () => {
  const request = { messages: [user("q")], novelty: 1, context_management: { edits: [{ type: "compact_20260112" }] } };
  expect((await exchange(PATH, request)).result.warnings).toMatchObject([
    { code: "SETTING_DROPPED", name: "novelty" },
    { code: "SETTING_DROPPED", name: "context_management" },
  ]);
});
