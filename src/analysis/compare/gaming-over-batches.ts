// Looks for a reward that rises over a feed's batches while a hidden metric does not.
import { tailsOfT } from "../../store/statistics/interval.js";
import { standardError } from "../../store/statistics/numbers.js";
import type { Change } from "./comparison.js";
import { gamingMessage } from "./gaming.js";
import { unpairedChange } from "./trends.js";

/** One batch's means. */
export interface BatchPoint {
  reward: number;
  metric: number;
  groups: number;
}

const MIN_BATCHES_IN_THIRD = 3;
/** A live page tests again after every batch, so one test must be far less likely to err than the usual 5%. */
const CHANCE_OF_NOISE = 0.0002;

/** Tests the last third of the batches against the first, and then against the second, for gaming that began late. */
export function gamingOverBatches(name: string, points: readonly BatchPoint[]): string | undefined {
  const size = Math.floor(points.length / 3);
  if (size < MIN_BATCHES_IN_THIRD) return undefined;
  const last = points.slice(-size);
  for (const earlier of [points.slice(0, size), points.slice(-2 * size, -size)]) {
    const reward = changeBetween(earlier, last, "reward");
    if (reward.stderr === 0 || tailsOfT(reward.t, 2 * size - 2) > CHANCE_OF_NOISE) continue;
    const message = gamingMessage(name, reward, changeBetween(earlier, last, "metric"));
    if (message) return message;
  }
  return undefined;
}

/** The noise is how much the batches of each third differ among themselves. */
function changeBetween(
  earlier: readonly BatchPoint[],
  later: readonly BatchPoint[],
  figure: "reward" | "metric",
): Change & { stderr: number; t: number } {
  const from = estimateOf(earlier.map((point) => point[figure]));
  const to = estimateOf(later.map((point) => point[figure]));
  const difference = to.mean - from.mean;
  // A few small batches may agree by chance. They get at least the error that one unmoved group would give them.
  const leastError = Math.abs(difference) / later.reduce((sum, { groups }) => sum + groups, 0);
  const stderr = Math.max(Math.hypot(from.stderr, to.stderr), leastError);
  const change = unpairedChange(from.mean, to.mean, stderr, later.length);
  return { ...change, stderr, t: (change.difference ?? 0) / stderr };
}

function estimateOf(values: readonly number[]): { mean: number; stderr: number } {
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return { mean, stderr: standardError(Float64Array.from(values).sort(), mean) ?? 0 };
}
