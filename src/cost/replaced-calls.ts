import type { PaidCall, Prices } from "../records/price.js";
import type { Usage } from "../records/result.js";
import { POLICY, type Summary } from "../records/summary.js";
import { paidCallsOf } from "./charge.js";

/** The model calls of a rollout that a resume has played again, marked as discarded where the new one did not use them. */
export function callsOfReplaced(replaced: Summary, replacement: Summary, prices: Prices): PaidCall[] {
  const calls = paidCallsOf(replaced, prices);
  const usesCache = replaced.cache_hits !== undefined || replacement.cache_hits !== undefined;
  if (!usesCache) return discardAll(calls, replaced);
  // The cache answers a rollout's first calls, up to the one that it failed on. The replacement's usage has those.
  let reusedCalls = (replacement.cache_hits ?? 0) - (replaced.cache_hits ?? 0);
  return calls.map((call) => {
    if (call.discarded) return call;
    reusedCalls--;
    return reusedCalls >= 0 ? call : discarded(call);
  });
}

export function discarded(call: PaidCall): PaidCall {
  return call.discarded ? call : { ...call, discarded: { usage: usageOf(call) } };
}

/** A summary has only the total usage of each model, so that goes with the model's first call. */
function discardAll(calls: readonly PaidCall[], { token_usage }: Summary): PaidCall[] {
  const totals = new Map([[POLICY, token_usage.policy], ...Object.entries(token_usage.models)]);
  return calls.map((call) => {
    if (call.discarded) return call;
    const usage = totals.get(call.role) ?? null;
    totals.delete(call.role);
    return { ...call, discarded: { usage } };
  });
}

/** What a call's billed tokens show of its usage, which is all but the share of reasoning. */
function usageOf({ tokens }: PaidCall): Usage | null {
  if (!tokens) return null;
  const [input, cached_tokens, written, completion_tokens] = tokens;
  const prompt_tokens = input + cached_tokens + written;
  const total_tokens = prompt_tokens + completion_tokens;
  return { prompt_tokens, completion_tokens, total_tokens, cached_tokens, reasoning_tokens: 0 };
}
