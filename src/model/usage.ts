// Reads token counts, which servers name and add up in different ways, into one meaning: `prompt_tokens` includes the
// cached tokens, and `completion_tokens` includes the reasoning tokens.
import { isObject, type Json, type JsonObject } from "../core/json.js";
import type { Usage } from "../records/result.js";

export function readUsage(usage: Json | undefined): Usage | null {
  if (!isObject(usage)) return null;
  let prompt = countOf(usage.prompt_tokens);
  let completion = countOf(usage.completion_tokens);
  let reasoning = readReasoning(usage);
  const cached = readCacheReads(usage);
  const total = countOf(usage.total_tokens);

  const onlyInTotal = prompt > 0 ? total - prompt - completion : 0;
  if (onlyInTotal > 0 && onlyInTotal !== reasoning && onlyInTotal === cached + readCacheWrites(usage)) {
    // A gateway may pass on Anthropic's count of the prompt, which leaves out what was read from or written to its cache.
    prompt += onlyInTotal;
  } else if (onlyInTotal > 0) {
    // xAI and Gemini count reasoning in the total alone, and bill it as output. Gemini does not name it at all.
    completion += onlyInTotal;
    reasoning ||= onlyInTotal;
  } else if (total === 0 && reasoning > completion) {
    completion += reasoning;
  }

  return {
    prompt_tokens: prompt,
    completion_tokens: completion,
    total_tokens: total || prompt + completion,
    cached_tokens: Math.min(cached, prompt),
    reasoning_tokens: Math.min(reasoning, completion),
  };
}

/** How many of the prompt's tokens the server wrote to its cache. They can cost more than other input. */
export function readCacheWrites(usage: Json | undefined): number {
  if (!isObject(usage)) return 0;
  // The second name is Anthropic's, which LiteLLM passes on.
  return detailOf(usage.prompt_tokens_details, "cache_write_tokens") || countOf(usage.cache_creation_input_tokens);
}

function readCacheReads(usage: JsonObject): number {
  // These are the names of OpenAI, DeepSeek, Moonshot and Anthropic, in that order.
  return (
    detailOf(usage.prompt_tokens_details, "cached_tokens") ||
    countOf(usage.prompt_cache_hit_tokens) ||
    countOf(usage.cached_tokens) ||
    countOf(usage.cache_read_input_tokens)
  );
}

function readReasoning(usage: JsonObject): number {
  // The second name is SGLang's.
  return detailOf(usage.completion_tokens_details, "reasoning_tokens") || countOf(usage.reasoning_tokens);
}

function detailOf(details: Json | undefined, name: string): number {
  return isObject(details) ? countOf(details[name]) : 0;
}

function countOf(value: Json | undefined): number {
  return typeof value === "number" && Number.isSafeInteger(value) && value > 0 ? value : 0;
}
