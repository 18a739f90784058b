import { z } from "zod";

export const usageSchema = z.object({
  prompt_tokens: z.number(),
  completion_tokens: z.number(),
  total_tokens: z.number(),
  /** Those of `prompt_tokens` that the server read from its prompt cache. */
  cached_tokens: z.number().default(0),
  /** Those of `completion_tokens` that were reasoning. */
  reasoning_tokens: z.number().default(0),
});
