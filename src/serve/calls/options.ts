// The options that a client may set. None names a file, a variable or a header of the host.
import { z } from "zod";
import { jsonObjectSchema } from "../../core/json.js";
import { wholeNumber } from "../../core/validation.js";
import { batchOptionsSchema } from "../../run/feed/options.js";
import { streamOptionsSchema } from "../../run/options.js";

const own = streamOptionsSchema.shape;
const name = z.string().min(1).max(1000);

export const modelSchema = z.strictObject({
  name,
  base_url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).max(4000),
  /** Asks for a relay even if the URL is allowed, as a caller with headers of its own must. */
  relay: z.boolean().default(false),
});
export type WireModel = z.output<typeof modelSchema>;

export const callSchema = z.strictObject({
  model: z.union([name, modelSchema]).optional(),
  models: z.record(name, modelSchema).default({}),
  sampling_args: jsonObjectSchema.optional(),
  timeout_ms: own.timeoutMs,
  max_model_retries: own.maxModelRetries,
  max_total_tokens: own.maxTotalTokens,
  return_tokens: own.returnTokens,
  requests_per_minute: own.requestsPerMinute,
  env_seed: own.envSeed,
  state_columns: z.array(name).max(1000).default([]),
});

/** A feed plans this far ahead at once, in the host's memory and on the loop that all its clients share. */
const rollouts = wholeNumber(1, 65_536);

const inflight = {
  max_concurrent: rollouts.optional(),
  min_inflight: rollouts.optional(),
  initial_inflight: rollouts.optional(),
  max_inflight: rollouts.optional(),
};

const feed = batchOptionsSchema.shape;
export const batchesSchema = callSchema.extend({
  ...inflight,
  batch_size: rollouts,
  rollouts_per_example: feed.rolloutsPerExample,
  max_off_policy_steps: feed.maxOffPolicySteps,
  drop_zero_advantage: feed.dropZeroAdvantage,
  max_unusable_groups: feed.maxUnusableGroups,
  shuffle_seed: feed.shuffleSeed,
  policy_version: feed.policyVersion,
  position: feed.position,
});

export const scoreSchema = callSchema.extend({
  ...inflight,
  pass_threshold: own.passThreshold,
  deadline_ms: own.deadlineMs,
});

export const selectionSchema = z.strictObject({
  split: own.split,
  shuffle: own.shuffle,
  shuffle_seed: own.shuffleSeed,
  num_examples: own.numExamples,
});

export const evaluateSchema = scoreSchema.extend({
  ...selectionSchema.shape,
  rollouts_per_example: own.rolloutsPerExample,
  order: own.order,
});

/** Checked options under the library's names. Values, such as `sampling_args`, keep their own keys. */
export function camelCased(options: object): object {
  const rename = (key: string): string => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(options).map(([key, value]) => [rename(key), value]));
}
