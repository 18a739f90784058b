import { type Answer, type Api, pieces, SIGNATURE, TOKENS, textIn } from "./api.js";

const inputUsage = {
  input_tokens: TOKENS.prompt - TOKENS.cached - TOKENS.cacheWrite,
  cache_read_input_tokens: TOKENS.cached,
  cache_creation_input_tokens: TOKENS.cacheWrite,
};
const outputUsage = { output_tokens: TOKENS.completion, output_tokens_details: { thinking_tokens: TOKENS.reasoning } };

const ERROR_TYPES: Record<number, string> = { 401: "authentication_error", 429: "rate_limit_error", 500: "api_error" };

/** Each block of a reply: whole, as a stream starts it, and as the deltas that complete it. */
function blocksOf({ thought, text, calls = [] }: Answer) {
  const thinking = (whole: string) => ({
    whole: { type: "thinking", thinking: whole, signature: SIGNATURE },
    start: { type: "thinking", thinking: "", signature: "" },
    deltas: [
      ...pieces(whole).map((piece) => ({ type: "thinking_delta", thinking: piece })),
      { type: "signature_delta", signature: SIGNATURE },
    ],
  });
  const speech = (whole: string) => ({
    whole: { type: "text", text: whole },
    start: { type: "text", text: "" },
    deltas: pieces(whole).map((piece) => ({ type: "text_delta", text: piece })),
  });
  const toolUses = calls.map(({ id, name, args }) => ({
    whole: { type: "tool_use", id, name, input: args },
    start: { type: "tool_use", id, name, input: {} },
    // The real API streams arguments with the model's own spaces.
    deltas: pieces(JSON.stringify(args, null, 1)).map((piece) => ({ type: "input_json_delta", partial_json: piece })),
  }));
  return [...(thought ? [thinking(thought)] : []), ...(text ? [speech(text)] : []), ...toolUses];
}

function stopOf({ isCut, calls }: Answer) {
  const reason = calls ? "tool_use" : "end_turn";
  return { stop_reason: isCut ? "max_tokens" : reason, stop_sequence: null };
}

const envelope = (model: string) => ({ id: "msg_1", type: "message", role: "assistant", model });

export const anthropic: Api = {
  provider: "anthropic",
  version: "/v1",
  path: /^\/v1\/messages$/,
  keyHeader: "x-api-key",
  lastText: (body) => textIn(body.messages.at(-1).content),
  error: (status, message) => ({
    type: "error",
    error: { type: ERROR_TYPES[status] ?? "invalid_request_error", message },
  }),

  reply: (answer, { model }) => ({
    ...envelope(model),
    content: blocksOf(answer).map(({ whole }) => whole),
    ...stopOf(answer),
    usage: { ...inputUsage, ...outputUsage },
  }),

  events: (answer, { model }) => [
    {
      type: "message_start",
      message: { ...envelope(model), content: [], stop_reason: null, usage: { ...inputUsage, output_tokens: 1 } },
    },
    { type: "ping" },
    ...blocksOf(answer).flatMap(({ start, deltas }, index) => [
      { type: "content_block_start", index, content_block: start },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: stopOf(answer), usage: outputUsage },
    { type: "message_stop" },
  ],
};
