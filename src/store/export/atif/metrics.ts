import { chargeMicros, MICROS_PER_USD } from "../../../cost/charge.js";
import type { PaidCall, Prices } from "../../../records/price.js";
import { type RolloutResult, type Tokens, withToJson } from "../../../records/result.js";
import { POLICY } from "../../../records/summary.js";

/** The fields of an agent's step that describe its model call. */
export interface CallFacts {
  timestamp?: string;
  metrics: object;
  extra: object;
}

export function factsOfCalls({ trajectory, timing }: RolloutResult, prices: Prices): CallFacts[] {
  const paid = timing.paid_calls?.filter(({ role, discarded }) => role === POLICY && !discarded) ?? [];
  const spans = timing.spans.filter(({ kind, name }) => kind === "model" && name === POLICY);
  const endsMs = spans.map(({ start_ms, duration_ms }) => start_ms + duration_ms).sort((a, b) => a - b);
  // A cached or a failed call is in only some of these lists, and then their positions say nothing.
  const hasCosts = paid.length === trajectory.length;
  const hasTimes = endsMs.length === trajectory.length;
  const previousIds = new Map<string | null, Int32Array>();
  return trajectory.map(({ usage, tokens, finish_reason, reward, actor }, call) => {
    const promptIds = tokens && wholePrompt(previousIds.get(actor) ?? new Int32Array(), tokens);
    if (promptIds) previousIds.set(actor, joined(promptIds, tokens.completion_ids));
    return {
      timestamp: hasTimes ? new Date(timing.started_at + (endsMs[call] ?? 0)).toISOString() : undefined,
      metrics: {
        prompt_tokens: usage?.prompt_tokens,
        completion_tokens: usage?.completion_tokens,
        cached_tokens: usage?.cached_tokens,
        cost_usd: hasCosts ? costOf(paid.slice(call, call + 1), prices) : undefined,
        prompt_token_ids: promptIds ?? undefined,
        completion_token_ids: tokens?.completion_ids,
        logprobs: tokens?.completion_logprobs,
        extra: usage?.reasoning_tokens ? { reasoning_tokens: usage.reasoning_tokens } : undefined,
      },
      extra: { call, finish_reason, reward, actor: actor ?? undefined },
    };
  });
}

/** The totals cover the policy alone, since a judge is no part of the agent. */
export function totalsOf({ token_usage, timing }: RolloutResult, prices: Prices): object {
  const paid = timing.paid_calls?.filter(({ role }) => role === POLICY);
  return {
    total_prompt_tokens: token_usage.policy?.prompt_tokens,
    total_completion_tokens: token_usage.policy?.completion_tokens,
    total_cached_tokens: token_usage.policy?.cached_tokens,
    total_cost_usd: paid && costOf(paid, prices),
  };
}

/** Undefined if the cost of any call is unknown. */
function costOf(calls: readonly PaidCall[], prices: Prices): number | undefined {
  const micros = calls.reduce((sum, call) => sum + (chargeMicros(call, prices) ?? Number.NaN), 0);
  return Number.isNaN(micros) ? undefined : micros / MICROS_PER_USD;
}

function wholePrompt(previousIds: Int32Array, { kept_tokens, prompt_ids }: Tokens): Int32Array {
  return withToJson(joined(previousIds.subarray(0, kept_tokens), prompt_ids));
}

function joined(first: Int32Array, second: Int32Array): Int32Array {
  const both = new Int32Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}
