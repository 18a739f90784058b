import OpenAI from "openai";
import { expect, test } from "vitest";
import { column } from "../conformance/suite.js";
import { completion } from "../support/model-server.js";
import { call, exchange, inTurn, play, user } from "./agent.js";

const PATH = "/responses";
const message = (role: string, ...texts: string[]) => ({
  type: "message",
  role,
  content: texts.map((text) => ({ type: role === "assistant" ? "output_text" : "input_text", text })),
});
const tool = (name: string, more = {}) => ({
  type: "function",
  name,
  parameters: { type: "object" },
  strict: false,
  ...more,
});
const url = "data:image/png;base64,AAAA";

test("a request in Codex's manner becomes a chat request that any server takes", async () => {
  const request = {
    instructions: "Be brief.",
    input: [
      message("developer", "Be right.", "Be kind."),
      message("user", "Look."),
      { type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: "Hm." }], encrypted_content: "e" },
      message("assistant", "Looking."),
      { type: "function_call", call_id: "a", name: "view", arguments: "{}" },
      { type: "function_call", call_id: "b", name: "view", arguments: "{ }" },
      { type: "function_call_output", call_id: "a", output: [{ type: "input_image", image_url: url, detail: "low" }] },
      { type: "function_call_output", call_id: "b", output: "None." },
      message("developer", "It is Monday."),
    ],
    tools: [tool("view")],
    tool_choice: { type: "function", name: "view" },
    parallel_tool_calls: true,
    reasoning: { effort: "low", summary: "auto" },
    text: { verbosity: "low", format: { type: "json_schema", name: "n", schema: {}, strict: true } },
    max_output_tokens: 99,
    store: false,
    include: ["reasoning.encrypted_content"],
    prompt_cache_key: "k",
    client_metadata: { turn_id: "t" },
  };
  const { sent, result } = await exchange(PATH, request);
  expect(result.warnings).toEqual([]);
  expect(sent[0]).toEqual({
    model: "stand-in",
    messages: [
      { role: "system", content: "Be brief.\n\nBe right.\n\nBe kind." },
      user("Look."),
      {
        role: "assistant",
        content: "Looking.",
        reasoning_content: "Hm.",
        tool_calls: [call("a", "view", "{}"), call("b", "view", "{ }")],
      },
      { role: "tool", tool_call_id: "a", content: expect.stringContaining("next message") },
      { role: "tool", tool_call_id: "b", content: "None." },
      user([
        { type: "text", text: "From the result of tool call a:" },
        { type: "image_url", image_url: { url, detail: "low" } },
      ]),
      user("It is Monday."),
    ],
    tools: [{ type: "function", function: { name: "view", parameters: { type: "object" } } }],
    tool_choice: { type: "function", function: { name: "view" } },
    reasoning_effort: "low",
    verbosity: "low",
    response_format: { type: "json_schema", json_schema: { name: "n", schema: {}, strict: true } },
    max_tokens: 99,
  });
});

test("custom tools, namespaces and the agent's own tool search are functions to the policy", async () => {
  const tools = [
    { type: "custom", name: "patch", format: { type: "grammar", syntax: "lark", definition: "start: PATCH" } },
    {
      type: "namespace",
      name: "goals",
      description: "Goals.",
      tools: [tool("get"), tool("set", { defer_loading: true })],
    },
    { type: "tool_search", execution: "client", parameters: { type: "object" } },
  ];
  const tool_calls = [
    call("a", "patch", '{"input": "+1\\n"}'),
    call("b", "goals__get", "{}"),
    call("c", "tool_search", '{"query": "set"}'),
  ];
  const { value, sent } = await play(
    async ({ options }) => {
      const { responses } = new OpenAI(options);
      const { output } = await responses.stream({ model: "m", input: "q", tools }).finalResponse();
      const results = [
        { type: "custom_tool_call_output", call_id: "a", output: "Patched." },
        { type: "function_call_output", call_id: "b", output: "None." },
        {
          type: "tool_search_output",
          call_id: "c",
          tools: [{ ...tools[1], tools: [tool("set", { defer_loading: true })] }],
        },
      ];
      await responses.create({ model: "m", input: [user("q"), ...output, ...results], tools });
      return output;
    },
    { policy: inTurn(completion({ content: null, tool_calls }), "end") },
  );
  expect(value).toMatchObject([
    { type: "custom_tool_call", call_id: "a", name: "patch", input: "+1\n" },
    { type: "function_call", call_id: "b", name: "get", namespace: "goals" },
    { type: "tool_search_call", call_id: "c", execution: "client", arguments: { query: "set" } },
  ]);
  const [before, after] = sent.map((body) => body.tools.map((one) => one.function.name));
  expect(before).toEqual(["patch", "goals__get", "tool_search"]);
  expect(after).toEqual([...before, "goals__set"]);
  expect(JSON.stringify(sent[0].tools[0])).toContain("start: PATCH");
  expect(sent[1].messages[1]).toEqual({ role: "assistant", content: null, tool_calls });
});

test("previous_response_id can branch, leaves the instructions behind, and needs a stored response", async () => {
  const { sent } = await play(async ({ options }) => {
    const { responses } = new OpenAI(options);
    const { id } = await responses.create({ model: "m", instructions: "Once.", input: "root" });
    await responses.create({ model: "m", previous_response_id: id, input: "left" });
    const unstored = await responses.create({ model: "m", previous_response_id: id, input: "right", store: false });
    const next = responses.create({ model: "m", previous_response_id: unstored.id, input: "on" });
    await expect(next).rejects.toThrow(/400 The previous_response_id .* was not found/);
  });
  expect(sent.map(({ messages }) => column(messages, "content"))).toEqual([
    ["Once.", "root"],
    ["root", "root", "left"],
    ["root", "root", "right"],
  ]);
});

test("a stream numbers its events, and ends as incomplete if the reply was cut off", async () => {
  const { value } = await play(
    async ({ options }) => {
      const request = { model: "m", input: "q", stream: true, include: ["reasoning.encrypted_content"] };
      const events = [];
      for await (const event of await new OpenAI(options).responses.create(request)) events.push(event);
      return events;
    },
    { policy: () => completion({ content: "4", reasoning: "Hm." }, { finish_reason: "length" }) },
  );
  expect(column(value, "sequence_number")).toEqual([...value.keys()]);
  expect(value[0].type).toBe("response.created");
  expect(value.at(-1)).toMatchObject({
    type: "response.incomplete",
    response: {
      incomplete_details: { reason: "max_output_tokens" },
      output: [{ summary: [{ text: "Hm." }], encrypted_content: expect.any(String) }, { content: [{ text: "4" }] }],
      usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 },
    },
  });
});

test.each([
  [{ tools: [{ type: "web_search" }] }, /tools\[0\].type .*web_search/],
  [{ tools: [{ type: "tool_search" }] }, /tools\[0\].execution/],
  [{ tools: [tool("a__b"), { type: "namespace", name: "a", tools: [tool("b")] }] }, /two tools .*a__b/],
  [{ input: [{ type: "compaction", encrypted_content: "e" }] }, /input\[0\].type .*compaction/],
  [{ input: [user([{ type: "input_image", file_id: "f" }])] }, /file_id/],
  [{ input: [{ type: "item_reference", id: "msg_1" }] }, /item_reference "msg_1"/],
  [{ background: true }, /background/],
  [{ conversation: "c" }, /conversation/],
])("%j is refused by name", async (request, name) => {
  const answer = await exchange(PATH, { input: "q", ...request });
  expect(answer).toMatchObject({ status: 400, sent: [], body: { error: { message: expect.stringMatching(name) } } });
  expect(answer.result).toMatchObject({ reward: null, error: { code: "ENV_ERROR" } });
});

test("a setting that the policy does not get is warned of", async () => {
  const request = { input: "q", top_logprobs: 2, include: ["message.output_text.logprobs"], truncation: "auto" };
  const { warnings } = (await exchange(PATH, request)).result;
  expect(column(warnings, "name")).toEqual(["top_logprobs", "include.message.output_text.logprobs", "truncation"]);
});
