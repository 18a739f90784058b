// What the policy is asked in one turn, and what can come of it.

import type { JsonObject } from "../core/json.js";
import type { ModelReply } from "../model/reply.js";
import { CONTENT_FILTER } from "../records/finish-reason.js";
import type { Message, ToolDefinition } from "../records/messages.js";
import type { StoredStep } from "../records/result.js";

/** What a chat request holds besides its messages. */
export interface RequestOptions {
  tools: ToolDefinition[] | null;
  sampling: JsonObject;
}

const TOKEN_LIMITS = ["max_tokens_reached", "max_total_tokens_reached", "prompt_too_long"] as const;
/** The stop conditions of a policy that ran out of tokens or context. They mark a rollout as truncated. */
export type TokenLimit = (typeof TOKEN_LIMITS)[number];

export function isTokenLimit(stopCondition: string): stopCondition is TokenLimit {
  return TOKEN_LIMITS.some((limit) => limit === stopCondition);
}

/** The stop conditions that keep a reply from being whole. They are scored. */
export type ReplyLimit = TokenLimit | typeof CONTENT_FILTER;

/** A reply, the limit that prevented one, or both if the reply was cut off or filtered. */
export type PolicyAnswer =
  { reply: ModelReply; step: StoredStep; limit: ReplyLimit | null } | { reply: null; limit: ReplyLimit };

/** What the policy is told before it is asked again for a reply that was cut off. */
export const CUT_OFF_NOTICE =
  "Your reply was cut off by the length limit, so nothing in it was acted on. Reply again, more briefly.";

/** Whether the reply at this index was cut off by length or by a content filter, and so never acted on. */
export function wasCutOff(completion: readonly Message[], index: number): boolean {
  const mark = completion[index]?.finish_reason;
  return mark === "length" || mark === CONTENT_FILTER || completion[index + 1]?.content === CUT_OFF_NOTICE;
}
