import { shuffledIndices } from "../../records/identity.js";
import type { RolloutResult } from "../../records/result.js";
import type { SelectedRows, SelectedSource } from "../selected-rows.js";
import type { CheckedBatches } from "./options.js";

/** One group of a source, from its start until it is in a batch or is dropped. */
export interface Draw {
  /** Counts the source's tasks over all passes. */
  number: number;
  /** Where its task is in the selection. */
  row: number;
  version: number;
  /** Set once it has finished. */
  rollouts?: RolloutResult[];
  cancel?: () => void;
}

/** One source of a feed: its tasks, pass after pass, and the groups that it has under way. */
export class Supply {
  readonly name: string;
  readonly ratio: number;
  readonly groupSize: number;
  readonly cap: number;
  /** Running or ready, oldest first. */
  readonly draws = new Set<Draw>();
  /** In rollouts. A cancelled group counts until it has ended. */
  inFlight = 0;
  /** Since its last group that was of use. */
  readonly unusable = { failed: 0, flat: 0, stale: 0, lastError: "" };
  readonly #positions: Uint32Array;
  readonly #shuffleSeed: number | undefined;
  readonly #again: number[];
  /** Draws that were put back after going stale. That happens once each. */
  readonly #putBack = new Set<number>();
  #drawn: number;
  #pass: { number: number; order: Uint32Array } | undefined;

  constructor(source: SelectedSource, rows: SelectedRows, options: CheckedBatches) {
    this.name = source.name;
    this.ratio = source.ratio;
    this.groupSize = source.group_size ?? options.rolloutsPerExample;
    this.cap = source.max_concurrent ?? Number.POSITIVE_INFINITY;
    const all = Uint32Array.from({ length: rows.count }, (_, position) => position);
    this.#positions = all.filter((position) => rows.sourceOf(position) === source);
    this.#shuffleSeed = options.shuffleSeed;
    const saved = options.position?.sources[source.name];
    this.#drawn = saved?.drawn ?? 0;
    this.#again = [...(saved?.pending ?? [])];
  }

  get ready(): Draw[] {
    return [...this.draws].filter(({ rollouts }) => rollouts);
  }

  get position(): { drawn: number; pending: number[] } {
    const pending = [...this.#again, ...Array.from(this.draws, ({ number }) => number)];
    return { drawn: this.#drawn, pending: pending.sort((a, b) => a - b) };
  }

  draw(version: number): Draw {
    const number = this.#again.shift() ?? this.#drawn++;
    const draw = { number, row: this.#rowOf(number), version };
    this.draws.add(draw);
    return draw;
  }

  #rowOf(number: number): number {
    const { length } = this.#positions;
    const [pass, place] = [Math.floor(number / length), number % length];
    if (this.#shuffleSeed === undefined) return this.#positions[place] ?? 0;
    if (this.#pass?.number !== pass)
      this.#pass = { number: pass, order: shuffledIndices(length, length, this.#shuffleSeed + pass) };
    return this.#positions[this.#pass.order[place] ?? 0] ?? 0;
  }

  remove(draw: Draw): void {
    this.draws.delete(draw);
    this.#putBack.delete(draw.number);
  }

  /** A stale group's task gets one more try, or the feed would learn only from quick tasks. Says whether it gets one. */
  dropStale(draw: Draw): boolean {
    this.draws.delete(draw);
    draw.cancel?.();
    if (this.#putBack.delete(draw.number)) return false;
    this.#putBack.add(draw.number);
    this.#again.push(draw.number);
    return true;
  }
}
