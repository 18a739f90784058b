import { isObject, type Json } from "../core/json.js";
import type { TokenLogprob } from "../records/result.js";
import type { ModelReply } from "./reply.js";

/** Reads a reply's logprobs in OpenAI's form. Returns nothing unless every token has one, so that no sum is partial. */
export function readLogprobs({ choice }: ModelReply): TokenLogprob[] | undefined {
  const entries = isObject(choice.logprobs) ? choice.logprobs.content : undefined;
  if (!Array.isArray(entries)) return undefined;
  const logprobs: TokenLogprob[] = [];
  for (const entry of entries) {
    const chosen = readEntry(entry);
    if (!chosen) return undefined;
    const others = isObject(entry) && Array.isArray(entry.top_logprobs) ? entry.top_logprobs : [];
    logprobs.push({ ...chosen, top_logprobs: others.flatMap((other) => readEntry(other) ?? []) });
  }
  return logprobs;
}

function readEntry(entry: Json): Omit<TokenLogprob, "top_logprobs"> | undefined {
  if (!isObject(entry) || typeof entry.logprob !== "number" || !Number.isFinite(entry.logprob)) return undefined;
  return { token: typeof entry.token === "string" ? entry.token : "", logprob: entry.logprob };
}
