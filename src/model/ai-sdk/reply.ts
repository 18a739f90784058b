// Turns the result of an AI SDK model into a chat completion.
import { isObject } from "../../core/json.js";
import { toAssistantMessage } from "./assistant.js";
import { toUsage } from "./usage.js";

const FINISH_REASONS = new Map([
  ["stop", "stop"],
  ["length", "length"],
  ["tool-calls", "tool_calls"],
  ["content-filter", "content_filter"],
  // These two are tried again, as when a server gives up on a reply.
  ["error", "error"],
  ["interrupted", "abort"],
]);

/** Gemini's reasons for a tool call that the model got wrong. The AI SDK calls it an error, but it is to be scored. */
const BROKEN_TOOL_CALL = /^(MALFORMED_FUNCTION_CALL|UNEXPECTED_TOOL_CALL)$/;

export function fieldsOf(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}

export function toCompletion(result: unknown, modelId: string): object {
  const { content, finishReason, usage, response, providerMetadata } = fieldsOf(result);
  // The AI SDK leaves out refusals, logprobs and token ids, so they are read from an OpenAI-compatible server's own reply.
  const { choices, prompt_token_ids } = fieldsOf(fieldsOf(response).body);
  const serversChoice = fieldsOf(Array.isArray(choices) && choices[0]);
  // The AI SDK makes an empty text of a message with no fields, which is the server's failure and must not be scored.
  const hasNoFields = isObject(serversChoice.message) && Object.keys(serversChoice.message).length === 0;
  const choice = {
    index: 0,
    message: hasNoFields ? {} : { ...toAssistantMessage(content), refusal: fieldsOf(serversChoice.message).refusal },
    finish_reason: toFinishReason(finishReason, serversChoice.finish_reason),
    logprobs: serversChoice.logprobs,
    prompt_token_ids: serversChoice.prompt_token_ids,
    token_ids: serversChoice.token_ids ?? serversChoice.response_token_ids,
  };
  return {
    object: "chat.completion",
    model: modelId,
    choices: [choice],
    usage: toUsage(usage, providerMetadata),
    prompt_token_ids,
  };
}

/** Specification v2 gives only the AI SDK's word for the reason. Later ones give the server's word beside it. */
function toFinishReason(finishReason: unknown, serversReason: unknown): unknown {
  const { unified, raw } = isObject(finishReason) ? finishReason : { unified: finishReason, raw: serversReason };
  if (typeof raw === "string" && BROKEN_TOOL_CALL.test(raw)) return raw.toLowerCase();
  return FINISH_REASONS.get(String(unified)) ?? raw ?? null;
}
