// What model calls cost. A rate is in dollars a million tokens, so tokens times a rate are millionths of a dollar.
import type { PaidCall, Prices, Rates, Tariff } from "../records/price.js";
import type { Usage } from "../records/result.js";
import type { SavedReply } from "../records/saved-replies.js";
import { POLICY, type Spending } from "../records/summary.js";

export const MICROS_PER_USD = 1_000_000;

/** Splits a model call's usage into the kinds of token that have a rate each. */
export function billedTokens(usage: Usage | null, cacheWrites: number): PaidCall["tokens"] {
  // Every prompt has tokens, so a server that counts none has not counted.
  if (!usage?.prompt_tokens) return null;
  const uncached = usage.prompt_tokens - usage.cached_tokens;
  const written = Math.min(cacheWrites, uncached);
  return [uncached - written, usage.cached_tokens, written, usage.completion_tokens];
}

export function toDiscardedCall({ role, tokens, usage }: Pick<SavedReply, "role" | "tokens" | "usage">): PaidCall {
  return { role, tokens, discarded: { usage } };
}

/** Returns the cost in millionths of a dollar, or null if it is unknown. */
export function chargeMicros({ role, tokens }: PaidCall, prices: Prices): number | null {
  const tariff = tariffOf(prices, role);
  if (tariff === null) return null;
  if (tokens === null) return isFree(tariff) ? 0 : null;
  const [input, cached, written, output] = tokens;
  const rates = ratesFor(tariff, input + cached + written);
  return input * rates.input + cached * rates.cached_input + written * rates.cache_write + output * rates.output;
}

export function tariffOf(prices: Prices, role: string): Tariff | null {
  return Object.hasOwn(prices, role) ? (prices[role] ?? null) : null;
}

export function isFree(tariff: Tariff): boolean {
  const allRates = [tariff, ...tariff.tiers];
  return allRates.every((rates) => rates.input + rates.cached_input + rates.cache_write + rates.output === 0);
}

function ratesFor(tariff: Tariff, promptTokens: number): Rates {
  return tariff.tiers.findLast((tier) => promptTokens > tier.above_prompt_tokens) ?? tariff;
}

/** A rollout from release 0.1.0 lists no model calls, so each of its totals stands for one call. */
export function paidCallsOf(summary: Spending, prices: Prices): PaidCall[] {
  return summary.paid_calls ?? Object.keys(prices).flatMap((role) => totalAsCall(summary, role, prices));
}

function totalAsCall({ token_usage, cache_hits, error_code }: Spending, role: string, prices: Prices): PaidCall[] {
  const usage = role === POLICY ? token_usage.policy : token_usage.models[role];
  if (!usage && error_code !== null) return [];
  // A total shows neither which of its tokens the reply cache answered, nor whether one call reached a dearer tier.
  const firstTierAbove = tariffOf(prices, role)?.tiers[0]?.above_prompt_tokens ?? Number.POSITIVE_INFINITY;
  if (!usage?.prompt_tokens || cache_hits || usage.prompt_tokens > firstTierAbove) return [{ role, tokens: null }];
  return [{ role, tokens: [usage.prompt_tokens, 0, 0, usage.completion_tokens] }];
}
