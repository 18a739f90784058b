// Joins the token ids of a trajectory's steps into whole sequences.
import { RollpoolError } from "../core/errors.js";
import { type MessageText, option, words } from "../core/wording.js";
import type { RolloutResult, StoredResult } from "./result.js";

/** Steps of one actor in which each context only extends the one before, so that they form one sequence. */
export interface Stretch {
  actor: string | null;
  firstStep: number;
  ids: number[];
  /** Each of the policy's replies: its place in the trajectory, where it starts in `ids`, and its logprobs. */
  replies: { step: number; start: number; logprobs: ArrayLike<number> }[];
  /** How many ids it shares with the actor's previous stretch, if there is one. */
  forkedAt: number | null;
}

/** Returns the stretches in the order in which they begin. */
export function stretchesOf({ id, trajectory }: Pick<RolloutResult | StoredResult, "id" | "trajectory">): Stretch[] {
  const stretches: Stretch[] = [];
  const latest = new Map<string | null, Stretch>();
  for (const [step, { tokens, actor = null }] of trajectory.entries()) {
    const refuse = (why: MessageText): RollpoolError =>
      new RollpoolError("INVALID_INPUT", words`Step ${step} of the rollout ${id} ${why}`);
    if (!tokens) {
      throw refuse(words`has no token ids. Run with ${option("returnTokens")}, on a server that has return_token_ids.`);
    }
    const { kept_tokens, prompt_ids, completion_ids, completion_logprobs } = tokens;
    let stretch = latest.get(actor);
    if (kept_tokens > (stretch?.ids.length ?? 0) || completion_ids.length !== completion_logprobs.length) {
      throw refuse("has tokens that do not fit together. Pass a whole trajectory, unchanged.");
    }
    // A step that drops part of the context cannot continue the sequence, so it starts a new one.
    if (!stretch || kept_tokens < stretch.ids.length) {
      const forkedAt = stretch ? kept_tokens : null;
      stretch = { actor, firstStep: step, ids: stretch?.ids.slice(0, kept_tokens) ?? [], replies: [], forkedAt };
      stretches.push(stretch);
      latest.set(actor, stretch);
    }
    for (const token of prompt_ids) stretch.ids.push(token);
    stretch.replies.push({ step, start: stretch.ids.length, logprobs: completion_logprobs });
    for (const token of completion_ids) stretch.ids.push(token);
  }
  return stretches;
}
