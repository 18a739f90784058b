import { canonicalJson } from "../core/json.js";
import type { ModelReply, ReplyTokens } from "../model/reply.js";
import type { Message } from "../records/messages.js";
import type { StoredStep, StoredTokens } from "../records/result.js";

/** Records each model call as what it adds to the one before, so that a rollout's size is linear in its turns. */
export class Trajectory {
  readonly steps: StoredStep[] = [];
  #context: readonly Message[] | undefined;
  #ids: readonly number[] = [];

  /** Takes over the steps of a saved rollout. */
  restore(steps: readonly StoredStep[]): void {
    this.steps.push(...steps);
  }

  /** `prompt` is the rollout's prompt, and `sent` is every message of this model call. */
  record(
    prompt: readonly Message[],
    sent: readonly Message[],
    reply: ModelReply,
    tokens: ReplyTokens | null,
  ): StoredStep {
    const kept = sharedMessages(this.#context ?? prompt, sent);
    this.#context = [...sent, reply.message];
    const step: StoredStep = {
      kept_messages: kept,
      messages: sent.slice(kept),
      reply: reply.message,
      finish_reason: reply.finishReason,
      usage: reply.usage,
      tokens: tokens && this.#newTokens(tokens),
      reward: null,
      advantage: null,
    };
    this.steps.push(step);
    return step;
  }

  #newTokens({ promptIds, completionIds, logprobs }: ReplyTokens): StoredTokens {
    const kept = commonPrefix(this.#ids, promptIds, () => false);
    this.#ids = promptIds.concat(completionIds);
    return {
      kept_tokens: kept,
      prompt_ids: promptIds.slice(kept),
      completion_ids: completionIds,
      completion_logprobs: logprobs,
    };
  }
}

/** How many messages two histories start with in common. */
export function sharedMessages(a: readonly Message[], b: readonly Message[]): number {
  return commonPrefix(a, b, (one, other) => canonicalJson(one) === canonicalJson(other));
}

function commonPrefix<T>(a: readonly T[], b: readonly T[], alike: (a?: T, b?: T) => boolean): number {
  const shorter = Math.min(a.length, b.length);
  let length = 0;
  while (length < shorter && (a[length] === b[length] || alike(a[length], b[length]))) length++;
  return length;
}
