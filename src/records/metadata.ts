import { z } from "zod";
import { jsonObjectSchema } from "../core/json.js";
import { envFileSchema } from "./env-files.js";
import { tariffSchema } from "./price.js";
import { type RolloutResult, tokenUsageSchema, warningSchema } from "./result.js";
import { strayErrorSchema } from "./stray-error.js";

export const FORMAT_VERSION = 1;

const counts = z.record(z.string(), z.number());

export const figuresSchema = z.object({
  num_examples: z.number(),
  num_rollouts: z.number(),
  num_errors: z.number(),
  /** The mean of per-example means, over scored rollouts. */
  avg_reward: z.number().nullable(),
  /** The standard error of `avg_reward`, over those means. It is null with fewer than two examples. */
  stderr: z.number().nullable(),
  avg_reward_errors_as_zero: z.number().nullable(),
  /** The mean of each metric, over the rollouts that have that metric. */
  avg_metrics: z.record(z.string(), z.number().nullable()),
  /** Keyed by k. Only groups whose rollouts were all scored count. */
  pass_at_k: counts,
  /** pass^k: the chance that all of k rollouts pass. Release 0.1.0 kept none. */
  pass_all_k: counts.default({}),
  /** For each k, how many examples its two rates cover. Release 0.1.0 kept none. */
  pass_examples: counts.default({}),
});
export type Figures = z.infer<typeof figuresSchema>;

/** In US dollars. Null if a price is unknown, or a server reported no usage. */
const costSchema = z.number().nullable().default(null);

export const statisticsSchema = figuresSchema.extend({
  sources: z.record(z.string(), figuresSchema.extend({ cost_usd: costSchema })),
  num_truncated: z.number(),
  stop_conditions: counts,
  /** Failed rollouts by error code. */
  errors: counts,
  warnings: z.array(warningSchema.extend({ count: z.number() })),
  /** A bar for each reward (`from` equals `to`) when there are few, else equal bins. */
  reward_histogram: z.array(z.object({ from: z.number(), to: z.number(), count: z.number() })),
  usage: tokenUsageSchema,
  /** Model calls that the cache answered. Their tokens are in `usage` too. */
  cache_hits: z.number().default(0),
  cost_usd: costSchema,
  /** For `policy`, and for each other model by its name. */
  cost_usd_by_role: z.record(z.string(), costSchema).default({}),
  /** The model calls whose replies no result holds. They are part of `usage` and `cost_usd` too. */
  discarded: z
    .object({ calls: z.number(), usage: tokenUsageSchema, cost_usd: costSchema })
    .default(() => ({ calls: 0, usage: { policy: null, models: {} }, cost_usd: null })),
});
export type Statistics = z.infer<typeof statisticsSchema>;

const timeSpentSchema = z.object({
  model_ms: z.number(),
  env_ms: z.number(),
  scoring_ms: z.number(),
  waiting_ms: z.number(),
  /** The part of `waiting_ms` for which rollouts held their slots until their siblings had ended. */
  held_ms: z.number().default(0),
});
/** Time summed over rollouts. They run side by side, so a sum can exceed the wall time. */
export type TimeSpent = z.infer<typeof timeSpentSchema>;

const acceptedChangeSchema = z.object({
  /** When the resume that accepted it began (ISO 8601). Rollouts that started earlier were made without it. */
  at: z.string(),
  files: z.array(z.string()),
  /** The names of the hidden values, of which at least one changed. */
  hidden_values: z.array(z.string()),
});
export type AcceptedChange = z.infer<typeof acceptedChangeSchema>;

/** Everything about a run that is known before its first rollout. This is what run.json holds. */
export const runHeaderSchema = z.object({
  format_version: z.number(),
  run_id: z.string(),
  created_at: z.string(),
  method: z.enum(["evaluate", "generate", "score", "rescore", "batches"]),
  /** The run whose completions these are, and whether its steps were run again. */
  rescored_from: z.object({ run_id: z.string(), path: z.string(), replayed: z.boolean() }).nullable().default(null),
  /** The working directory, relative to the run's folder so that both can move together. Null for an unsaved run. */
  working_dir: z.string().nullable().default(null),
  env_id: z.string(),
  env_args: jsonObjectSchema,
  /** The hash of the environment's entry file. Null for a definition that came from no file. */
  env_hash: z.string().nullable(),
  /** That file and the local files that it imports. Release 0.1.0 listed none. */
  env_files: z.array(envFileSchema).nullable().default(null),
  /** Each changes when a hidden value that is no credential does. Null if there is no such value. */
  env_args_check: z.string().nullable().default(null),
  sampling_args_check: z.string().nullable().default(null),
  /** What changed part of the way through the run, and was accepted with `acceptChanges`. */
  accepted_changes: z.array(acceptedChangeSchema).default([]),
  model: z.string().nullable(),
  /** The revision that the caller gave. It is not checked with the server. */
  model_revision: z.string().nullable().default(null),
  /** The plan or manifest that the run was made from. */
  plan: z.object({ hash: z.string(), frozen: z.boolean() }).nullable().default(null),
  /** Which shard this is, counted from 1. `num_examples` and `group_size` describe the whole run. */
  shard: z
    .object({ index: z.number(), count: z.number(), num_examples: z.number(), group_size: z.number() })
    .nullable()
    .default(null),
  base_url: z.string().nullable(),
  /** The policy's provider. It is `chat` for a caller's own client, and where there is no model. */
  provider: z.string().default("chat"),
  /** Whether the environment's `baseline` stood in for a model. */
  scripted_policy: z.boolean(),
  models: z.record(z.string(), z.string()),
  /** The provider of each of `models` whose provider is not `chat`. */
  model_providers: z.record(z.string(), z.string()).default({}),
  /** The price of each model that the run calls, by role, or null for one that is unknown. Release 0.1.0 kept none. */
  prices: z.record(z.string(), tariffSchema.nullable()).nullable().default(null),
  sampling_args: jsonObjectSchema,
  selection: z.object({ split: z.enum(["train", "eval"]), shuffle_seed: z.number().nullable() }).nullable(),
  /** Set if only some of the selected rows were run: by id, by the id of the run that got them wrong, or by source. */
  row_filter: z
    .object({
      ids: z.array(z.string()).nullable(),
      wrong_in: z.string().nullable(),
      sources: z.array(z.string()).nullable().default(null),
    })
    .nullable()
    .default(null),
  num_examples: z.number(),
  /** Null when groups differ in size. */
  rollouts_per_example: z.number().nullable(),
  num_rollouts: z.number(),
  env_seed: z.number(),
  max_total_tokens: z.number().nullable(),
  return_tokens: z.boolean(),
  state_columns: z.array(z.string()),
  pass_threshold: z.number(),
  hidden_metrics: z.array(z.string()),
  /** Each rubric entry's weight, or null for an entry that sources weigh differently. Release 0.1.0 kept none. */
  rubric: z.record(z.string(), z.number().nullable()).default({}),
  /** The same for each source of a mix. */
  source_rubrics: z.record(z.string(), z.record(z.string(), z.number())).default({}),
  dataset_fingerprint: z.string(),
  /** The hash of each selected shell task's files. Other tasks have none, and release 0.1.0 kept none. */
  task_hashes: z.record(z.string(), z.string()).optional(),
  versions: z.object({ rollpool: z.string(), node: z.string() }),
});
export type RunHeader = z.infer<typeof runHeaderSchema>;
export type RubricWeights = Pick<RunHeader, "rubric" | "source_rubrics">;

export const metadataSchema = runHeaderSchema.extend(statisticsSchema.shape).extend({
  /** `total_ms` is the wall time of the call that finished the run, and `earlier_ms` that of the calls before it. */
  timing: timeSpentSchema.extend({ total_ms: z.number(), earlier_ms: z.number().default(0) }),
  /** Rollouts that a resumed run kept. */
  num_resumed: z.number(),
  /** What the environment left uncaught during the call that finished the run, with one entry for each fault. */
  stray_errors: z.array(strayErrorSchema.extend({ count: z.number() })).default([]),
  path_to_save: z.string().nullable(),
});
export type Metadata = z.infer<typeof metadataSchema>;

export interface GenerateOutputs {
  rollouts: RolloutResult[];
  metadata: Metadata;
}
