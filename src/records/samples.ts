import { RollpoolError } from "../core/errors.js";
import { type MessageText, option, words } from "../core/wording.js";
import { type RolloutResult, type StoredResult, withToJson } from "./result.js";

/** A sequence to train on. Its arrays are equally long, and `JSON.stringify` writes them as plain ones. */
export interface Sample {
  token_ids: Int32Array;
  /** 1 for a token that the policy sampled; 0 for those of prompts, tools and the environment. */
  loss_mask: Uint8Array;
  /** 0 where the mask is 0. */
  logprobs: Float64Array;
  /** The reward of the whole rollout, as `advantage` is its advantage. */
  reward: number | null;
  advantage: number | null;
}

type Source = Pick<RolloutResult | StoredResult, "id" | "trajectory" | "reward" | "advantage">;

/** Consecutive steps in which each context only extends the one before, so that they form one sequence. */
interface Stretch {
  ids: number[];
  /** Where each of the policy's replies starts in `ids`, with its logprobs. */
  sampled: { start: number; logprobs: ArrayLike<number> }[];
}

/**
 * Makes one sample for each unbroken stretch of a trajectory, from the ids that the server used. Each sampled token has
 * mask 1 in exactly one sample, after the very context in which it was sampled.
 */
export function toSamples({ id, trajectory, reward, advantage }: Source): Sample[] {
  const stretches: Stretch[] = [];
  for (const [index, { tokens }] of trajectory.entries()) {
    const refuse = (why: MessageText): RollpoolError =>
      new RollpoolError("INVALID_INPUT", words`Step ${index} of the rollout ${id} ${why}`);
    if (!tokens) {
      throw refuse(words`has no token ids. Run with ${option("returnTokens")}, on a server that has return_token_ids.`);
    }
    const { kept_tokens, prompt_ids, completion_ids, completion_logprobs } = tokens;
    let stretch = stretches.at(-1);
    if (kept_tokens > (stretch?.ids.length ?? 0) || completion_ids.length !== completion_logprobs.length) {
      throw refuse("has tokens that do not fit together. Pass a whole trajectory, unchanged.");
    }
    // A step that drops part of the context cannot continue the sequence, so it starts a new one.
    if (!stretch || kept_tokens < stretch.ids.length) {
      stretch = { ids: stretch?.ids.slice(0, kept_tokens) ?? [], sampled: [] };
      stretches.push(stretch);
    }
    for (const token of prompt_ids) stretch.ids.push(token);
    stretch.sampled.push({ start: stretch.ids.length, logprobs: completion_logprobs });
    for (const token of completion_ids) stretch.ids.push(token);
  }
  return stretches.map((stretch) => ({ ...arraysOf(stretch), reward, advantage }));
}

function arraysOf({ ids, sampled }: Stretch): Pick<Sample, "token_ids" | "loss_mask" | "logprobs"> {
  const mask = new Uint8Array(ids.length);
  const allLogprobs = new Float64Array(ids.length);
  for (const { start, logprobs } of sampled) {
    mask.fill(1, start, start + logprobs.length);
    allLogprobs.set(logprobs, start);
  }
  return {
    token_ids: withToJson(Int32Array.from(ids)),
    loss_mask: withToJson(mask),
    logprobs: withToJson(allLogprobs),
  };
}
