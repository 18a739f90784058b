import type { SelectedRows, SelectedSource } from "../selected-rows.js";
import { WeightedSemaphore } from "../weighted-semaphore.js";
import type { DroppedTask } from "./dropped.js";
import type { ScheduledSource } from "./schedule.js";
import { SourceSampler, type Turn } from "./source-sampler.js";

/** The groups of one source that were of no use, since the last that was. */
export interface UnusableGroups {
  failed: number;
  zeroAdvantage: number;
  stale: number;
  lastError?: DroppedTask["error"];
}

/** What a source needs of its feed's options. */
interface SourceOptions {
  rolloutsPerExample: number;
  shuffleSeed?: number;
  position?: { sources: Record<string, { drawn: number }> };
}

/** One source that a feed trains on. */
export class FeedSource implements ScheduledSource {
  readonly name: string;
  /** The ratio that the environment gives it. */
  readonly ratio: number;
  readonly groupSize: number;
  /** Where the source's rows are in the selection. */
  readonly rows: Uint32Array;
  /** The source's own limit. A cancelled group holds its slots until it has ended. */
  readonly slots: WeightedSemaphore;
  readonly sampler: SourceSampler;
  unusable: UnusableGroups = { failed: 0, zeroAdvantage: 0, stale: 0 };
  readonly #isWanted: (turn: Turn) => boolean;

  constructor(source: SelectedSource, rows: SelectedRows, options: SourceOptions, isWanted: (turn: Turn) => boolean) {
    this.name = source.name;
    this.ratio = source.ratio;
    this.groupSize = source.group_size ?? options.rolloutsPerExample;
    this.slots = new WeightedSemaphore(() => source.max_concurrent ?? Number.POSITIVE_INFINITY);
    const allRows = Uint32Array.from({ length: rows.count }, (_, row) => row);
    this.rows = allRows.filter((row) => rows.sourceOf(row) === source);
    const drawn = options.position?.sources[source.name]?.drawn ?? 0;
    this.sampler = new SourceSampler(this.rows, options.shuffleSeed, drawn);
    this.#isWanted = isWanted;
  }

  draw(): Turn {
    return this.sampler.draw(this.#isWanted);
  }
}
