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
      if (lost !== 0 && Number.isFinite(lost)) partials[kept++] = lost;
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
      const next = this.#partials[--at] ?? 0;
      const before = sum;
      sum += next;
      lost = next - (sum - before);
    }
    // What was lost may be exactly half a unit, with more of the same sign below it.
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

/** Numbers at eight bytes each. */
export class NumberList {
  #values = new Float64Array(64);
  #length = 0;

  push(value: number): void {
    if (this.#length === this.#values.length) {
      const grown = new Float64Array(this.#length * 2);
      grown.set(this.#values);
      this.#values = grown;
    }
    this.#values[this.#length++] = value;
  }

  /** A view, valid until the next `push`. */
  sorted(): Float64Array {
    return this.#values.subarray(0, this.#length).sort();
  }
}

/** The standard error of the mean. Null for fewer than two values. */
export function standardError(sorted: Float64Array, mean: number): number | null {
  const { length } = sorted;
  if (length < 2) return null;
  if (sorted[0] === sorted[length - 1]) return 0;
  const error = Math.sqrt(sorted.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (length - 1) / length);
  return Number.isFinite(error) ? error : null;
}

/** The unbiased estimate (Chen et al., 2021) that k of `size` rollouts, `passed` of which pass, hold a pass. */
export function passAtK(size: number, passed: number, k: number): number {
  if (k === 1) return passed / size;
  if (size - passed < k) return 1;
  let allFail = 1;
  for (let n = size - passed + 1; n <= size; n++) allFail *= 1 - k / n;
  return 1 - allFail;
}

const BINS = 10;

export function histogram(sorted: Float64Array): { from: number; to: number; count: number }[] {
  const counts = new Map<number, number>();
  for (const value of sorted) if (counts.set(value, (counts.get(value) ?? 0) + 1).size > BINS + 2) break;
  if (counts.size <= BINS + 2) return Array.from(counts, ([value, count]) => ({ from: value, to: value, count }));
  const [least = 0, most = 0] = [sorted[0], sorted.at(-1)];
  const edge = (bin: number): number => (bin === BINS ? most : least + (most / BINS - least / BINS) * bin);
  let taken = 0;
  return Array.from({ length: BINS }, (_, bin) => {
    const [from, to, first] = [edge(bin), edge(bin + 1), taken];
    while (taken < sorted.length && (bin === BINS - 1 || (sorted[taken] ?? 0) < to)) taken++;
    return { from, to, count: taken - first };
  });
}
