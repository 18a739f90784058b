import { canonicalJson } from "../core/json.js";
import type { ModelReply, ReplyTokens } from "../model/reply.js";
import type { Message } from "../records/messages.js";
import type { StoredStep, StoredTokens } from "../records/result.js";

/** All that an actor's latest model call was sent and answered with. */
interface LatestCall {
  messages: readonly Message[];
  ids: readonly number[];
}

/** Records each model call as what it adds to the same actor's last, so that a rollout's size is linear in its turns. */
export class Trajectory {
  readonly steps: StoredStep[] = [];
  readonly #latest = new Map<string | null, LatestCall>();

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
    actor: string | null = null,
  ): StoredStep {
    const latest = this.#latest.get(actor) ?? { messages: prompt, ids: [] };
    const kept = sharedMessages(latest.messages, sent);
    const ids = tokens ? tokens.promptIds.concat(tokens.completionIds) : latest.ids;
    this.#latest.set(actor, { messages: [...sent, reply.message], ids });
    const step: StoredStep = {
      kept_messages: kept,
      messages: sent.slice(kept),
      reply: reply.message,
      finish_reason: reply.finishReason,
      usage: reply.usage,
      tokens: tokens && newTokens(latest.ids, tokens),
      reward: null,
      advantage: null,
      policy_version: reply.policyVersion ?? null,
      actor,
    };
    this.steps.push(step);
    return step;
  }
}

function newTokens(before: readonly number[], { promptIds, completionIds, logprobs }: ReplyTokens): StoredTokens {
  const kept = commonPrefix(before, promptIds, () => false);
  return {
    kept_tokens: kept,
    prompt_ids: promptIds.slice(kept),
    completion_ids: completionIds,
    completion_logprobs: logprobs,
  };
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
