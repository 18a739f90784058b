import type { BatchFigures, BatchSummary } from "../../records/batch.js";
import type { StoredResult } from "../../records/result.js";
import { type Summarisable, summarise } from "../../records/summary.js";
import { Mean } from "./numbers.js";
import { Tally } from "./tally.js";

type Rollout = Summarisable & Pick<StoredResult, "policy_version"> & { trajectory: readonly unknown[] };

interface Handover {
  /** The feed's version at that moment. */
  policyVersion: number;
  passThreshold: number;
  numDropped: BatchSummary["num_dropped"];
}

/** Splits a batch's rollouts, in which each group's are together. */
export function groupsOf<T extends Pick<StoredResult, "rollout_index">>(rollouts: readonly T[]): T[][] {
  const groups: T[][] = [];
  for (const rollout of rollouts) {
    if (rollout.rollout_index === 0) groups.push([]);
    groups.at(-1)?.push(rollout);
  }
  return groups;
}

/** A batch's figures. They are counted as a run's are, so the same name means the same thing in both. */
export function summariseBatch(groups: readonly (readonly Rollout[])[], handover: Handover): BatchSummary {
  const tally = new Tally({ pass_threshold: handover.passThreshold, prices: null });
  for (const group of groups) tally.add(group.map(summarise));
  const { sources, num_truncated, stop_conditions, usage } = tally.statistics();
  const rollouts = groups.flat();
  const ofSources = Object.entries(sources).map(([name, { cost_usd: _, ...figures }]): [string, BatchFigures] => {
    const own = rollouts.filter(({ source }) => source === name);
    return [name, { ...figures, ...lengthAndStaleness(own, handover.policyVersion) }];
  });
  return {
    ...tally.overall.figures(),
    ...lengthAndStaleness(rollouts, handover.policyVersion),
    num_truncated,
    stop_conditions,
    usage,
    num_dropped: handover.numDropped,
    sources: Object.fromEntries(ofSources),
  };
}

function lengthAndStaleness(
  rollouts: readonly Rollout[],
  policyVersion: number,
): Pick<BatchFigures, "avg_completion_tokens" | "avg_turns" | "avg_staleness" | "max_staleness"> {
  const tokens = new Mean();
  const turns = new Mean();
  const staleness = new Mean();
  let maxStaleness = 0;
  for (const { token_usage, trajectory, policy_version } of rollouts) {
    if (token_usage.policy) tokens.add(token_usage.policy.completion_tokens);
    turns.add(trajectory.length);
    const behind = policyVersion - (policy_version ?? policyVersion);
    staleness.add(behind);
    maxStaleness = Math.max(maxStaleness, behind);
  }
  return {
    avg_completion_tokens: tokens.value,
    avg_turns: turns.value,
    avg_staleness: staleness.value,
    max_staleness: maxStaleness,
  };
}
