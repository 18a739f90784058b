import { isObject, type Json } from "../core/json.js";
import type { Usage } from "../records/result.js";

export function readUsage(usage: Json | undefined): Usage | null {
  if (!isObject(usage)) return null;
  const count = (value: Json | undefined): number => (Number.isSafeInteger(value) ? Number(value) : 0);
  const prompt_tokens = count(usage.prompt_tokens);
  const completion_tokens = count(usage.completion_tokens);
  return {
    prompt_tokens,
    completion_tokens,
    total_tokens: count(usage.total_tokens) || prompt_tokens + completion_tokens,
  };
}
