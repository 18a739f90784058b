import { type Answer, type Api, type Body, pieces, SIGNATURE, TOKENS, textIn } from "./api.js";
import { chat } from "./chat.js";

const usage = {
  input_tokens: TOKENS.prompt,
  input_tokens_details: { cached_tokens: TOKENS.cached },
  output_tokens: TOKENS.completion,
  output_tokens_details: { reasoning_tokens: TOKENS.reasoning },
  total_tokens: TOKENS.prompt + TOKENS.completion,
};

/** An item of the output: whole, as a stream starts it, and as the events that complete it. */
interface Item {
  whole: { id: string } & Record<string, unknown>;
  start: object;
  events: object[];
}

/** As the real API does, it sends the encrypted reasoning only when asked to. */
function reasoningItem(text: string, { include }: Body): Item {
  const part = { type: "summary_text", text };
  const encrypted_content = include?.includes("reasoning.encrypted_content") ? SIGNATURE : undefined;
  const events = [
    { type: "response.reasoning_summary_part.added", part: { ...part, text: "" } },
    ...pieces(text).map((delta) => ({ type: "response.reasoning_summary_text.delta", delta })),
    { type: "response.reasoning_summary_text.done", text },
    { type: "response.reasoning_summary_part.done", part },
  ];
  return {
    whole: { id: "rs_1", type: "reasoning", summary: [part], encrypted_content },
    start: { summary: [], encrypted_content: undefined },
    events: events.map((event) => ({ ...event, summary_index: 0 })),
  };
}

function messageItem(text: string): Item {
  const part = { type: "output_text", text, annotations: [] };
  const events = [
    { type: "response.content_part.added", part: { ...part, text: "" } },
    ...pieces(text).map((delta) => ({ type: "response.output_text.delta", delta, logprobs: [] })),
    { type: "response.output_text.done", text, logprobs: [] },
    { type: "response.content_part.done", part },
  ];
  return {
    whole: { id: "msg_1", type: "message", role: "assistant", status: "completed", content: [part] },
    start: { status: "in_progress", content: [] },
    events: events.map((event) => ({ ...event, content_index: 0 })),
  };
}

function callItem({ id, name, args }: NonNullable<Answer["calls"]>[number]): Item {
  const text = JSON.stringify(args);
  return {
    whole: { id: `fc_${id}`, type: "function_call", status: "completed", call_id: id, name, arguments: text },
    start: { status: "in_progress", arguments: "" },
    events: [
      ...pieces(text).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
      { type: "response.function_call_arguments.done", name, arguments: text },
    ],
  };
}

function itemsOf({ thought, text, calls = [] }: Answer, body: Body) {
  const reasoning = thought ? [reasoningItem(thought, body)] : [];
  return [...reasoning, ...(text ? [messageItem(text)] : []), ...calls.map(callItem)];
}

function reply(answer: Answer, body: Body) {
  return {
    id: "resp_1",
    object: "response",
    created_at: 1,
    model: body.model,
    status: answer.isCut ? "incomplete" : "completed",
    error: null,
    incomplete_details: answer.isCut ? { reason: "max_output_tokens" } : null,
    output: itemsOf(answer, body).map(({ whole }) => whole),
    usage,
  };
}

export const responses: Api = {
  provider: "responses",
  version: "/v1",
  path: /^\/v1\/responses$/,
  keyHeader: "authorization",
  lastText: ({ input }) => (typeof input === "string" ? input : textIn(input.at(-1).content)),
  error: chat.error,
  reply,

  events(answer, body) {
    const response = reply(answer, body);
    const begun = { ...response, status: "in_progress", incomplete_details: null, output: [], usage: null };
    const events = [
      { type: "response.created", response: begun },
      ...itemsOf(answer, body).flatMap(({ whole, start, events }, output_index) => [
        { type: "response.output_item.added", output_index, item: { ...whole, ...start } },
        ...events.map((event) => ({ ...event, output_index, item_id: whole.id })),
        { type: "response.output_item.done", output_index, item: whole },
      ]),
      { type: `response.${response.status}`, response },
    ];
    return events.map((event, sequence_number) => ({ ...event, sequence_number }));
  },
};
