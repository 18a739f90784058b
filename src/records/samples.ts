import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { groupBy } from "../core/maps.js";
import { validate } from "../core/validation.js";
import { type RolloutResult, type StoredResult, withToJson } from "./result.js";
import { type Stretch, stretchesOf } from "./stretches.js";

/** A sequence to train on. Its arrays of tokens are equally long, and `JSON.stringify` writes them as plain ones. */
export interface Sample {
  token_ids: Int32Array;
  /** 1 for a token that the policy sampled; 0 for those of prompts, tools and the environment. */
  loss_mask: Uint8Array;
  /** 0 where the mask is 0. */
  logprobs: Float64Array;
  /** The reward of its actor, or else of the whole rollout. The same goes for `advantage`. */
  reward: number | null;
  advantage: number | null;
  /** Present if a list of rollouts was given. */
  rollout_id?: string;
  /** Null unless the environment names actors. */
  actor: string | null;
  /** The places in the rollout's `trajectory` of the steps whose replies it trains on. */
  steps: number[];
  /** The first place in `token_ids` that differs from the same actor's previous sample. Null in its first. */
  forked_at: number | null;
}

interface SampleOptions {
  /** Divides each advantage by the standard deviation of its group's rewards. It needs whole groups. */
  scaleAdvantages?: boolean;
  /** Gives a truncated rollout's samples a mask of zeros. Its reward still counts in its group's advantages. */
  maskTruncated?: boolean;
}

const optionsSchema = z.strictObject({ scaleAdvantages: z.boolean(), maskTruncated: z.boolean() }).partial();

type Result = RolloutResult | StoredResult;
interface Source extends Pick<Result, "id" | "trajectory" | "reward" | "advantage"> {
  group_id?: string;
  is_truncated?: boolean;
  actors?: Result["actors"];
}

/** Keeps rewards that differ only by rounding from being scaled up to real advantages. */
const MIN_DEVIATION = 1e-6;

/**
 * Makes one sample for each unbroken stretch of an actor's steps, from the ids that the server used. Each sampled token
 * has mask 1 in exactly one sample, after the very context in which it was sampled.
 */
export function toSamples(rollouts: Source | readonly Source[], options?: SampleOptions): Sample[];
/** This form lets `rollouts.flatMap(toSamples)` pass an index, which is ignored. */
export function toSamples(
  result: Pick<RolloutResult | StoredResult, "id" | "trajectory" | "reward" | "advantage">,
): Sample[];
export function toSamples(rollouts: Source | readonly Source[], options: SampleOptions | number = {}): Sample[] {
  const { scaleAdvantages, maskTruncated } =
    typeof options === "number" ? {} : validate(optionsSchema, options, "INVALID_OPTIONS", "toSamples");
  const all = [rollouts].flat();
  const groups = scaleAdvantages ? groupBy(all, ({ group_id }) => group_id) : undefined;
  return all.flatMap((rollout) =>
    stretchesOf(rollout).map((stretch): Sample => {
      const { actor, replies, forkedAt } = stretch;
      const { reward, advantage } = outcomeOf(rollout, actor);
      const group = groups?.get(rollout.group_id);
      return {
        ...arraysOf(maskTruncated && rollout.is_truncated ? { ...stretch, replies: [] } : stretch),
        reward,
        advantage: group && advantage ? advantage / (deviationOf(group, actor) + MIN_DEVIATION) : advantage,
        ...(Array.isArray(rollouts) && { rollout_id: rollout.id }),
        actor,
        steps: replies.map(({ step }) => step),
        forked_at: forkedAt,
      };
    }),
  );
}

function outcomeOf(rollout: Source, actor: string | null): Pick<Sample, "reward" | "advantage"> {
  return (actor !== null && rollout.actors?.[actor]) || rollout;
}

/** The sample standard deviation of an actor's rewards in a group, in which at least one advantage is not 0. */
function deviationOf(group: readonly Source[], actor: string | null): number {
  let count = 0;
  let sum = 0;
  let squares = 0;
  let size = 0;
  for (const rollout of group) {
    const { reward, advantage } = outcomeOf(rollout, actor);
    if (advantage === null) continue;
    count++;
    sum += advantage;
    squares += advantage ** 2;
    size += Math.abs(reward ?? 0);
  }
  // The advantages of a whole group add up to 0, but for rounding.
  if (count < 2 || Math.abs(sum) > 1e-9 * size) {
    throw new RollpoolError(
      "INVALID_INPUT",
      `scaleAdvantages needs whole groups, and the group of ${group[0]?.id} lacks a rollout. Pass all of a batch's rollouts at once.`,
    );
  }
  return Math.sqrt(squares / (count - 1));
}

function arraysOf({ ids, replies }: Stretch): Pick<Sample, "token_ids" | "loss_mask" | "logprobs"> {
  const mask = new Uint8Array(ids.length);
  const allLogprobs = new Float64Array(ids.length);
  for (const { start, logprobs } of replies) {
    mask.fill(1, start, start + logprobs.length);
    allLogprobs.set(logprobs, start);
  }
  return {
    token_ids: withToJson(Int32Array.from(ids)),
    loss_mask: withToJson(mask),
    logprobs: withToJson(allLogprobs),
  };
}
