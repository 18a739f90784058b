import type { Change } from "./comparison.js";

/** Most scores lie between 0 and 1. A larger one is taken as a share of its own size. */
export function unitOf({ mean_a, mean_b }: Pick<Change, "mean_a" | "mean_b">): number {
  return Math.max(1, Math.abs(mean_a ?? 0), Math.abs(mean_b ?? 0));
}

/**
 * A sentence if the reward rose and the hidden metric did not. That a metric's rise is unproven is not enough, since a
 * noisy one would then always be blamed: the most that it may have gained must be under the least that the reward did.
 */
export function gamingMessage(name: string, reward: Change, metric: Change): string | undefined {
  if (!reward.interval || !metric.interval || reward.interval.low <= 0 || metric.interval.low > 0) return undefined;
  if (metric.interval.high / unitOf(metric) >= reward.interval.low / unitOf(reward)) return undefined;
  const span = ({ mean_a, mean_b }: Change): string => `from ${rounded(mean_a)} to ${rounded(mean_b)}`;
  const did = metric.difference === 0 ? `stayed at ${rounded(metric.mean_b)}` : `went ${span(metric)}`;
  return `The reward rose ${span(reward)}, while the hidden metric ${name} ${did}. The policy may be gaming the reward: read its transcripts.`;
}

function rounded(value: number | null): number {
  return Number(value?.toPrecision(4));
}
