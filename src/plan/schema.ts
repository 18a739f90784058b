import { z } from "zod";
import { jsonObjectSchema } from "../core/json.js";
import { wholeNumber } from "../core/validation.js";
import { exampleIdSchema } from "../records/input.js";
import { costLimitSchema, priceSchema } from "../records/price.js";

const text = z.string("must be text").min(1, "must not be empty");
const seconds = z.number("must be a number of seconds").positive("must be above 0").max(2_147_483);
const index = z.union([wholeNumber(0), z.string().regex(/^\d*:\d*$/, 'must be a number, or a range such as "10:20"')]);

/** A task matches if it matches any list. A bare list is one of ids. */
const filterSchema = z.preprocess(
  (given) => (Array.isArray(given) ? { ids: given } : given),
  z.strictObject({
    ids: z.array(exampleIdSchema).default([]),
    idx: z.array(index).default([]),
    tasks: z.array(text).default([]),
  }),
);
export type Filter = z.output<typeof filterSchema>;

const selectSchema = z.strictObject({
  include: filterSchema.optional(),
  exclude: filterSchema.optional(),
  shuffle: z.boolean().optional(),
  seed: z.int("must be a whole number").optional(),
  skip: wholeNumber(0).optional(),
  limit: wholeNumber(1).optional(),
});
export type Select = z.output<typeof selectSchema>;

const sourceSchema = z.strictObject({
  env: text,
  args: jsonObjectSchema.optional(),
  split: z.enum(["train", "eval"]).optional(),
  select: selectSchema.optional(),
  ratio: z.number("must be a number").positive("must be above 0").optional(),
  group_size: wholeNumber(1, 65_536).optional(),
  sampling: jsonObjectSchema.optional(),
  max_inflight: wholeNumber(1).optional(),
  held_out: z.boolean().optional(),
});
export type PlanSource = z.output<typeof sourceSchema>;

const server = {
  provider: text.optional(),
  base_url: z.union([text, z.array(text).min(1)]).optional(),
  api_key_var: text.optional(),
};

const share = z.number("must be a share from 0 to 1").min(0, "must be 0 or more").max(1, "must be 1 or less");
const floor = z.number("must be a number");

const boundsSchema = z.strictObject({
  min_reward: floor.optional(),
  min_metrics: z.record(z.string(), floor, "must be a table such as { correct = 0.9 }").optional(),
  max_error_rate: share.optional(),
  max_truncation_rate: share.optional(),
});
/** The floors and limits of a whole run, or of one source. */
export type Bounds = z.output<typeof boundsSchema>;

const gatesSchema = boundsSchema.extend({
  sources: z.record(z.string(), boundsSchema, "must be tables such as [gates.sources.math]").optional(),
});
export type PlanGates = z.output<typeof gatesSchema>;

/** A manifest is written in this order. No key has a default, which would change the hashes of older manifests. */
const commonSettingsSchema = z.strictObject({
  model: text.optional(),
  model_revision: text.optional(),
  ...server,
  price: priceSchema.optional(),
  models: z.record(z.string(), z.strictObject({ model: text, ...server, price: priceSchema.optional() })).optional(),
  env_seed: z.int("must be a whole number").optional(),
  timeout: seconds.optional(),
  outage_timeout: seconds.optional(),
  request_timeout: seconds.optional(),
  max_cost: costLimitSchema.optional(),
  max_total_tokens: wholeNumber(1).optional(),
  return_tokens: z.boolean().optional(),
  requests_per_minute: z.number().min(0.01).optional(),
  concurrency: z
    .strictObject({ min_inflight: wholeNumber(1), initial_inflight: wholeNumber(1), max_inflight: wholeNumber(1) })
    .partial()
    .optional(),
  /** Files to freeze that no environment imports: paths of files or folders, or globs. */
  helpers: z.array(text).optional(),
  gates: gatesSchema.optional(),
});

/** Entries share whatever decides the tasks and their scoring, so that their results can be compared. */
const entrySchema = commonSettingsSchema
  .omit({ models: true, env_seed: true, max_total_tokens: true, return_tokens: true, helpers: true })
  .extend({ name: text.optional(), sampling: jsonObjectSchema.optional() });
export type WrittenEntry = z.output<typeof entrySchema>;

const settings = {
  ...commonSettingsSchema.shape,
  matrix: z.array(entrySchema, "must be tables that each start with [[matrix]]").min(1, "must not be empty").optional(),
};

const hasSources = (sources: object): boolean => Object.keys(sources).length > 0;
const sourcesOf = <T extends z.ZodType>(source: T) =>
  z
    .record(
      z.string().regex(/^[\w.-]+$/, "must be letters, digits, _, . or -"),
      source,
      "must be tables such as [sources.math]",
    )
    .refine(hasSources, "must have at least one source");

/** A plan as it is written. */
export const planFileSchema = z.strictObject({
  ...settings,
  defaults: sourceSchema.partial().optional(),
  sources: sourcesOf(sourceSchema.partial()),
});

/** A plan with its defaults applied to each source. */
export const planSchema = z.strictObject({ ...settings, sources: sourcesOf(sourceSchema) });
export type PlanSettings = z.output<typeof planSchema>;

export const MANIFEST_VERSION = 1;

export const frozenSchema = z.object({
  manifest_version: z
    .number("must be a number")
    .pipe(z.literal(MANIFEST_VERSION, "is of a later release. Upgrade rollpool")),
  plan: planSchema,
  /** For each source, its tasks in order. Only a shell task has a `files_hash`, and release 0.1.0 wrote none. */
  tasks: z.record(
    z.string(),
    z.array(z.object({ example_id: exampleIdSchema, input_hash: z.string(), files_hash: z.string().optional() })),
  ),
  /** The hash of each file, by its path from the manifest or by `builtin:NAME/FILE`. */
  files: z.record(z.string(), z.string()),
  versions: z.object({ rollpool: z.string(), node: z.string() }),
});
export type Frozen = z.output<typeof frozenSchema>;
