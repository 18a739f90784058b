import { z } from "zod";
import { wholeNumber } from "../../core/validation.js";
import {
  type CallOptions,
  callOptionsSchema,
  type InflightOptions,
  inflightOptions,
  runOptionsSchema,
} from "../options.js";
import { type RestOptions, restingSchema, restOptionsSchema } from "./pass-rates.js";
import { steeringSchema } from "./steering.js";

const sourcePositionSchema = z.object({
  /** How many of the source's tasks have been drawn, over all passes. */
  drawn: wholeNumber(0),
  /** Draws that had reached no batch yet, and run again. */
  pending: z.array(wholeNumber(0)),
  /** How many groups the source is behind its ratio. */
  credit: z.number(),
});

const positionSchema = z.object({
  version: z.literal(1),
  dataset_fingerprint: z.string(),
  shuffle_seed: z.int().nullable(),
  batches: wholeNumber(0),
  policy_version: wholeNumber(0),
  sources: z.record(z.string(), sourcePositionSchema),
  // Each of these is there only if the feed uses it.
  steering: steeringSchema.optional(),
  resting: restingSchema.optional(),
  reseed_each_pass: z.boolean().optional(),
});
/** Where a feed stands. It is plain JSON, to be saved with a checkpoint. */
export type FeedPosition = z.infer<typeof positionSchema>;

export interface BatchOptions extends Omit<CallOptions, "cache">, InflightOptions {
  /** In rollouts. Whole groups must be able to add up to it. */
  batchSize: number;
  /** For a source that has no group size of its own. Default 1. */
  rolloutsPerExample?: number;
  /** A group that began more versions ago than this is never handed over. Default 8. */
  maxOffPolicySteps?: number;
  /** Replaces groups whose rollouts all got the same reward. */
  dropZeroAdvantage?: boolean;
  /** Stops after this many groups of one source in a row were of no use. Default 200. */
  maxUnusableGroups?: number;
  /** Gives each pass through a source an order of its own. Default: the dataset's order. */
  shuffleSeed?: number;
  /** Remembers pass rates, and rests tasks that are always or never solved. Default `false`, or as in the position. */
  restTasks?: boolean | RestOptions;
  /** Gives each task another `seed` in each pass after the first. Default `false`, or as in the position. */
  reseedEachPass?: boolean;
  /** The version to start from. Default 0, or the position's. */
  policyVersion?: number;
  /** Goes on from where another feed stood. */
  position?: FeedPosition;
  /** Where to save each batch, and the position. Without it nothing is saved. */
  runDir?: string;
  /** Goes on from the position in `runDir`, unless `position` is given. If there is no run yet, it starts one. */
  resume?: boolean;
  /** Lets `resume` go on after the environment's code or a hidden argument has changed. The run records the change. */
  acceptChanges?: boolean;
  /** The least reward that counts as a pass in `pass_at_k` and for `restTasks`. Default 0.5. */
  passThreshold?: number;
}

export const batchOptionsSchema = callOptionsSchema.extend({
  ...inflightOptions,
  ...runOptionsSchema.pick({ runDir: true, resume: true, acceptChanges: true, passThreshold: true }).shape,
  cache: z.literal(false, "must be left out, since a feed's policy changes under one name").optional(),
  maxCostUsd: z.undefined("must be left out, since a feed runs until its trainer stops it").optional(),
  batchSize: wholeNumber(1, 2 ** 20),
  rolloutsPerExample: wholeNumber(1, 65_536).default(1),
  maxOffPolicySteps: wholeNumber(0).default(8),
  dropZeroAdvantage: z.boolean().default(false),
  maxUnusableGroups: wholeNumber(1).default(200),
  shuffleSeed: z.int("must be a whole number").optional(),
  restTasks: z.union([z.boolean(), restOptionsSchema], "must be true, false or { afterGroups, passes }").optional(),
  reseedEachPass: z.boolean("must be true or false").optional(),
  policyVersion: wholeNumber(0).optional(),
  position: positionSchema.optional(),
});
export type CheckedBatches = z.output<typeof batchOptionsSchema>;
