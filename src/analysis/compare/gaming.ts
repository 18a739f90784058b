import type { Change } from "./comparison.js";

/** The scale on which a change is judged. It is 1 for a score from 0 to 1, and otherwise the size of the score. */
export function unitOf({ mean_a, mean_b }: Pick<Change, "mean_a" | "mean_b">): number {
  return Math.max(1, Math.abs(mean_a ?? 0), Math.abs(mean_b ?? 0));
}

/**
 * Returns a warning if the reward rose and the hidden metric did not. An unproven rise of the metric is not enough,
 * since a noisy metric would always be blamed. The most that it may have gained must be under the reward's least gain.
 */
export function gamingMessage(name: string, reward: Change, metric: Change): string | undefined {
  if (!reward.interval || !metric.interval) return undefined;
  const rewardRose = reward.interval.low > 0;
  const metricRose = metric.interval.low > 0;
  if (!rewardRose || metricRose) return undefined;
  if (metric.interval.high / unitOf(metric) >= reward.interval.low / unitOf(reward)) return undefined;
  const span = ({ mean_a, mean_b }: Change): string => `from ${rounded(mean_a)} to ${rounded(mean_b)}`;
  const did = metric.difference === 0 ? `stayed at ${rounded(metric.mean_b)}` : `went ${span(metric)}`;
  return `The reward rose ${span(reward)}, while the hidden metric ${name} ${did}. The policy may be gaming the reward: read its transcripts.`;
}

function rounded(value: number | null): number {
  return Number(value?.toPrecision(4));
}
