import { RollpoolError } from "../core/errors.js";
import { cloneJson } from "../core/json.js";
import type { CheckedCompaction } from "../env/kinds/turns.js";
import type { RunContext } from "../records/context.js";
import { CONTENT_FILTER } from "../records/finish-reason.js";
import { appendText, type Message } from "../records/messages.js";
import { afterThinking } from "../scoring/thinking.js";
import type { PolicyAnswer, RequestOptions } from "./policy-turn.js";
import { sharedMessages } from "./trajectory.js";

const ASK_FOR_SUMMARY =
  "Before going on, write a summary that will replace this conversation. You will still see the task. Include what you have done, what you have learnt, and what remains. Call no tool.";
const GO_ON = "That summary replaces the earlier turns. Go on.";

const NOTHING_COUNTED = { messages: 0, tokens: 0 };

/** Estimates the tokens of messages that no server has counted, at four characters a token. */
export function estimateTokens(messages: readonly Message[]): number {
  return messages.length === 0 ? 0 : Math.ceil(JSON.stringify(messages).length / 4);
}

type CallModel = (messages: readonly Message[], options: RequestOptions) => Promise<PolicyAnswer>;

/**
 * Shortens a long history for the policy. The policy is sent a view of it: the task word for word, a summary of the
 * middle, and the latest exchange.
 */
export class Compactor {
  readonly #settings: CheckedCompaction;
  readonly #context: RunContext;
  readonly #callModel: CallModel;
  /** The start of the history, and the messages that stand for it. */
  #replaced: { history: readonly Message[]; by: readonly Message[] } = { history: [], by: [] };
  /** The server's count for this many messages at the start of the view. */
  #counted = NOTHING_COUNTED;

  constructor(settings: CheckedCompaction, context: RunContext, callModel: CallModel) {
    this.#settings = settings;
    this.#context = context;
    this.#callModel = callModel;
  }

  async ask(history: readonly Message[], options: RequestOptions): Promise<PolicyAnswer> {
    let view = this.#view(history);
    const isTooLong = this.#tokensIn(view) > this.#settings.aboveTokens;
    if (isTooLong) view = (await this.#compact(history, options)) ?? view;
    let answer = await this.#callModel(view, options);
    if (!isTooLong && answer.limit === "prompt_too_long") {
      // The model's context is smaller than `aboveTokens`, so the history is compacted after all.
      const shorter = await this.#compact(history, options);
      if (shorter) {
        view = shorter;
        answer = await this.#callModel(view, options);
      }
    }
    const usage = answer.reply?.usage;
    this.#counted = usage ? { messages: view.length + 1, tokens: usage.total_tokens } : NOTHING_COUNTED;
    return answer;
  }

  /** Takes the server's count as far as it goes, and estimates the rest. */
  #tokensIn(view: readonly Message[]): number {
    const counted = view.length < this.#counted.messages ? NOTHING_COUNTED : this.#counted;
    return counted.tokens + estimateTokens(view.slice(counted.messages));
  }

  /** Applies the latest summary, unless an agent has sent a history that does not start with what was summarised. */
  #view(history: readonly Message[]): readonly Message[] {
    const { history: start, by } = this.#replaced;
    return sharedMessages(start, history) === start.length ? [...by, ...history.slice(start.length)] : history;
  }

  /** Resolves to the new view, or undefined if there is nothing to summarise or no summary came. */
  async #compact(history: readonly Message[], options: RequestOptions): Promise<readonly Message[] | undefined> {
    const isReply = ({ role }: Message): boolean => role === "assistant";
    const { prompt } = this.#context;
    // A prompt's own assistant messages are examples, and part of the task.
    const from = sharedMessages(prompt, history);
    const taskEnd = history.findIndex((message, at) => at >= from && isReply(message));
    const latest = history.findLastIndex(isReply);
    if (taskEnd < 0 || latest <= taskEnd) return undefined;
    const earlier = history.slice(0, latest);
    const summary = await this.#summarise(this.#view(earlier), options);
    if (!summary.trim()) return undefined;
    const by = [
      ...history.slice(0, taskEnd),
      { role: "assistant", content: summary },
      { role: "user", content: GO_ON },
    ];
    this.#replaced = { history: earlier, by };
    return [...by, ...history.slice(latest)];
  }

  async #summarise(messages: readonly Message[], { tools, sampling }: RequestOptions): Promise<string> {
    const { summarize } = this.#settings;
    if (summarize) {
      const summary = await summarize(cloneJson([...messages]), this.#context);
      if (typeof summary === "string") return summary;
      throw new RollpoolError("ENV_ERROR", "compaction.summarize must return text.");
    }
    // Some servers refuse a history of tool calls unless the tools come too.
    const { tool_choice: _, response_format: __, ...plain } = sampling;
    const options = { tools, sampling: tools?.length ? { ...plain, tool_choice: "none" } : plain };
    const { reply, limit } = await this.#callModel(appendText(messages, ASK_FOR_SUMMARY), options);
    // What a filter lets through may be a fragment or a notice, which must not replace the history.
    if (limit === CONTENT_FILTER) return "";
    // The model's thinking is dropped, since it would fill the room that the summary is meant to free.
    return afterThinking(reply?.message.content ?? "").trim();
  }
}
