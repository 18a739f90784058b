import type { JsonObject } from "../core/json.js";
import type { BeforeScoring, StoredResult } from "../records/result.js";
import { describeStray, STRAY_ERROR } from "../records/stray-error.js";
import { cleanMessage, cleanReason, recordError } from "./failure.js";
import { isTokenLimit } from "./policy-turn.js";
import type { Rollout } from "./rollout.js";
import { warnOfRewrittenTokens } from "./token-forks.js";

export interface ScoredRollout {
  rollout: Rollout;
  reward: number | null;
  /** In the order of the environment's `actors`. A failed rollout has none. */
  actorRewards?: (number | null)[];
  state: JsonObject;
  /** The state that the rubric was first given, if `state` does not show it. */
  before?: BeforeScoring;
}

export interface GroupLabels {
  workerId: string;
  attempt: number;
}

/**
 * Returns what the rubric was given that the rest of the result does not show. Most rollouts have nothing of the kind.
 * This must run before steps are given the rollout's reward, since it notes which steps have one of their own.
 */
function beforeScoring({ rollout, before }: ScoredRollout): BeforeScoring | undefined {
  const { error, ending, episode, trajectory } = rollout;
  let record = before;
  if (error && ending) record = { ...record, stop_condition: ending.stopCondition };
  if (ending?.changed?.length) record = { ...record, changed: ending.changed };
  if (episode.stepRewards.length === 0) return record;
  const rewarded_steps = trajectory.steps.flatMap(({ reward }, index) => (reward === null ? [] : index));
  return { ...record, step_rewards: episode.stepRewards, rewarded_steps };
}

function stopConditionOf({ error, ending }: Rollout): string {
  if (error) return error.code === "TIMEOUT" ? "timeout" : "error";
  return ending?.stopCondition ?? "completed";
}

function actorsOf({ rollout, reward, actorRewards }: ScoredRollout): StoredResult["actors"] {
  const outcomes = rollout.group.spec.actors?.map((actor, index) => [
    actor,
    {
      reward: reward === null ? null : (actorRewards?.[index] ?? null),
      advantage: null,
      metrics: rollout.sheet.metricsOf(actor),
    },
  ]);
  return outcomes && Object.fromEntries(outcomes);
}

/** Returns a rollout's stored result. Its advantage is filled in later, from the whole group's rewards. */
export function toResult(scored: ScoredRollout, group: number, labels: GroupLabels): StoredResult {
  const { rollout, reward, state } = scored;
  const { episode, sheet, error, ending } = rollout;
  const { member, index, seed } = rollout.identity;
  const { settings, secrets } = rollout.group;
  const { stray } = rollout.clock;
  if (stray) sheet.warnings.push({ code: STRAY_ERROR, name: stray.name, message: describeStray(stray) });
  sheet.warnings.push(...warnOfRewrittenTokens(episode.prompt, rollout.trajectory.steps));
  const group_id = `${settings.run_id}-${group}`;
  const before = beforeScoring(scored);
  const actors = actorsOf(scored);
  for (const step of rollout.trajectory.steps) step.reward ??= ((step.actor && actors?.[step.actor]) || scored).reward;
  const result: StoredResult = {
    id: `${group_id}-${index}`,
    group_id,
    row: member.position,
    rollout_index: index,
    example_id: member.row.example_id,
    task: member.row.task,
    source: member.row.source,
    input_hash: member.hash,
    seed,
    prompt: episode.prompt,
    completion: episode.completion,
    tools: rollout.tools,
    answer: member.row.answer,
    info: member.row.info,
    reward,
    advantage: null,
    metrics: sheet.metrics(),
    reasons: Object.fromEntries(sheet.reasons.map(([name, reason]) => [name, cleanReason(reason, secrets)])),
    error: error && recordError(error, secrets),
    warnings: sheet.warnings.map((warning) => ({ ...warning, message: cleanMessage(warning.message, secrets) })),
    stop_condition: stopConditionOf(rollout),
    is_truncated: ending !== undefined && isTokenLimit(ending.stopCondition),
    trajectory: rollout.trajectory.steps,
    other_calls: rollout.models.otherCalls,
    token_usage: rollout.models.usage,
    timing: {
      worker_id: labels.workerId,
      started_at: Math.round(performance.timeOrigin + rollout.clock.startedAt),
      total_ms: rollout.clock.totalMs,
      held_ms: rollout.clock.heldMs,
      spans: rollout.clock.spans,
      paid_calls: rollout.models.paidCalls,
    },
    attempts: labels.attempt,
    policy_version: null,
    state,
  };
  if (before) result.before_scoring = before;
  if (actors) {
    result.actors = actors;
    // As metrics, the actors' rewards are in every summary, comparison and plot.
    for (const [name, actor] of Object.entries(actors)) result.metrics[`reward/${name}`] ??= actor.reward;
  }
  return rollout.driver.amendResult?.(result, ending !== undefined) ?? result;
}
