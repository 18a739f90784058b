// Examples are numbered, and their figures are kept in columns: an object for each of a million would fill the heap.

import { entryOf } from "../../core/maps.js";
import { NOT_COMPARED, refuseFeed } from "../../store/feed/refuse.js";
import { loadRun, type SavedRun } from "../../store/load-run.js";
import { indexReader, type Reader, resultReader, type Scores } from "./readers.js";

/** Gives each pair of a source and an `input_hash` a number. Both runs use one numbering, so a hash is held once. */
export class Numbering {
  readonly bySource = new Map<string | null, Map<string, number>>();
  #size = 0;

  numberOf(source: string | null, hash: string): number {
    const numbers = entryOf(this.bySource, source, () => new Map<string, number>());
    return entryOf(numbers, hash, () => {
      const number = this.#size;
      this.#size++;
      return number;
    });
  }
}

const EXAMPLES_PER_PAGE = 512;

/** Each example's mean of one score. It is kept in pages, since a metric may belong to one source of many. */
export class MeanColumn {
  /** A sum and then a count, for each example. */
  readonly #pages = new Map<number, Float64Array>();

  /** `value` may be the sum of `count` scores. */
  add(example: number, value: number, count = 1): void {
    const page = entryOf(
      this.#pages,
      Math.floor(example / EXAMPLES_PER_PAGE),
      () => new Float64Array(2 * EXAMPLES_PER_PAGE),
    );
    const at = 2 * (example % EXAMPLES_PER_PAGE);
    page[at] = (page[at] ?? 0) + value;
    page[at + 1] = (page[at + 1] ?? 0) + count;
  }

  get(example: number): number | undefined {
    const page = this.#pages.get(Math.floor(example / EXAMPLES_PER_PAGE));
    const at = 2 * (example % EXAMPLES_PER_PAGE);
    const count = page?.[at + 1];
    return count ? (page[at] ?? 0) / count : undefined;
  }
}

/** One run's scores, by example. */
export class Examples {
  readonly rewards = new MeanColumn();
  readonly metrics = new Map<string, MeanColumn>();
  /** For each example, the mark by which the reader can find its first rollout again. */
  readonly marks = new MeanColumn();
  readonly counts = { examples: 0, groups: 0, rollouts: 0, errors: 0 };
  readonly run: SavedRun;
  readonly reader: Reader;

  private constructor(run: SavedRun, reader: Reader) {
    this.run = run;
    this.reader = reader;
  }

  static async read(dir: string, numbering: Numbering): Promise<Examples> {
    const run = await loadRun(dir);
    refuseFeed(dir, run.metadata, NOT_COMPARED);
    const indexed = new Examples(run, indexReader(dir, run));
    if (await indexed.#scan(numbering)) return indexed;
    // The index is missing or does not fit the results, so the results themselves are read.
    const decoded = new Examples(run, resultReader(run));
    await decoded.#scan(numbering);
    return decoded;
  }

  has(example: number): boolean {
    return this.marks.get(example) !== undefined;
  }

  #scan(numbering: Numbering): Promise<boolean> {
    return this.reader.scan((scores, mark) =>
      this.#add(numbering.numberOf(scores.source, scores.input_hash), scores, mark),
    );
  }

  #add(example: number, { id, reward, metrics, error_code }: Scores, mark: number): void {
    if (!this.has(example)) {
      this.marks.add(example, mark);
      this.counts.examples++;
    }
    this.counts.rollouts++;
    if (id.endsWith("-0")) this.counts.groups++;
    if (error_code !== null) this.counts.errors++;
    else if (reward !== null) this.rewards.add(example, reward);
    for (const [name, value] of Object.entries(metrics)) {
      const column = entryOf(this.metrics, name, () => new MeanColumn());
      if (error_code === null && value !== null) column.add(example, value);
    }
  }
}
