import { createRequire } from "node:module";
import type { Figures, Statistics } from "../../records/metadata.js";

export interface Interval {
  low: number;
  high: number;
}

interface Cephes {
  stdtri(degrees: number, probability: number): number;
  incbet(a: number, b: number, x: number): number;
}

const require = createRequire(import.meta.url);

/** cephes compiles WebAssembly as it loads, which most commands should not wait for. */
function cephes(): Cephes {
  return require("cephes");
}

/** The chance that Student's t lies this far from zero or further, on either side. */
export function tailsOfT(t: number, degrees: number): number {
  // cephes throws on an underflow, so a chance that is far under any threshold is not asked for.
  const logOfDecay = -(degrees / 2) * Math.log1p((t * t) / degrees);
  return logOfDecay < -600 ? 0 : cephes().incbet(degrees / 2, 0.5, degrees / (degrees + t * t));
}

/** The 95% interval of a mean of `count` values, by Student's t. It is null for fewer than two values. */
export function interval95(mean: number | null, stderr: number | null, count: number): Interval | null {
  if (mean === null || stderr === null || count < 2) return null;
  const margin = stderr * cephes().stdtri(count - 1, 0.975);
  return { low: mean - margin, high: mean + margin };
}

type RunFigures = Figures & Partial<Pick<Statistics, "reward_histogram">>;

/** The 95% interval of the mean reward of a run, or of one of its sources. */
export function runInterval(figures: RunFigures): Interval | null {
  return interval95(figures.avg_reward, figures.stderr, scoredExamples(figures));
}

/**
 * The fewest examples that can have been scored. Metadata counts only scored rollouts, and the fewest examples give
 * the widest interval, which is the safe side to err on.
 */
export function scoredExamples({ num_examples, num_rollouts, num_errors, reward_histogram }: RunFigures): number {
  const scored = reward_histogram?.reduce((sum, { count }) => sum + count, 0) ?? num_rollouts - num_errors;
  return Math.max(2, Math.ceil((scored * num_examples) / Math.max(1, num_rollouts)));
}
