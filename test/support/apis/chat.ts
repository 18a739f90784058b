import { type Answer, type Api, pieces, TOKENS, textIn } from "./api.js";

const usage = {
  prompt_tokens: TOKENS.prompt,
  completion_tokens: TOKENS.completion,
  total_tokens: TOKENS.prompt + TOKENS.completion,
  prompt_tokens_details: { cached_tokens: TOKENS.cached },
  completion_tokens_details: { reasoning_tokens: TOKENS.reasoning },
};

function finishReason({ isCut, calls }: Answer) {
  if (isCut) return "length";
  return calls ? "tool_calls" : "stop";
}

export const chat: Api = {
  provider: "chat",
  version: "/v1",
  path: /^\/v1\/chat\/completions$/,
  keyHeader: "authorization",
  lastText: (body) => textIn(body.messages.at(-1).content),
  error: (_status, message) => ({ error: { message, type: "invalid_request_error", param: null, code: null } }),

  reply(answer, { model }) {
    const tool_calls = answer.calls?.map(({ id, name, args }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const message = { role: "assistant", content: answer.text ?? null, reasoning_content: answer.thought, tool_calls };
    const choices = [{ index: 0, message, finish_reason: finishReason(answer), logprobs: null }];
    return { id: "chatcmpl-1", object: "chat.completion", created: 1, model, choices, usage };
  },

  events(answer, { model }) {
    const callDeltas = (answer.calls ?? []).flatMap(({ id, name, args }, index) => [
      { index, id, type: "function", function: { name, arguments: "" } },
      ...pieces(JSON.stringify(args)).map((piece) => ({ index, function: { arguments: piece } })),
    ]);
    const deltas = [
      { role: "assistant" },
      ...pieces(answer.thought ?? "").map((reasoning_content) => ({ reasoning_content })),
      ...pieces(answer.text ?? "").map((content) => ({ content })),
      ...callDeltas.map((call) => ({ tool_calls: [call] })),
    ];
    const chunk = { id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model };
    return [
      ...deltas.map((delta) => ({ ...chunk, choices: [{ index: 0, delta, finish_reason: null }] })),
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: finishReason(answer) }] },
      { ...chunk, choices: [], usage },
      "[DONE]",
    ];
  },
};
