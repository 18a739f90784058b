import { RollpoolError } from "../../core/errors.js";

interface MixedSource {
  name: string;
  groupSize: number;
}

/**
 * Decides which sources each batch's groups come from, before they run. So the ratios hold however slow a source is,
 * and however many of its groups are dropped.
 */
export class SourceMix<S extends MixedSource> {
  readonly #sources: readonly S[];
  readonly #batchSize: number;
  /** Each source's ratio, as a part of 1. */
  readonly #shares: Map<S, number>;
  /** A 1 for each number of rollouts that whole groups can add up to. */
  readonly #canFill: Uint8Array;

  /** A source with a ratio of 0 gets no groups. At least one must have more. */
  constructor(ratios: ReadonlyMap<S, number>, batchSize: number) {
    const weighted = [...ratios].filter(([, ratio]) => ratio > 0);
    const sources = weighted.map(([source]) => source);
    const totalRatio = weighted.reduce((sum, [, ratio]) => sum + ratio, 0);
    const sizes = [...new Set(sources.map(({ groupSize }) => groupSize))];
    this.#sources = sources;
    this.#batchSize = batchSize;
    this.#shares = new Map(weighted.map(([source, ratio]) => [source, ratio / totalRatio]));
    this.#canFill = reachableSums(sizes, batchSize);
    const misfit = sources.find(({ groupSize }) => !this.#canFill[batchSize - groupSize]);
    if (!misfit) return;
    const whose = misfit.name ? ` with one of "${misfit.name}" among them` : "";
    throw new RollpoolError(
      "INVALID_OPTIONS",
      `Groups of ${sizes.join(" and ")} cannot add up to a batchSize of ${batchSize}${whose}.`,
    );
  }

  /**
   * The sources of one batch's groups. A source's credit is how many groups it is behind its ratio. Each group goes
   * to the source with the most credit, and `credits` is updated.
   */
  next(credits: Map<S, number>): S[] {
    const chosen: S[] = [];
    const creditOf = (source: S): number => credits.get(source) ?? 0;
    let rolloutsLeft = this.#batchSize;
    while (rolloutsLeft > 0) {
      for (const [source, share] of this.#shares) credits.set(source, creditOf(source) + share);
      const fitting = this.#sources.filter(({ groupSize }) => this.#canFill[rolloutsLeft - groupSize]);
      const furthestBehind = fitting.reduce((best, source) => (creditOf(source) > creditOf(best) ? source : best));
      credits.set(furthestBehind, creditOf(furthestBehind) - 1);
      chosen.push(furthestBehind);
      rolloutsLeft -= furthestBehind.groupSize;
    }
    return chosen;
  }
}

function reachableSums(sizes: readonly number[], max: number): Uint8Array {
  const isReachable = new Uint8Array(max + 1);
  isReachable[0] = 1;
  for (let sum = 1; sum <= max; sum++) {
    if (sizes.some((size) => isReachable[sum - size])) isReachable[sum] = 1;
  }
  return isReachable;
}
