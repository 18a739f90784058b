import { join } from "node:path";
import type { RunHeader } from "../../../records/metadata.js";
import { type Summary, spendingSchema } from "../../../records/summary.js";
import { readCommit } from "../../../store/feed/commit.js";
import { startsGroup } from "../../../store/feed/read.js";
import { DISCARDED, INDEX, RESULTS } from "../../../store/files.js";
import { indexEntrySchema } from "../../../store/results.js";
import { Tally } from "../../../store/statistics/tally.js";
import { FileRolloutSource } from "../file-source.js";
import { RunFile } from "../run-file.js";
import { GrowingFile } from "./growing-file.js";

/** A feed that is running, or was killed. Each reading goes on from the last, up to what the feed has saved. */
export class FeedRolloutSource extends FileRolloutSource {
  readonly tally: Tally;
  readonly #index: GrowingFile;
  readonly #discarded: GrowingFile;
  /** The group that is being read, which is counted once it is whole. */
  #group: Summary[] = [];

  constructor(dir: string, header: RunHeader) {
    super(new RunFile(join(dir, RESULTS)));
    this.tally = new Tally(header);
    this.#index = new GrowingFile(join(dir, INDEX), () => readCommit(dir).saved.index_bytes);
    this.#discarded = new GrowingFile(join(dir, DISCARDED), () => readCommit(dir).discarded_bytes);
  }

  get orderedCount(): number {
    return this.columns.length;
  }

  get share(): number {
    return this.#index.share;
  }

  protected readMore(): boolean {
    const hasRead = this.#index.readMore(indexEntrySchema, (entry) => {
      if (startsGroup(entry)) this.#countGroup();
      this.#group.push(entry);
      this.add(entry, entry);
    });
    // A feed saves only whole groups.
    if (this.#index.share === 1) this.#countGroup();
    return this.#discarded.readMore(spendingSchema, (spending) => this.tally.addDiscarded(spending)) || hasRead;
  }

  #countGroup(): void {
    if (this.#group.length > 0) this.tally.add(this.#group);
    this.#group = [];
  }
}
