import { z } from "zod";
import { resultSchema, type StoredResult } from "./result.js";

/** The name of the policy's spans. No other model may take it. */
export const POLICY = "policy";

/** The code of the warning that a rollout gets when its state lacks one of the `stateColumns`. */
export const STATE_MISSING = "STATE_MISSING";

/** The code of the warning that a rollout gets when its agent returns without any reply from the policy. */
export const POLICY_NOT_CALLED = "POLICY_NOT_CALLED";

/** The code of the warning that a rollout gets when one of its agent's requests could not be sent to the policy. */
export const REQUEST_REFUSED = "REQUEST_REFUSED";

/** The code of the warning that a rollout gets when a step's token ids do not extend the last, although its messages do. */
export const TOKENS_REWRITTEN = "TOKENS_REWRITTEN";

export const summarySchema = resultSchema
  .pick({
    id: true,
    row: true,
    example_id: true,
    source: true,
    input_hash: true,
    reward: true,
    metrics: true,
    warnings: true,
    stop_condition: true,
    is_truncated: true,
    token_usage: true,
    batch: true,
  })
  .extend({
    error_code: z.string().nullable(),
    /** Microseconds spent in the policy, in the environment, in scoring and waiting, in that order. */
    time_us: z.tuple([z.number(), z.number(), z.number(), z.number()]),
    /** The part of the wait for which the rollout held its slot, if it had to. */
    held_us: z.number().optional(),
    /** Model calls that the cache answered, if there were any. */
    cache_hits: z.number().optional(),
    paid_calls: resultSchema.shape.timing.shape.paid_calls,
  });
/** What statistics and the index need of a result, so that neither has to decode a transcript. */
export type Summary = z.infer<typeof summarySchema>;

export const spendingSchema = summarySchema.pick({
  source: true,
  token_usage: true,
  paid_calls: true,
  cache_hits: true,
  error_code: true,
});
/** What usage and cost need of a summary. */
export type Spending = z.infer<typeof spendingSchema>;

/** A result, as it is stored or as a caller gets it. */
export type Summarisable = Omit<StoredResult, "trajectory">;

export function summarise(result: Summarisable): Summary {
  const spent = { model: 0, env: 0, scoring: 0 };
  let cacheHits = 0;
  for (const { kind, name, duration_ms, cached } of result.timing.spans) {
    if (cached) cacheHits++;
    // A model call to a judge or the like is not added, since it lies within the span of the hook that made it.
    if (kind !== "model" || name === POLICY) spent[kind] += Math.round(duration_ms * 1000);
  }
  // An agent's single "run" span includes the policy's model calls, which must not be counted twice.
  const isAgent = result.timing.spans.some(({ kind, name }) => kind === "env" && name === "run");
  if (isAgent) spent.env = Math.max(0, spent.env - spent.model);
  const waiting = Math.round(result.timing.total_ms * 1000) - spent.model - spent.env - spent.scoring;
  const summary: Summary = {
    id: result.id,
    row: result.row,
    example_id: result.example_id,
    source: result.source,
    input_hash: result.input_hash,
    reward: result.reward,
    metrics: result.metrics,
    warnings: result.warnings,
    stop_condition: result.stop_condition,
    is_truncated: result.is_truncated,
    token_usage: result.token_usage,
    error_code: result.error?.code ?? null,
    time_us: [spent.model, spent.env, spent.scoring, Math.max(0, waiting)],
  };
  if (result.timing.paid_calls) summary.paid_calls = result.timing.paid_calls;
  if (result.timing.held_ms) summary.held_us = Math.round(result.timing.held_ms * 1000);
  if (result.batch !== undefined) summary.batch = result.batch;
  if (cacheHits > 0) summary.cache_hits = cacheHits;
  return summary;
}
