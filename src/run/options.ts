import { z } from "zod";
import { durationMs, functionOf, wholeNumber } from "../core/validation.js";
import type { ChatClient, ClientSettings } from "../model/client.js";
import type { UserNotice } from "../records/call.js";
import { costLimitSchema, type Price, priceSchema } from "../records/price.js";

export interface ModelChoice {
  client: ClientSettings | ChatClient;
  model: string;
  /** Default: its list price, if one is known. */
  price?: Price;
}

export interface CallOptions {
  /** Settings, with which workers call the model themselves, or an SDK object, to which model calls are relayed. */
  client?: ClientSettings | ChatClient;
  /** `"baseline"`, with no `client`, runs the environment's scripted policy. Only `score` needs none. */
  model?: string;
  /** What the policy costs, for a run's `cost_usd`. Default: its list price, if one is known. */
  price?: Price;
  /** Each other model that the environment names, such as a judge. */
  models?: Record<string, ModelChoice>;
  /** Sent to the policy, laid over the environment's own. `extra_body` is merged in, and a null removes a key. */
  samplingArgs?: object;
  signal?: AbortSignal;
  /** The time limit of one rollout and its scoring. Waiting to start, or for its group, is free. Default an hour. */
  timeoutMs?: number;
  /** Further tries of one model call. 0 or more; default 4, or an SDK object's own `maxRetries` if that is more. */
  maxModelRetries?: number;
  /** How long to wait for a server that has answered before. Default 10 minutes, or no wait if `maxModelRetries` is given. */
  outageTimeoutMs?: number;
  /** A model call that gets no bytes for this long is tried again, with twice the time. Default 20 minutes. */
  requestTimeoutMs?: number;
  /** Told of a slow start, and of a model that limits calls, is down or is overdue. Without it, an `EnvClient` emits a `notice` event. */
  onNotice?: (notice: { code: string; message: string }) => void;
  /** Ends a rollout once the policy has used this many tokens, prompts included. Default no limit. */
  maxTotalTokens?: number;
  /** Records token ids and logprobs, from a server that has `return_token_ids`. */
  returnTokens?: boolean;
  /** Spaces all model calls, retries included, over all workers. Calls that give the same rate share it. */
  requestsPerMinute?: number;
  /** Changes every group's `seed`. Default 0. */
  envSeed?: number;
  /** Keys of `state` to record. */
  stateColumns?: readonly string[];
  /** Reuses model replies, kept in this folder, or with `true` in the user's cache. Not on a host or a cluster. */
  cache?: boolean | string;
}

/** How far a run has got. Every count is of rollouts. */
export interface Progress {
  total: number;
  done: number;
  errors: number;
  /** How many of `done` a resumed run kept. */
  resumed: number;
  /** The mean of per-example means so far. */
  avgReward: number | null;
  /** What those that are done have cost, in dollars, or null if that is unknown. */
  costUsd: number | null;
  runDir: string | null;
  /** Set while model calls are being held back: which model, and why. */
  slowed?: string;
}

/**
 * Limits on the rollouts in flight. One whole group is always let in, however large it is. Giving `minInflight`,
 * `initialInflight` or `maxInflight` lets the limit adapt to the model server.
 */
export interface InflightOptions {
  /** The fixed limit. Default 128. */
  maxConcurrent?: number;
  /** The lowest that an adapting limit goes. Default 1. */
  minInflight?: number;
  /** Where an adapting limit starts. Default 32, or the nearer bound. */
  initialInflight?: number;
  /** The highest that an adapting limit goes. Default `maxConcurrent`, or 1,024. */
  maxInflight?: number;
}

export interface RunOptions extends CallOptions, InflightOptions {
  /** The size of each group, from 1 to 65,536. Default 1. */
  rolloutsPerExample?: number;
  /** The least reward that counts as a pass in `pass_at_k`. Default 0.5. */
  passThreshold?: number;
  /** Recorded, and compared when a run is resumed or merged. */
  modelRevision?: string;
  /** Where to save the run. Without it nothing is saved. */
  runDir?: string;
  /** Keeps the finished groups in `runDir` and runs the rest. If there is no run yet, it starts one. */
  resume?: boolean;
  /** Lets `resume` go on after the environment's code or a hidden argument has changed. The run records the change. */
  acceptChanges?: boolean;
  /** Stops the whole run, resumably, this long after the call. */
  deadlineMs?: number;
  /** Stops the whole run, resumably, once it has cost this many dollars. Every model's price must be known. */
  maxCostUsd?: number;
  /** Called at the start, and after each group has been saved, and when `slowed` changes. */
  onProgress?: (progress: Progress) => void;
}

export interface SelectionOptions {
  /** Default `"eval"`, which falls back to `"train"`. */
  split?: "eval" | "train";
  /** Takes only the rows of these sources of a plan or an `EnvGroup`, before `numExamples` are counted. */
  sources?: readonly string[];
  /** If true, takes only the held-out sources, and if false only the others. Default both. */
  heldOut?: boolean;
  /** Shuffles before `numExamples` are taken. Default: whether a `shuffleSeed` is given. */
  shuffle?: boolean;
  /** Chooses the order of the shuffle. Default 0. */
  shuffleSeed?: number;
  /** How many rows to take, 1 or more. Default all. */
  numExamples?: number;
}

export interface RescoreOptions extends Omit<RunOptions, "envSeed" | "stateColumns" | "rolloutsPerExample"> {
  /** Rebuilds the state by running `setup`, and every step and tool call, again. The built-in games always do. */
  replay?: boolean;
}

export interface EvaluateOptions extends RunOptions, SelectionOptions {
  /** Runs only the selected rows that have these `example_id`s. In a mix, `"SOURCE/ID"` names one source's row. */
  ids?: readonly (string | number)[];
  /** Runs only the selected rows of which the run in this folder has a rollout under its pass threshold. */
  wrongIn?: string;
  /** Runs every `count`th selected row, from the `index`th. Both count from 1. */
  shard?: { index: number; count: number };
}

export interface StreamOptions extends EvaluateOptions {
  /** Whether groups come in the order of their rows, or as they finish. Default `"row"`. */
  order?: "row" | "finish";
}

const text = z.string("must be a string").min(1, "must not be empty");
const seed = z.int("must be a whole number");
// Either kind of client passes here; `routes.ts` tells them apart.
const client = z.custom<object>(
  (value) => typeof value === "object" && value !== null,
  "must be { baseUrl } or an OpenAI SDK object",
);

export const callOptionsSchema = z.strictObject({
  client: client.optional(),
  model: text.optional(),
  price: priceSchema.optional(),
  models: z.record(z.string(), z.strictObject({ client, model: text, price: priceSchema.optional() })).default({}),
  samplingArgs: z.unknown().optional(),
  signal: z.custom<AbortSignal>((value) => "aborted" in Object(value), "must be an AbortSignal").optional(),
  timeoutMs: durationMs.default(3_600_000),
  maxModelRetries: wholeNumber(0).optional(),
  outageTimeoutMs: durationMs.optional(),
  requestTimeoutMs: durationMs.optional(),
  onNotice: functionOf<(notice: UserNotice) => unknown>().optional(),
  maxTotalTokens: wholeNumber(1).optional(),
  returnTokens: z.boolean().default(false),
  requestsPerMinute: z.number("must be a number").min(0.01, "must be 0.01 or more").optional(),
  envSeed: seed.default(0),
  stateColumns: z.array(z.string()).default([]),
  cache: z.union([z.boolean(), text], "must be true, false or the path of a folder").optional(),
});

export const inflightOptions = {
  maxConcurrent: wholeNumber(1).optional(),
  minInflight: wholeNumber(1).optional(),
  initialInflight: wholeNumber(1).optional(),
  maxInflight: wholeNumber(1).optional(),
};

export const runOptionsSchema = callOptionsSchema.extend({
  rolloutsPerExample: wholeNumber(1, 65_536).default(1),
  ...inflightOptions,
  passThreshold: z.number("must be a finite number").default(0.5),
  modelRevision: text.optional(),
  runDir: text.optional(),
  resume: z.boolean().default(false),
  acceptChanges: z.boolean().default(false),
  deadlineMs: durationMs.optional(),
  maxCostUsd: costLimitSchema.optional(),
  onProgress: functionOf<(progress: Progress) => unknown>().optional(),
});

export const selectionOptionsSchema = z.strictObject({
  split: z.enum(["eval", "train"]).default("eval"),
  sources: z.array(text, "must be a list of names").min(1, "must have at least one name").optional(),
  heldOut: z.boolean("must be true or false").optional(),
  shuffle: z.boolean().optional(),
  shuffleSeed: seed.optional(),
  numExamples: wholeNumber(1).optional(),
});

export const rescoreOptionsSchema = runOptionsSchema
  .omit({ envSeed: true, stateColumns: true, rolloutsPerExample: true })
  .extend({ replay: z.boolean("must be true or false").optional() });

export const evaluateOptionsSchema = runOptionsSchema.extend({
  ...selectionOptionsSchema.shape,
  ids: z
    .array(z.union([z.string(), z.number()], "must be text or a number"), "must be a list of example ids")
    .min(1, "must have at least one id")
    .optional(),
  wrongIn: text.optional(),
  shard: z
    .strictObject({ index: wholeNumber(1), count: wholeNumber(1) })
    .refine(({ index, count }) => index <= count, "must have an index from 1 to its count")
    .optional(),
});
export const streamOptionsSchema = evaluateOptionsSchema.extend({ order: z.enum(["row", "finish"]).default("row") });

export type CheckedCall = z.output<typeof callOptionsSchema>;
export type CheckedRun = z.output<typeof runOptionsSchema>;
export type CheckedEvaluate = z.output<typeof evaluateOptionsSchema>;
export type CheckedSelection = z.output<typeof selectionOptionsSchema>;
