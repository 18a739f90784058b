import { RollpoolError } from "../../core/errors.js";

interface Share {
  name: string;
  ratio: number;
  groupSize: number;
}

/**
 * Decides which sources each batch's groups come from, before they run. So shares hold however slow a source is, and
 * however many of its groups are dropped.
 */
export class Mix<S extends Share> {
  readonly #sources: readonly S[];
  readonly #batchSize: number;
  readonly #total: number;
  /** Whether whole groups can add up to each number. */
  readonly #sums: Uint8Array;

  constructor(sources: readonly S[], batchSize: number) {
    this.#sources = sources;
    this.#batchSize = batchSize;
    this.#total = sources.reduce((sum, { ratio }) => sum + ratio, 0);
    const sums = new Uint8Array(batchSize + 1).fill(1, 0, 1);
    const sizes = [...new Set(sources.map(({ groupSize }) => groupSize))];
    for (let sum = 1; sum <= batchSize; sum++) sums[sum] = Number(sizes.some((size) => sums[sum - size]));
    this.#sums = sums;
    const misfit = sources.find(({ groupSize }) => !sums[batchSize - groupSize]);
    if (!misfit) return;
    const whose = misfit.name ? ` with one of "${misfit.name}" among them` : "";
    throw new RollpoolError(
      "INVALID_OPTIONS",
      `Groups of ${sizes.join(" and ")} cannot add up to a batchSize of ${batchSize}${whose}.`,
    );
  }

  /** The sources of one batch's groups. Each group goes to whoever is furthest behind, which changes `credits`. */
  next(credits: Map<S, number>): S[] {
    const slots: S[] = [];
    const creditOf = (source: S): number => credits.get(source) ?? 0;
    for (let left = this.#batchSize; left > 0; ) {
      for (const source of this.#sources) credits.set(source, creditOf(source) + source.ratio / this.#total);
      const chosen = this.#sources
        .filter(({ groupSize }) => this.#sums[left - groupSize])
        .reduce((best, source) => (creditOf(source) > creditOf(best) ? source : best));
      credits.set(chosen, creditOf(chosen) - 1);
      slots.push(chosen);
      left -= chosen.groupSize;
    }
    return slots;
  }
}
