import type { Message } from "../../records/messages.js";
import { estimateTokens } from "../compaction.js";
import type { ChatRequest } from "./dialects/dialect.js";

/** About what a large image costs. The length of its base64 says nothing of that. */
const TOKENS_PER_MEDIUM = 1600;

/** Estimates a request's tokens. Few servers can count them without being paid for a reply. */
export function estimateRequestTokens({ messages, tools }: ChatRequest): number {
  let mediaCount = 0;
  const texts = messages.map((message): Message => {
    if (!Array.isArray(message.content)) return message;
    const content = message.content.filter(({ type }) => type === "text");
    mediaCount += message.content.length - content.length;
    return { ...message, content };
  });
  if (tools) texts.push({ role: "system", content: JSON.stringify(tools) });
  return estimateTokens(texts) + mediaCount * TOKENS_PER_MEDIUM;
}
