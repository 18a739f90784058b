import { RollpoolError } from "../core/errors.js";
import { cloneJson } from "../core/json.js";
import type { CheckedCompaction } from "../env/kinds/turns.js";
import type { RunContext } from "../records/context.js";
import { appendText, type Message } from "../records/messages.js";
import { afterThinking } from "../scoring/markup.js";
import type { Answer, Extras } from "./conversation.js";
import { sharedMessages } from "./trajectory.js";

const ASK_FOR_SUMMARY =
  "Before going on, write a summary that will replace this conversation. You will still see the task. Include what you have done, what you have learnt, and what remains. Call no tool.";
const GO_ON = "That summary replaces the earlier turns. Go on.";

/** For text that no server has counted. */
export function estimateTokens(messages: readonly Message[]): number {
  return messages.length === 0 ? 0 : Math.ceil(JSON.stringify(messages).length / 4);
}

type Call = (messages: readonly Message[], extras: Extras) => Promise<Answer>;

/** Shows the policy a long history as: the task untouched, a summary of the middle, and the latest exchange. */
export class Compactor {
  readonly #options: CheckedCompaction;
  readonly #context: RunContext;
  readonly #call: Call;
  /** The start of the history, and the messages that stand for it. */
  #replaced: { history: readonly Message[]; by: readonly Message[] } = { history: [], by: [] };
  /** The server's count for this many messages at the start of the view. */
  #counted = { messages: 0, tokens: 0 };

  constructor(options: CheckedCompaction, context: RunContext, call: Call) {
    this.#options = options;
    this.#context = context;
    this.#call = call;
  }

  async call(history: readonly Message[], extras: Extras): Promise<Answer> {
    let view = this.#view(history);
    const { messages, tokens } = view.length < this.#counted.messages ? { messages: 0, tokens: 0 } : this.#counted;
    const tooLong = tokens + estimateTokens(view.slice(messages)) > this.#options.aboveTokens;
    if (tooLong) view = (await this.#compact(history, extras)) ?? view;
    let answer = await this.#call(view, extras);
    // The model's context may be smaller than the author thought.
    const shorter = !tooLong && answer.limit === "prompt_too_long" && (await this.#compact(history, extras));
    if (shorter) [view, answer] = [shorter, await this.#call(shorter, extras)];
    const usage = answer.reply?.usage;
    this.#counted = usage ? { messages: view.length + 1, tokens: usage.total_tokens } : { messages: 0, tokens: 0 };
    return answer;
  }

  /** An agent may send a history that does not go on from the one that was summarised. */
  #view(history: readonly Message[]): readonly Message[] {
    const { history: start, by } = this.#replaced;
    return sharedMessages(start, history) === start.length ? [...by, ...history.slice(start.length)] : history;
  }

  /** The new view, or undefined if there is nothing to summarise or no summary came. */
  async #compact(history: readonly Message[], extras: Extras): Promise<readonly Message[] | undefined> {
    const isReply = ({ role }: Message): boolean => role === "assistant";
    const { prompt } = this.#context;
    // A prompt's own assistant messages are examples, and part of the task.
    const from = sharedMessages(prompt, history);
    const taskEnd = history.findIndex((message, at) => at >= from && isReply(message));
    const latest = history.findLastIndex(isReply);
    if (taskEnd < 0 || latest <= taskEnd) return undefined;
    const earlier = history.slice(0, latest);
    const summary = await this.#summarise(this.#view(earlier), extras);
    if (!summary.trim()) return undefined;
    const by = [
      ...history.slice(0, taskEnd),
      { role: "assistant", content: summary },
      { role: "user", content: GO_ON },
    ];
    this.#replaced = { history: earlier, by };
    return [...by, ...history.slice(latest)];
  }

  async #summarise(messages: readonly Message[], { tools, sampling }: Extras): Promise<string> {
    const { summarize } = this.#options;
    if (summarize) {
      const summary = await summarize(cloneJson([...messages]), this.#context);
      if (typeof summary === "string") return summary;
      throw new RollpoolError("ENV_ERROR", "compaction.summarize must return text.");
    }
    // Some servers refuse a history of tool calls unless the tools come too.
    const { tool_choice: _, response_format: __, ...plain } = sampling;
    const extras = { tools, sampling: tools?.length ? { ...plain, tool_choice: "none" } : plain };
    const { reply } = await this.#call(appendText(messages, ASK_FOR_SUMMARY), extras);
    // Thinking would fill the room that was just made, and thinking that was cut off is no summary.
    return afterThinking(reply?.message.content ?? "").trim();
  }
}
