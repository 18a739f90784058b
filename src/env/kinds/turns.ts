import { z } from "zod";
import { functionOf, wholeNumber } from "../../core/validation.js";
import type { Context, MaybePromise, RunContext } from "../../records/context.js";
import type { Message } from "../../records/messages.js";

/** The options of every kind that can have more than one turn. */
export interface TurnOptions<S, R, M extends string> {
  /** The most turns in a rollout. 0 or more; default 1,000, and 100 for a `ToolEnv`. */
  maxTurns?: number;
  /** Replaces the middle of a long conversation with a summary. The task stays word for word. */
  compaction?: {
    aboveTokens: number;
    /** Default: the policy writes the summary. */
    summarize?: (messages: Message[], context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<string>;
  };
  /** How many times in a row to ask again after a reply is cut off by length. Default 0, which ends the rollout. */
  lengthRetries?: number;
}

const compactionSchema = z.strictObject({
  aboveTokens: wholeNumber(1),
  summarize: functionOf<(messages: Message[], context: RunContext) => unknown>().optional(),
});
export type CheckedCompaction = z.infer<typeof compactionSchema>;

export const turnOptions = {
  maxTurns: wholeNumber(0).default(1000),
  compaction: compactionSchema.optional(),
  lengthRetries: wholeNumber(0).default(0),
};
