// Turns an AI SDK model's token counts into OpenAI's, in which the details are parts of the two totals.
import { isObject } from "../../core/json.js";

interface Counts {
  input: unknown;
  output: unknown;
  cacheRead: unknown;
  cacheWrite: unknown;
  reasoning: unknown;
}

export function toUsage(usage: unknown, providerMetadata: unknown): object | null {
  if (!isObject(usage)) return null;
  const { inputTokens, outputTokens } = usage;
  const counts =
    isObject(inputTokens) && isObject(outputTokens)
      ? nestedCounts(inputTokens, outputTokens)
      : flatCounts(usage, providerMetadata);
  if (typeof counts.input !== "number" && typeof counts.output !== "number") return null;
  const prompt_tokens = count(counts.input);
  const completion_tokens = count(counts.output);
  return {
    prompt_tokens,
    completion_tokens,
    total_tokens: Math.max(count(usage.totalTokens), prompt_tokens + completion_tokens),
    prompt_tokens_details: { cached_tokens: count(counts.cacheRead), cache_write_tokens: count(counts.cacheWrite) },
    completion_tokens_details: { reasoning_tokens: count(counts.reasoning) },
  };
}

/** From specification v3 on, each total includes its details. */
function nestedCounts(input: Record<string, unknown>, output: Record<string, unknown>): Counts {
  const { cacheRead, cacheWrite } = input;
  return { input: input.total, output: output.total, cacheRead, cacheWrite, reasoning: output.reasoning };
}

/** Specification v2 passes on each server's own totals. Anthropic's leave out the cache, and Google's the reasoning. */
function flatCounts(usage: Record<string, unknown>, providerMetadata: unknown): Counts {
  const { anthropic, google } = isObject(providerMetadata) ? providerMetadata : {};
  const { inputTokens, outputTokens, cachedInputTokens: cacheRead, reasoningTokens: reasoning } = usage;
  const cacheWrite = isObject(anthropic) ? anthropic.cacheCreationInputTokens : undefined;
  return {
    input: anthropic ? count(inputTokens) + count(cacheRead) + count(cacheWrite) : inputTokens,
    output: google && reasoning ? count(outputTokens) + count(reasoning) : outputTokens,
    cacheRead,
    cacheWrite,
    reasoning,
  };
}

function count(value: unknown): number {
  return typeof value === "number" ? value : 0;
}
