// The options that a client may set. None names a variable or a header of the host, and only `run_dir` names a folder.
import { z } from "zod";
import { jsonObjectSchema } from "../../core/json.js";
import { wholeNumber } from "../../core/validation.js";
import { batchOptionsSchema } from "../../run/feed/options.js";
import { restOptionsSchema } from "../../run/feed/pass-rates.js";
import { changesSchema } from "../../run/feed/steering.js";
import { streamOptionsSchema } from "../../run/options.js";

const streamOptions = streamOptionsSchema.shape;
const name = z.string().min(1).max(1000);

const modelSchema = z.strictObject({
  name,
  base_url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).max(4000),
  /** Has model calls relayed even if the host may call the URL. A client that sends its own headers needs this. */
  relay: z.boolean().default(false),
  price: streamOptions.price,
  /** Has the workers call the URL with these. Only an owned host takes them. */
  credentials: z.strictObject({ api_key: z.string(), headers: z.record(name, z.string()) }).optional(),
});
export type WireModel = z.output<typeof modelSchema>;

export const callSchema = z.strictObject({
  model: z.union([name, modelSchema]).optional(),
  models: z.record(name, modelSchema).default({}),
  price: streamOptions.price,
  sampling_args: jsonObjectSchema.optional(),
  timeout_ms: streamOptions.timeoutMs,
  max_model_retries: streamOptions.maxModelRetries,
  outage_timeout_ms: streamOptions.outageTimeoutMs,
  request_timeout_ms: streamOptions.requestTimeoutMs,
  max_total_tokens: streamOptions.maxTotalTokens,
  return_tokens: streamOptions.returnTokens,
  requests_per_minute: streamOptions.requestsPerMinute,
  env_seed: streamOptions.envSeed,
  state_columns: z.array(name).max(1000).default([]),
});

/** These counts are capped because a feed prepares that many rollouts at once, on the host's shared event loop. */
const rolloutCount = wholeNumber(1, 65_536);

const inflight = {
  max_concurrent: rolloutCount.optional(),
  min_inflight: rolloutCount.optional(),
  initial_inflight: rolloutCount.optional(),
  max_inflight: rolloutCount.optional(),
};

const changes = changesSchema.shape;
const wireChangesSchema = z.strictObject({
  ratios: changes.ratios,
  sampling_args: jsonObjectSchema.optional(),
  model: changes.model,
  retire: changes.retire,
});
/** `call` is the id of a `batches` call on the same connection. */
export const steerSchema = z.strictObject({ call: wholeNumber(0), changes: wireChangesSchema });

const rest = restOptionsSchema.shape;
const restSchema = z.strictObject({ after_groups: rest.afterGroups, passes: rest.passes }).transform(camelCased);

const feedOptions = batchOptionsSchema.shape;
export const batchesSchema = callSchema.extend({
  ...inflight,
  batch_size: rolloutCount,
  rollouts_per_example: feedOptions.rolloutsPerExample,
  max_off_policy_steps: feedOptions.maxOffPolicySteps,
  drop_zero_advantage: feedOptions.dropZeroAdvantage,
  max_unusable_groups: feedOptions.maxUnusableGroups,
  shuffle_seed: feedOptions.shuffleSeed,
  rest_tasks: z.union([z.boolean(), restSchema], "must be true, false or { after_groups, passes }").optional(),
  reseed_each_pass: feedOptions.reseedEachPass,
  /** The changes that the client made before it asked for a batch. */
  early_changes: z.array(wireChangesSchema).default([]),
  /** The policy versions that it set by then. Unlike `policy_version`, they may not go back from the saved one. */
  early_versions: z.array(wholeNumber(0)).default([]),
  policy_version: feedOptions.policyVersion,
  position: feedOptions.position,
  pass_threshold: feedOptions.passThreshold,
  run_dir: feedOptions.runDir,
  resume: feedOptions.resume,
  accept_changes: feedOptions.acceptChanges,
});

export const scoreSchema = callSchema.extend({
  ...inflight,
  pass_threshold: streamOptions.passThreshold,
  deadline_ms: streamOptions.deadlineMs,
  max_cost_usd: streamOptions.maxCostUsd,
});

export const selectionSchema = z.strictObject({
  split: streamOptions.split,
  sources: streamOptions.sources,
  held_out: streamOptions.heldOut,
  shuffle: streamOptions.shuffle,
  shuffle_seed: streamOptions.shuffleSeed,
  num_examples: streamOptions.numExamples,
});

export const evaluateSchema = scoreSchema.extend({
  ...selectionSchema.shape,
  ids: streamOptions.ids,
  rollouts_per_example: streamOptions.rolloutsPerExample,
  order: streamOptions.order,
});

/** Renames checked options to the library's names. Values, such as `sampling_args`, keep their own keys. */
export function camelCased(options: object): object {
  const rename = (key: string): string => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(options).map(([key, value]) => [rename(key), value]));
}
