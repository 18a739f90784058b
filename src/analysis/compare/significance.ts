// Says which differences are too large to be chance, when many are looked at together.

import { type Interval, interval95, tailsOfT } from "../../store/statistics/interval.js";
import type { Difference, Significance } from "./comparison.js";

/** In a family of tests where nothing differs, the chance that any is called clear is at most this. */
const SIGNIFICANCE = 0.05;

/** Two draws of one score differ by a given amount at most this often, which a fair coin attains. */
const CHANCE_OF_ONE_MOVE = 0.25;

type Paired = Pick<Difference, "difference" | "stderr" | "num_pairs">;

export function pairedPValue({ difference, stderr, num_pairs }: Paired): number | null {
  if (difference === null || stderr === null) return null;
  if (difference === 0) return 1;
  // When every pair moves by the same amount t is infinite, although two or three pairs often do so by chance.
  if (stderr === 0) return 2 * CHANCE_OF_ONE_MOVE ** num_pairs;
  return tailsOfT(difference / stderr, num_pairs - 1);
}

/** Applies Holm's correction to a family of tests. One with no p-value does not count towards the family's size. */
export function corrected<T extends Pick<Significance, "p_value">>(family: readonly T[]): (T & Significance)[] {
  const ascending = family.filter((test) => test.p_value !== null).sort((x, y) => (x.p_value ?? 0) - (y.p_value ?? 0));
  const adjusted = new Map<T, number>();
  let highest = 0;
  for (const [place, test] of ascending.entries()) {
    highest = Math.max(highest, Math.min(1, (ascending.length - place) * (test.p_value ?? 0)));
    adjusted.set(test, highest);
  }
  return family.map((test) => {
    const p_adjusted = adjusted.get(test) ?? null;
    return { ...test, p_adjusted, clear: p_adjusted !== null && p_adjusted < SIGNIFICANCE };
  });
}

/** Tests each difference, and corrects for how many there are. */
export function tested<T extends Paired>(family: readonly T[]): (T & Significance)[] {
  return corrected(family.map((one) => ({ ...one, p_value: pairedPValue(one) })));
}

/** A mean of `count` values. */
export interface Estimate {
  mean: number;
  stderr: number | null;
  count: number;
}

interface Average {
  mean: number;
  stderr: number | null;
  interval: Interval | null;
  /** Welch and Satterthwaite's degrees of freedom. */
  degrees: number;
}

/** The unweighted mean of independent estimates. It has a standard error only if each of them has one. */
export function averageOf(parts: readonly Estimate[]): Average {
  const mean = parts.reduce((sum, part) => sum + part.mean, 0) / parts.length;
  let variance = 0;
  let unevenness = 0;
  for (const { stderr, count } of parts) {
    if (stderr === null) return { mean, stderr: null, interval: null, degrees: 0 };
    variance += stderr ** 2;
    unevenness += stderr ** 4 / (count - 1);
  }
  const stderr = Math.sqrt(variance) / parts.length;
  const degrees = unevenness > 0 ? variance ** 2 / unevenness : 1;
  // The quantile takes whole degrees. Rounding down widens the interval, and the margin keeps 6.9999999 at 7.
  const wholeDegrees = Math.max(1, Math.floor(degrees + 1e-6));
  return { mean, stderr, interval: interval95(mean, stderr, wholeDegrees + 1), degrees };
}

/** The p-value of the unweighted mean of several sources' paired differences. */
export function averagePValue(changes: readonly Estimate[]): number | null {
  const [only] = changes;
  if (only && changes.length === 1) {
    return pairedPValue({ difference: only.mean, stderr: only.stderr, num_pairs: only.count });
  }
  // A source whose pairs all moved alike would count as certain. It gets the error that one unmoved pair would give it.
  const cautious = changes.map((one) => (one.stderr === 0 ? { ...one, stderr: Math.abs(one.mean) / one.count } : one));
  const { mean, stderr, degrees } = averageOf(cautious);
  if (stderr === null) return null;
  return mean === 0 ? 1 : tailsOfT(mean / stderr, degrees);
}
