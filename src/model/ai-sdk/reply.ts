import { isObject } from "../../core/json.js";
import { toAssistantMessage } from "./assistant.js";

const FINISH_REASONS = new Map([
  ["stop", "stop"],
  ["length", "length"],
  ["tool-calls", "tool_calls"],
  ["content-filter", "content_filter"],
  // Both are retried, as when a server gives up on a reply.
  ["error", "error"],
  ["interrupted", "abort"],
]);

export function fieldsOf(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}

/** What `doGenerate` gave, as a chat completion. */
export function toCompletion(result: unknown, modelId: string): object {
  const { content, finishReason, usage, response } = fieldsOf(result);
  // An OpenAI-compatible server's own reply has what the specification leaves out.
  const { choices, prompt_token_ids } = fieldsOf(fieldsOf(response).body);
  const sent = fieldsOf(Array.isArray(choices) && choices[0]);
  const { unified, raw } = isObject(finishReason) ? finishReason : { unified: finishReason, raw: sent.finish_reason };
  const choice = {
    index: 0,
    message: { ...toAssistantMessage(content), refusal: fieldsOf(sent.message).refusal },
    finish_reason: FINISH_REASONS.get(String(unified)) ?? raw ?? null,
    logprobs: sent.logprobs,
    prompt_token_ids: sent.prompt_token_ids,
    token_ids: sent.token_ids ?? sent.response_token_ids,
  };
  return { object: "chat.completion", model: modelId, choices: [choice], usage: toUsage(usage), prompt_token_ids };
}

function toUsage(usage: unknown): object | null {
  const { inputTokens, outputTokens, totalTokens } = fieldsOf(usage);
  const [input, output] = [inputTokens, outputTokens].map((count) => (isObject(count) ? count.total : count));
  if (typeof input !== "number" && typeof output !== "number") return null;
  const counts = { prompt_tokens: Number(input ?? 0), completion_tokens: Number(output ?? 0) };
  return { ...counts, total_tokens: totalTokens ?? counts.prompt_tokens + counts.completion_tokens };
}
