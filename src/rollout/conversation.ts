import type { Abort } from "../core/abort.js";
import { RollpoolError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import type { ModelReply } from "../model/reply.js";
import type { Message, ToolDefinition } from "../records/messages.js";
import type { StoredStep } from "../records/result.js";
import { Compactor, estimateTokens } from "./compaction.js";
import type { Rollout } from "./rollout.js";

/** What a request has besides its messages. */
export interface Extras {
  tools: ToolDefinition[] | null;
  sampling: JsonObject;
}

export type Limit = "max_tokens_reached" | "max_total_tokens_reached" | "prompt_too_long";
/** A reply, the limit that prevented one, or both if the reply was cut off. */
export type Answer = { reply: ModelReply; step: StoredStep; limit: Limit | null } | { reply: null; limit: Limit };

const CUT_OFF = "Your reply was cut off by the length limit, so nothing in it was acted on. Reply again, more briefly.";

/** Whether the reply at this place was cut off by length, and so never acted on. */
export function wasCutOff(completion: readonly Message[], at: number): boolean {
  return completion[at]?.finish_reason === "length" || completion[at + 1]?.content === CUT_OFF;
}

/** One rollout's policy calls, whoever makes them: each is recorded, and kept within the budget and the context. */
export class Conversation {
  readonly #rollout: Rollout;
  readonly #abort: Abort;
  readonly #compactor: Compactor | undefined;
  #tokensLeft: number;

  constructor(rollout: Rollout, abort: Abort) {
    const { spec, settings } = rollout.group;
    this.#rollout = rollout;
    this.#abort = abort;
    this.#tokensLeft = settings.max_total_tokens ?? Number.POSITIVE_INFINITY;
    this.#compactor =
      spec.compaction &&
      new Compactor(spec.compaction, rollout.episode.context, (messages, extras) => this.#call(messages, extras));
  }

  /** Gets the reply to a history. That may take more calls than one, to compact it or to ask again. */
  turn(history: readonly Message[], extras: Extras): Promise<Answer> {
    const plain = !this.#compactor && !this.#rollout.group.spec.lengthRetries;
    return plain ? this.#call(history, extras) : this.#callUntilWhole(history, extras);
  }

  async #callUntilWhole(history: readonly Message[], extras: Extras): Promise<Answer> {
    const { episode, group } = this.#rollout;
    for (let messages = history, retries = group.spec.lengthRetries ?? 0; ; retries--) {
      const answer = await (this.#compactor?.call(messages, extras) ?? this.#call(messages, extras));
      if (!answer.reply || answer.limit !== "max_tokens_reached" || retries === 0) return answer;
      // Its tool calls are left out: servers refuse a history with arguments that are not whole JSON.
      const added = [
        { role: "assistant", content: answer.reply.message.content || "…" },
        { role: "user", content: CUT_OFF },
      ];
      episode.add(added);
      messages = [...messages, ...added];
    }
  }

  async #call(messages: readonly Message[], extras: Extras): Promise<Answer> {
    if (this.#tokensLeft <= 0) return { reply: null, limit: "max_total_tokens_reached" };
    let reply: ModelReply;
    try {
      reply = await this.#rollout.models.askPolicy(messages, extras, this.#tokensLeft, this.#abort);
    } catch (error) {
      if (RollpoolError.is(error) && error.code === "CONTEXT_OVERFLOW")
        return { reply: null, limit: "prompt_too_long" };
      throw error;
    }
    this.#abort.throwIfAborted();
    const step = this.#rollout.recordStep(messages, reply);
    if (Number.isFinite(this.#tokensLeft))
      this.#tokensLeft -= reply.usage?.total_tokens ?? estimateTokens([...messages, reply.message]);
    if (reply.finishReason !== "length") return { reply, step, limit: null };
    return { reply, step, limit: this.#tokensLeft <= 0 ? "max_total_tokens_reached" : "max_tokens_reached" };
  }
}
