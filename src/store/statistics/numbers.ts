/** A sum with no rounding until it is read (Shewchuk's method), so the order of arrival cannot change a figure. */
export class ExactSum {
  readonly #partials: number[] = [];

  add(value: number): void {
    const partials = this.#partials;
    let carry = value;
    let kept = 0;
    for (const partial of partials) {
      const sum = carry + partial;
      const lost = Math.abs(carry) >= Math.abs(partial) ? partial - (sum - carry) : carry - (sum - partial);
      if (lost !== 0 && Number.isFinite(lost)) {
        partials[kept] = lost;
        kept++;
      }
      carry = sum;
    }
    partials[kept] = carry;
    if (partials.length > kept + 1) partials.length = kept + 1;
  }

  /** The true sum, correctly rounded. */
  get value(): number {
    let at = this.#partials.length - 1;
    let sum = this.#partials[at] ?? 0;
    let lost = 0;
    while (at > 0 && lost === 0) {
      at--;
      const next = this.#partials[at] ?? 0;
      const before = sum;
      sum += next;
      lost = next - (sum - before);
    }
    // If exactly half of the last digit was lost, a smaller partial of the same sign decides which way the sum rounds.
    const tipsOver = lost * (this.#partials[at - 1] ?? 0) > 0 && sum + 2 * lost - sum === 2 * lost;
    return tipsOver ? sum + 2 * lost : sum;
  }
}

export class Mean {
  readonly #sum = new ExactSum();
  #count = 0;

  add(value: number): void {
    this.#sum.add(value);
    this.#count++;
  }

  get value(): number | null {
    const mean = this.#sum.value / this.#count;
    return Number.isFinite(mean) ? mean : null;
  }
}

/** A growing list of numbers, which takes eight bytes for each. */
export class NumberList {
  #values = new Float64Array(64);
  #length = 0;

  push(value: number): void {
    if (this.#length === this.#values.length) {
      const grown = new Float64Array(this.#length * 2);
      grown.set(this.#values);
      this.#values = grown;
    }
    this.#values[this.#length] = value;
    this.#length++;
  }

  /** Sorts the list in place. The result is a view, which is valid until the next `push`. */
  sorted(): Float64Array {
    return this.#values.subarray(0, this.#length).sort();
  }
}

/** The standard error of the mean. It is null for fewer than two values. */
export function standardError(sorted: Float64Array, mean: number): number | null {
  const { length } = sorted;
  if (length < 2) return null;
  if (sorted[0] === sorted[length - 1]) return 0;
  const sumOfSquares = sorted.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  const error = Math.sqrt(sumOfSquares / (length - 1) / length);
  return Number.isFinite(error) ? error : null;
}

/** The unbiased estimate (Chen et al., 2021) of the chance that at least one of k rollouts passes. */
export function passAtK(size: number, passed: number, k: number): number {
  if (k === 1) return passed / size;
  if (size - passed < k) return 1;
  let allFail = 1;
  for (let n = size - passed + 1; n <= size; n++) allFail *= 1 - k / n;
  return 1 - allFail;
}

/** The unbiased estimate (Yao et al., 2024) of the chance that all of k rollouts pass. */
export function passAllK(size: number, passed: number, k: number): number {
  if (passed < k) return 0;
  let allPass = 1;
  for (let drawn = 0; drawn < k; drawn++) allPass *= (passed - drawn) / (size - drawn);
  return allPass;
}

const BINS = 10;
/** With no more different values than this, each value gets a bin of its own. */
const MAX_EXACT_BINS = BINS + 2;

export function histogram(sorted: Float64Array): { from: number; to: number; count: number }[] {
  const counts = new Map<number, number>();
  for (const value of sorted) {
    counts.set(value, (counts.get(value) ?? 0) + 1);
    if (counts.size > MAX_EXACT_BINS) break;
  }
  if (counts.size <= MAX_EXACT_BINS) return Array.from(counts, ([value, count]) => ({ from: value, to: value, count }));
  const least = sorted[0] ?? 0;
  const most = sorted.at(-1) ?? 0;
  const edge = (bin: number): number => (bin === BINS ? most : least + (most / BINS - least / BINS) * bin);
  let taken = 0;
  return Array.from({ length: BINS }, (_, bin) => {
    const from = edge(bin);
    const to = edge(bin + 1);
    const first = taken;
    while (taken < sorted.length && (bin === BINS - 1 || (sorted[taken] ?? 0) < to)) taken++;
    return { from, to, count: taken - first };
  });
}
