import { shuffledIndices } from "../../records/identity.js";
import type { RolloutResult } from "../../records/result.js";
import type { SelectedRows, SelectedSource } from "../selected-rows.js";
import { WeightedSemaphore } from "../weighted-semaphore.js";
import type { CheckedBatches } from "./options.js";

/** One group of a source, from its start until it is in a batch or is dropped. */
export interface Draw {
  /** Counts the source's tasks over all passes. */
  number: number;
  /** Where its task is in the selection. */
  row: number;
  /** The policy version under which it started. */
  version: number;
  /** Set once it has finished. */
  rollouts?: RolloutResult[];
  /** Set while it runs. */
  cancel?: () => void;
}

/** The groups of one source that were of no use, since the last that was. */
export interface UnusableGroups {
  failed: number;
  zeroAdvantage: number;
  stale: number;
  lastError?: NonNullable<RolloutResult["error"]>;
}

/** Draws one source's tasks for a feed, pass after pass, and knows the groups that it has under way. */
export class SourceSampler {
  readonly name: string;
  readonly ratio: number;
  readonly groupSize: number;
  /** The source's own limit. A cancelled group holds its slots until it has ended. */
  readonly slots: WeightedSemaphore;
  /** The groups that are running or ready, oldest first. */
  readonly draws = new Set<Draw>();
  unusable: UnusableGroups = { failed: 0, zeroAdvantage: 0, stale: 0 };
  /** Where the source's rows are in the selection. */
  readonly #positions: Uint32Array;
  readonly #shuffleSeed: number | undefined;
  /** The numbers of draws that run again before any new one. */
  readonly #toRepeat: number[];
  /** The numbers of draws that have had their one repeat after going stale. */
  readonly #repeatedAfterStale = new Set<number>();
  #drawn: number;
  #pass: { number: number; order: Uint32Array } | undefined;

  constructor(source: SelectedSource, rows: SelectedRows, options: CheckedBatches) {
    this.name = source.name;
    this.ratio = source.ratio;
    this.groupSize = source.group_size ?? options.rolloutsPerExample;
    this.slots = new WeightedSemaphore(() => source.max_concurrent ?? Number.POSITIVE_INFINITY);
    const allPositions = Uint32Array.from({ length: rows.count }, (_, position) => position);
    this.#positions = allPositions.filter((position) => rows.sourceOf(position) === source);
    this.#shuffleSeed = options.shuffleSeed;
    const saved = options.position?.sources[source.name];
    this.#drawn = saved?.drawn ?? 0;
    this.#toRepeat = [...(saved?.pending ?? [])];
  }

  /** The groups that have finished, oldest first. */
  get ready(): Draw[] {
    return [...this.draws].filter(({ rollouts }) => rollouts);
  }

  get position(): { drawn: number; pending: number[] } {
    const pending = [...this.#toRepeat, ...Array.from(this.draws, ({ number }) => number)];
    return { drawn: this.#drawn, pending: pending.sort((a, b) => a - b) };
  }

  draw(version: number): Draw {
    let number = this.#toRepeat.shift();
    if (number === undefined) {
      number = this.#drawn;
      this.#drawn++;
    }
    const draw = { number, row: this.#rowOf(number), version };
    this.draws.add(draw);
    return draw;
  }

  #rowOf(number: number): number {
    const { length } = this.#positions;
    const pass = Math.floor(number / length);
    const place = number % length;
    if (this.#shuffleSeed === undefined) return this.#positions[place] ?? 0;
    if (this.#pass?.number !== pass) {
      this.#pass = { number: pass, order: shuffledIndices(length, length, this.#shuffleSeed + pass) };
    }
    return this.#positions[this.#pass.order[place] ?? 0] ?? 0;
  }

  remove(draw: Draw): void {
    this.draws.delete(draw);
    this.#repeatedAfterStale.delete(draw.number);
  }

  /**
   * Cancels a stale group. Its task gets one more try, or the feed would learn only from quick tasks.
   * Returns whether the task will run again.
   */
  dropStale(draw: Draw): boolean {
    this.draws.delete(draw);
    draw.cancel?.();
    const wasRepeated = this.#repeatedAfterStale.delete(draw.number);
    if (wasRepeated) return false;
    this.#repeatedAfterStale.add(draw.number);
    this.#toRepeat.push(draw.number);
    return true;
  }
}
