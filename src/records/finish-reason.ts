/** The stop condition of a rollout whose last reply the provider's content filter withheld or cut short. */
export const CONTENT_FILTER = "content_filter";

/** Gateways often pass on the name that the provider behind them uses. */
const FILTER_FINISH_REASONS = new Set([
  CONTENT_FILTER,
  // The AI SDK
  "content-filter",
  // Anthropic
  "refusal",
  // Bedrock
  "content_filtered",
  "guardrail_intervened",
  // Gemini
  "safety",
  "recitation",
  "blocklist",
  "prohibited_content",
  "spii",
  "image_safety",
  "image_prohibited_content",
  "image_recitation",
  "model_armor",
  // Zhipu
  "sensitive",
]);

/** Whether a finish reason says that a content filter ended the reply. */
export function isFiltered(finishReason: unknown): boolean {
  if (typeof finishReason !== "string" || finishReason === "stop") return false;
  // Gemini may add the cause after a colon, as in "content_filter: PROHIBITED_CONTENT".
  const [name = ""] = finishReason.split(":");
  return FILTER_FINISH_REASONS.has(name.toLowerCase());
}
