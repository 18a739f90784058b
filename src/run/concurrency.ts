import { RollpoolError } from "../core/errors.js";
import { option, words } from "../core/wording.js";
import type { InflightOptions } from "./options.js";

const DEFAULT_LIMIT = 128;
const ADAPTIVE_DEFAULTS = { initial: 32, max: 1024 };
/** Near the last known capacity, the limit grows by this share each time that as many rollouts as the limit have ended. */
const SLOW_GROWTH = 0.02;

/**
 * How many rollouts a run keeps in flight. Each model call that a server turns away takes one off, so the limit
 * falls to about what the server accepted. It then grows quickly up to half of the last peak, and slowly from there.
 */
export class Concurrency {
  readonly min: number;
  readonly max: number;
  /** Whether the caller gave bounds that leave it no room to adapt. */
  readonly isFixed: boolean;
  #limit: number;
  #fastGrowthBelow = Number.POSITIVE_INFINITY;
  #hasGrownSinceOverload = true;

  constructor({ maxConcurrent, minInflight, initialInflight, maxInflight }: InflightOptions) {
    if (maxConcurrent !== undefined && maxInflight !== undefined)
      throw new RollpoolError(
        "INVALID_OPTIONS",
        words`${option("maxConcurrent")} and ${option("maxInflight")} are one limit. Give only one.`,
      );
    const hasBounds = (minInflight ?? initialInflight ?? maxInflight) !== undefined;
    // The default ceiling makes room for a larger floor or starting point.
    const adaptiveMax = Math.max(ADAPTIVE_DEFAULTS.max, minInflight ?? 1, initialInflight ?? 1);
    const defaultMax = hasBounds ? adaptiveMax : DEFAULT_LIMIT;
    this.max = maxInflight ?? maxConcurrent ?? defaultMax;
    this.min = hasBounds ? (minInflight ?? 1) : this.max;
    this.isFixed = hasBounds && this.min === this.max;
    this.#limit = initialInflight ?? Math.max(this.min, Math.min(this.max, ADAPTIVE_DEFAULTS.initial));
    if (this.min <= this.#limit && this.#limit <= this.max) return;
    const given = `${this.min}, ${this.#limit} and ${this.max}`;
    throw new RollpoolError(
      "INVALID_OPTIONS",
      words`${option("minInflight")}, ${option("initialInflight")} and ${option("maxInflight")} must be in that order (got ${given}).`,
    );
  }

  get adapts(): boolean {
    return this.min < this.max;
  }

  get limit(): number {
    return Math.floor(this.#limit);
  }

  /** A model call was turned away, or a rollout timed out. */
  overloaded(): void {
    if (this.#hasGrownSinceOverload) this.#fastGrowthBelow = this.#limit / 2;
    this.#hasGrownSinceOverload = false;
    this.#limit = Math.max(this.min, this.#limit - 1);
  }

  /** A group has ended. `inFlight` still counts it. */
  finished(summaries: readonly { stop_condition: string }[], inFlight: number): void {
    if (!this.adapts) return;
    // A limit that is not being reached says nothing of the server.
    const reached = inFlight + summaries.length > this.limit;
    for (const { stop_condition } of summaries) {
      if (stop_condition === "timeout") this.overloaded();
      else if (reached) {
        const step = this.#limit < this.#fastGrowthBelow ? 1 : Math.max(SLOW_GROWTH, 1 / this.#limit);
        this.#limit = Math.min(this.max, this.#limit + step);
        this.#hasGrownSinceOverload = true;
      }
    }
  }
}
