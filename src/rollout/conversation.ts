import type { Abort } from "../core/abort.js";
import { readLogprobs } from "../model/logprobs.js";
import { type ModelReply, readTokens } from "../model/reply.js";
import { addressedTo } from "../records/actors.js";
import { CONTENT_FILTER, isFiltered } from "../records/finish-reason.js";
import type { Message } from "../records/messages.js";
import { Compactor, estimateTokens } from "./compaction.js";
import type { DrivenRollout } from "./drivers/driver.js";
import { readRefusal } from "./policy-refusal.js";
import { CUT_OFF_NOTICE, type PolicyAnswer, type RequestOptions } from "./policy-turn.js";

/** Makes one rollout's model calls to the policy. It records each, and keeps within the token budget and the context. */
export class Conversation {
  readonly #rollout: DrivenRollout;
  readonly #abort: Abort;
  /** Each actor's history is compacted by itself. */
  #compactors: Map<string | null, Compactor> | undefined;
  #tokensLeft: number;

  constructor(rollout: DrivenRollout, abort: Abort) {
    const { settings } = rollout.group;
    this.#rollout = rollout;
    this.#abort = abort;
    this.#tokensLeft = settings.max_total_tokens ?? Number.POSITIVE_INFINITY;
  }

  /** Gets the policy's reply for one turn. That may take several model calls, to compact the history or to ask again. */
  ask(history: readonly Message[], options: RequestOptions, actor: string | null): Promise<PolicyAnswer> {
    const { compaction, lengthRetries } = this.#rollout.group.spec;
    const takesOneModelCall = !compaction && !lengthRetries;
    return takesOneModelCall ? this.#callModel(history, options, actor) : this.#askUntilWhole(history, options, actor);
  }

  #compactorOf(actor: string | null): Compactor | undefined {
    const { episode, group } = this.#rollout;
    if (!group.spec.compaction) return undefined;
    this.#compactors ??= new Map();
    const compactor =
      this.#compactors.get(actor) ??
      new Compactor(group.spec.compaction, episode.context, (messages, options) =>
        this.#callModel(messages, options, actor),
      );
    this.#compactors.set(actor, compactor);
    return compactor;
  }

  async #askUntilWhole(
    history: readonly Message[],
    options: RequestOptions,
    actor: string | null,
  ): Promise<PolicyAnswer> {
    const compactor = this.#compactorOf(actor);
    const { episode, group } = this.#rollout;
    let messages = history;
    for (let retriesLeft = group.spec.lengthRetries ?? 0; ; retriesLeft--) {
      const answer = await (compactor?.ask(messages, options) ?? this.#callModel(messages, options, actor));
      if (answer.limit !== "max_tokens_reached" || retriesLeft === 0) return answer;
      // The reply's tool calls are left out, because servers refuse a history with arguments that are not whole JSON.
      const added = [
        { role: "assistant", content: answer.reply?.message.content || "…" },
        { role: "user", content: CUT_OFF_NOTICE },
      ];
      episode.add(added.map((message) => addressedTo(actor, message)));
      messages = [...messages, ...added];
    }
  }

  async #callModel(messages: readonly Message[], options: RequestOptions, actor: string | null): Promise<PolicyAnswer> {
    if (this.#tokensLeft <= 0) return { reply: null, limit: "max_total_tokens_reached" };
    const { episode, group, models, trajectory } = this.#rollout;
    let reply: ModelReply;
    try {
      reply = await models.askPolicy(messages, options, this.#tokensLeft, this.#abort);
    } catch (error) {
      const refusal = readRefusal(error, trajectory.steps.length > 0);
      if (!refusal) throw error;
      this.#rollout.recordRefusal(refusal.warning);
      return { reply: null, limit: refusal.limit };
    }
    this.#abort.throwIfAborted();
    this.#rollout.recordRefusal(undefined);
    const tokens = group.settings.return_tokens ? readTokens(reply) : null;
    const step = trajectory.record(episode.prompt, messages, reply, tokens, actor);
    const logprobs = options.sampling.logprobs ? readLogprobs(reply) : undefined;
    if (logprobs) step.logprobs = logprobs;
    episode.showPolicyCalls(trajectory.steps);
    if (Number.isFinite(this.#tokensLeft)) {
      this.#tokensLeft -= reply.usage?.total_tokens ?? estimateTokens([...messages, reply.message]);
    }
    if (isFiltered(reply.finishReason)) return { reply, step, limit: CONTENT_FILTER };
    if (reply.finishReason !== "length") return { reply, step, limit: null };
    return { reply, step, limit: this.#tokensLeft <= 0 ? "max_total_tokens_reached" : "max_tokens_reached" };
  }
}
