import { recordedReply } from "../../model/reply.js";
import { rebuildCalls } from "../../records/actors.js";
import { savedStopCondition } from "../../records/earlier-rollouts.js";
import { CONTENT_FILTER, isFiltered } from "../../records/finish-reason.js";
import type { Message } from "../../records/messages.js";
import type { StoredResult, StoredStep } from "../../records/result.js";
import { isTokenLimit, type PolicyAnswer, type ReplyLimit, type RequestOptions } from "../policy-turn.js";
import { sharedMessages } from "../trajectory.js";
import { diverged } from "./replay.js";

interface RecordedCall {
  sent: readonly Message[];
  step: StoredStep;
}

/** Answers an agent from a saved trajectory in place of the policy. Each reply is given once, to the same messages. */
export class RecordedConversation {
  readonly #unused: RecordedCall[];
  /** The limit that ended the saved episode. If it prevented a reply, no step records that call. */
  readonly #finalLimit: ReplyLimit | undefined;
  readonly #onReply: (count: number) => void;
  #given = 0;

  /** `onReply` is told how many replies have been given, just before the agent gets the last of them. */
  constructor(saved: StoredResult, onReply: (count: number) => void) {
    this.#onReply = onReply;
    this.#unused = [...rebuildCalls(saved.prompt, saved.trajectory)];
    const stop = savedStopCondition(saved) ?? "";
    this.#finalLimit = isTokenLimit(stop) || stop === CONTENT_FILTER ? stop : undefined;
  }

  get isUsedUp(): boolean {
    return this.#unused.length === 0;
  }

  async ask(messages: readonly Message[], _: RequestOptions, actor: string | null): Promise<PolicyAnswer> {
    const { length } = messages;
    const index = this.#unused.findIndex(
      ({ sent, step }) =>
        (step.actor ?? null) === actor && sent.length === length && sharedMessages(sent, messages) === length,
    );
    const [call] = index < 0 ? [] : this.#unused.splice(index, 1);
    if (call) {
      this.#given++;
      this.#onReply(this.#given);
      return answerOf(call.step);
    }
    if (this.isUsedUp && this.#finalLimit) return { reply: null, limit: this.#finalLimit };
    throw diverged("The agent's request");
  }
}

function answerOf(step: StoredStep): PolicyAnswer {
  const { finish_reason: finishReason, usage } = step;
  const reply = recordedReply(step.reply, finishReason, usage);
  if (isFiltered(finishReason)) return { reply, step, limit: CONTENT_FILTER };
  return { reply, step, limit: finishReason === "length" ? "max_tokens_reached" : null };
}
