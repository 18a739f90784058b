// A saved group in which some rollouts failed. A resume keeps the others, and joins new results to them.

import { RollpoolError } from "../core/errors.js";
import { paidCallsOf } from "../cost/charge.js";
import { callsOfReplaced } from "../cost/replaced-calls.js";
import type { Backend } from "../records/backend.js";
import { type EarlierRollout, savedStopCondition } from "../records/earlier-rollouts.js";
import { blockOf, storedResultsOf } from "../records/group-block.js";
import { type GroupRequest, jsonBytesOf } from "../records/group-request.js";
import type { PaidCall, Prices } from "../records/price.js";
import type { StoredResult } from "../records/result.js";
import { stringifySharingImages } from "../records/shared-images.js";
import { POLICY, summarise } from "../records/summary.js";
import { assignAdvantages } from "../scoring/rubric/advantages.js";
import { withCalls } from "./spending.js";

/** Tells the back end what is left to do. One that lacks the capability is asked for the whole group. */
export function withEarlierRollouts(request: GroupRequest, saved: Buffer, backend: Backend): GroupRequest {
  if (request.kind === "fail" || !backend.capabilities.has("resume_group")) return request;
  const results = storedResultsOf(saved);
  // A request to score already holds its completions.
  const playsPolicy = request.kind === "play_row" || request.kind === "play";
  const rollouts = results.map((result): EarlierRollout => {
    const is_kept = result.error === null;
    const isNeeded = playsPolicy && hasEnded(result) && (!is_kept || backend.info.scores_groups);
    return isNeeded ? { is_kept, result } : { is_kept };
  });
  const stringify = backend.capabilities.has("shared_images") ? stringifySharingImages : JSON.stringify;
  const withEpisodes = { ...request, earlier: stringify(rollouts) };
  if (jsonBytesOf(withEpisodes) <= backend.limits.maxFrameBytes) return withEpisodes;
  return { ...request, earlier: JSON.stringify(rollouts.map(({ is_kept }) => ({ is_kept }))) };
}

/**
 * The block that replaces `saved`. Its good rollouts are unchanged but for their advantages, whatever `fresh` says of
 * them. Every model call of both blocks is in it once, so the write that drops a result keeps what that result cost.
 */
export function joinGroup(saved: Buffer, fresh: Buffer, prices: Prices): Buffer {
  const freshResults = new Map(storedResultsOf(fresh).map((result) => [result.rollout_index, result]));
  const savedResults = storedResultsOf(saved);
  const siblingCalls = savedResults.flatMap(({ error, rollout_index }) => {
    const sibling = error === null ? freshResults.get(rollout_index) : undefined;
    return sibling ? wastedCalls(sibling, prices) : [];
  });
  const results = savedResults.map((earlier) => {
    if (earlier.error === null) return earlier;
    const again = freshResults.get(earlier.rollout_index);
    if (!again) throw new RollpoolError("PROTOCOL_ERROR", `The back end gave no result for ${earlier.id}.`);
    // The first rollout that ran again carries what was spent on the kept ones.
    return withCalls(joinRollout(earlier, again, prices), siblingCalls.splice(0), prices);
  });
  assignAdvantages(results);
  return blockOf(results);
}

function joinRollout(earlier: StoredResult, again: StoredResult, prices: Prices): StoredResult {
  if (hasEnded(earlier) && !hasEnded(again)) {
    // The episode that was paid for stays, so that the next resume can still score it.
    const { error, stop_condition, attempts } = again;
    return withCalls({ ...earlier, error, stop_condition, attempts }, wastedCalls(again, prices), prices);
  }
  const askedPolicy = again.timing.spans.some(({ kind, name }) => kind === "model" && name === POLICY);
  if (hasEnded(earlier) && !askedPolicy) return scoredAgain(earlier, again, prices);
  return withCalls(again, callsOfReplaced(summarise(earlier), summarise(again), prices), prices);
}

/** The new scores, with the time and the model calls that made the episode. Only a model that was asked again loses its. */
function scoredAgain(earlier: StoredResult, again: StoredResult, prices: Prices): StoredResult {
  const askedAgain = new Set(again.timing.spans.flatMap(({ kind, name }) => (kind === "model" ? name : [])));
  const earlierCalls = paidCallsOf(summarise(earlier), prices);
  const replaced = { ...summarise(earlier), paid_calls: earlierCalls.filter(({ role }) => askedAgain.has(role)) };
  const stillUsed = earlierCalls.filter(({ role }) => !askedAgain.has(role));
  const { started_at, total_ms: earlierMs } = earlier.timing;
  const spans = [
    ...earlier.timing.spans.filter(({ kind, name }) => kind !== "model" || !askedAgain.has(name)),
    ...again.timing.spans.map((span) => ({ ...span, start_ms: addMs(earlierMs, span.start_ms) })),
  ];
  const timing = { ...again.timing, started_at, total_ms: addMs(earlierMs, again.timing.total_ms), spans };
  const models = { ...earlier.token_usage.models, ...again.token_usage.models };
  const joined = { ...again, token_usage: { policy: earlier.token_usage.policy, models }, timing };
  return withCalls(joined, [...stillUsed, ...callsOfReplaced(replaced, summarise(again), prices)], prices);
}

/** Times are recorded to the microsecond. */
function addMs(one: number, other: number): number {
  return Math.round((one + other) * 1000) / 1000;
}

function hasEnded(result: StoredResult): boolean {
  return savedStopCondition(result) !== undefined;
}

/** The calls of a result of which nothing is used. */
function wastedCalls(result: StoredResult, prices: Prices): PaidCall[] {
  const summary = summarise(result);
  return callsOfReplaced(summary, { ...summary, cache_hits: undefined }, prices);
}
