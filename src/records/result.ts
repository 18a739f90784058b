import { z } from "zod";
import { jsonObjectSchema, jsonSchema } from "../core/json.js";
import { exampleIdSchema } from "./input.js";
import { messageSchema, toolDefinitionSchema } from "./messages.js";
import { type OtherCall, otherCallSchema } from "./other-calls.js";
import { paidCallSchema } from "./price.js";
import { usageSchema } from "./usage.js";

export type Usage = z.infer<typeof usageSchema>;
/** Usage as a line of a run or a host's block may hold it. Release 0.1.0 wrote no cached or reasoning tokens. */
type WrittenUsage = z.input<typeof usageSchema>;

/** The policy's tokens, and those of each other model that was called. Null where a server reported none. */
export const tokenUsageSchema = z.object({ policy: usageSchema.nullable(), models: z.record(z.string(), usageSchema) });
export type TokenUsage = z.infer<typeof tokenUsageSchema>;

const tokensSchema = z.object({
  /** How many ids of the whole prompt and completion of the same actor's previous step stand before `prompt_ids`. */
  kept_tokens: z.number(),
  prompt_ids: z.array(z.number()),
  completion_ids: z.array(z.number()),
  completion_logprobs: z.array(z.number()),
});
export type StoredTokens = z.infer<typeof tokensSchema>;

const logprobSchema = z.object({ token: z.string(), logprob: z.number() });
const tokenLogprobSchema = logprobSchema.extend({ top_logprobs: z.array(logprobSchema) });
export type TokenLogprob = z.infer<typeof tokenLogprobSchema>;

const stepSchema = z.object({
  /** How many messages of the same actor's previous context (for its first step, of `prompt`) stand before `messages`. */
  kept_messages: z.number(),
  messages: z.array(messageSchema),
  reply: messageSchema,
  finish_reason: z.string().nullable(),
  usage: usageSchema.nullable(),
  tokens: tokensSchema.nullable(),
  /** Present only if the sampling arguments asked for logprobs, and the server sent them. */
  logprobs: z.array(tokenLogprobSchema).optional(),
  reward: z.number().nullable(),
  advantage: z.number().nullable(),
  /** In a feed, the version under which the reply was asked for. Release 0.1.0 wrote neither this nor `actor`. */
  policy_version: z.number().nullable().optional(),
  /** Whose turn it was, in an environment that names actors. */
  actor: z.string().nullable().optional(),
});
export type StoredStep = z.infer<typeof stepSchema>;

const actorSchema = z.object({
  reward: z.number().nullable(),
  /** Measured against the same actor in the group's other rollouts. */
  advantage: z.number().nullable(),
  /** Its score from each `scoreActor` entry of the rubric. */
  metrics: z.record(z.string(), z.number().nullable()),
});
export type ActorOutcome = z.infer<typeof actorSchema>;

const spanSchema = z.object({
  kind: z.enum(["model", "env", "scoring"]),
  /** For a model call, `policy` or the other model's name. Otherwise, the name of the hook that ran. */
  name: z.string(),
  /** Measured from the rollout's start. */
  start_ms: z.number(),
  duration_ms: z.number(),
  /** Present only on a model call that the cache answered. */
  cached: z.literal(true).optional(),
});
export type Span = z.infer<typeof spanSchema>;

/** A failure that leaves the reward valid: that of a weight-0 metric, `cleanup`, a state column or the cache. */
export const warningSchema = z.object({ code: z.string(), name: z.string(), message: z.string() });
export type Warning = z.infer<typeof warningSchema>;

/** The keys of a hook's context that hold copies of the result's values, which a hook may therefore change. */
export const CHANGEABLE = ["answer", "info", "prompt", "completion", "text", "stepRewards"] as const;

/** What the rubric was given that the rest of a result does not show. Each key is there only if it is needed. */
const beforeScoringSchema = z.object({
  /** How the episode ended, in a rollout that failed after that. */
  stop_condition: z.string().optional(),
  step_rewards: z.array(z.number()).optional(),
  /** Which steps of the trajectory have a reward of their own. */
  rewarded_steps: z.array(z.number()).optional(),
  /** The state columns, if the rubric changed them or some are `inexact`. Null if the state was no object. */
  state: jsonObjectSchema.nullable().optional(),
  /** The columns that were not plain JSON data. */
  inexact: z.array(z.string()).optional(),
  /** What a hook changed of its copy of the row and the transcript. */
  changed: z.array(z.enum(CHANGEABLE)).optional(),
});
export type BeforeScoring = z.infer<typeof beforeScoringSchema>;

export const resultSchema = z.object({
  id: z.string(),
  group_id: z.string(),
  row: z.number(),
  rollout_index: z.number(),
  example_id: exampleIdSchema,
  task: z.string().nullable(),
  source: z.string().nullable(),
  input_hash: z.string(),
  seed: z.number(),
  prompt: z.array(messageSchema),
  completion: z.array(messageSchema),
  tools: z.array(toolDefinitionSchema).nullable(),
  answer: jsonSchema,
  info: jsonObjectSchema,
  reward: z.number().nullable(),
  advantage: z.number().nullable(),
  metrics: z.record(z.string(), z.number().nullable()),
  /** Present only if the environment names actors. */
  actors: z.record(z.string(), actorSchema).optional(),
  /** Why a rubric entry gave its score, for those that said. Release 0.1.0 wrote none. */
  reasons: z.record(z.string(), z.string()).optional(),
  /** `stack` is there when the environment's code threw, and holds only that code's frames. */
  error: z.object({ code: z.string(), message: z.string(), stack: z.string().optional() }).nullable(),
  warnings: z.array(warningSchema),
  stop_condition: z.string(),
  is_truncated: z.boolean(),
  trajectory: z.array(stepSchema),
  /** The calls that hooks made to judges, simulated users and other models. Release 0.1.0 wrote none. */
  other_calls: z.array(otherCallSchema).optional(),
  token_usage: tokenUsageSchema,
  timing: z.object({
    worker_id: z.string(),
    /** Milliseconds since 1970. */
    started_at: z.number(),
    total_ms: z.number(),
    /** The part of `total_ms` for which it held its slot only to wait for its siblings. Absent if it did not have to. */
    held_ms: z.number().optional(),
    spans: z.array(spanSchema),
    /**
     * Includes the calls of a failed rollout that this one replaced on resuming. Release 0.1.0 wrote none. They are
     * here because, like the spans, they differ between a result and its cached, resumed or rescored twin.
     */
    paid_calls: z.array(paidCallSchema).optional(),
  }),
  /** How often its group was handed to a worker. */
  attempts: z.number(),
  policy_version: z.number().nullable(),
  /** The number of the batch that it was in. Only a feed's rollouts have one. */
  batch: z.number().optional(),
  /** The model's name and the sampling that a feed had been steered to when its group began, if it had. */
  steering: z.object({ model: z.string().nullable(), sampling_args: jsonObjectSchema }).optional(),
  state: jsonObjectSchema,
  before_scoring: beforeScoringSchema.optional(),
});
/** A result as JSON holds it. */
export type StoredResult = z.infer<typeof resultSchema>;

/** Typed arrays, which `JSON.stringify` writes as plain ones. */
export interface Tokens extends Pick<StoredTokens, "kept_tokens"> {
  prompt_ids: Int32Array;
  completion_ids: Int32Array;
  completion_logprobs: Float64Array;
}
export interface TrajectoryStep extends Omit<StoredStep, "tokens"> {
  tokens: Tokens | null;
  policy_version: number | null;
  actor: string | null;
}
export interface RolloutResult extends Omit<StoredResult, "trajectory"> {
  reasons: Record<string, string>;
  trajectory: TrajectoryStep[];
  other_calls: OtherCall[];
}
export interface RolloutGroup {
  group_id: string;
  rollouts: RolloutResult[];
}

/** Checks a parsed line in place, because zod's copy would lack the message keys that only one server knows. */
export function isStoredResult(value: unknown): value is StoredResult {
  return resultSchema.safeParse(value).success;
}

/** Turns a stored result into the one that callers get, whose token ids and logprobs are typed arrays. */
export function reviveResult(stored: StoredResult): RolloutResult {
  const trajectory = stored.trajectory.map((step) => ({
    ...step,
    usage: step.usage && withDetails(step.usage),
    tokens: step.tokens && reviveTokens(step.tokens),
    policy_version: step.policy_version ?? null,
    actor: step.actor ?? null,
  }));
  const { policy, models } = stored.token_usage;
  const token_usage = {
    policy: policy && withDetails(policy),
    models: Object.fromEntries(Object.entries(models).map(([name, usage]) => [name, withDetails(usage)])),
  };
  return { ...stored, reasons: stored.reasons ?? {}, trajectory, other_calls: stored.other_calls ?? [], token_usage };
}

function withDetails(usage: WrittenUsage): Usage {
  return { ...usage, cached_tokens: usage.cached_tokens ?? 0, reasoning_tokens: usage.reasoning_tokens ?? 0 };
}

function plainArray(this: Int32Array | Float64Array): number[] {
  return Array.from(this);
}

/** Makes `JSON.stringify` write a typed array as a plain one. */
export function withToJson<T>(array: T): T {
  return Object.defineProperty(array, "toJSON", { value: plainArray });
}

function reviveTokens(stored: StoredTokens): Tokens {
  return {
    kept_tokens: stored.kept_tokens,
    prompt_ids: withToJson(new Int32Array(stored.prompt_ids)),
    completion_ids: withToJson(new Int32Array(stored.completion_ids)),
    completion_logprobs: withToJson(new Float64Array(stored.completion_logprobs)),
  };
}

export function addUsage(total: Usage | null | undefined, added: WrittenUsage): Usage {
  if (!total) return withDetails(added);
  return {
    prompt_tokens: total.prompt_tokens + added.prompt_tokens,
    completion_tokens: total.completion_tokens + added.completion_tokens,
    total_tokens: total.total_tokens + added.total_tokens,
    cached_tokens: total.cached_tokens + (added.cached_tokens ?? 0),
    reasoning_tokens: total.reasoning_tokens + (added.reasoning_tokens ?? 0),
  };
}
