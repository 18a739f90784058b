import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { z } from "zod";
import { savedBatchSchema } from "../../../records/batch.js";
import type { RunHeader } from "../../../records/metadata.js";
import { readCommit } from "../../../store/feed/commit.js";
import { BATCHES, METADATA, reading } from "../../../store/files.js";
import { counted } from "../../report/text.js";
import { type BatchPlots, StillReading } from "../portable/shapes.js";
import { BatchSeries } from "./batch-series.js";
import { GrowingFile } from "./growing-file.js";

const lineSchema = savedBatchSchema.pick({ index: true, summary: true });

/** Follows a feed's batches.jsonl, and gives the plots of what it has read. */
export class BatchReader {
  readonly #file: GrowingFile;
  readonly #series: BatchSeries;
  /** How many rollouts of a finished run have not been met in a batch yet. */
  #unmetRollouts: number;
  #plots: BatchPlots | undefined;

  constructor(dir: string, header: RunHeader) {
    const path = join(dir, BATCHES);
    const isFinished = existsSync(join(dir, METADATA));
    const wholeFile = (): number => reading(path, () => statSync(path).size);
    this.#file = new GrowingFile(path, isFinished ? wholeFile : () => readCommit(dir).saved.batches_bytes);
    this.#unmetRollouts = header.num_rollouts;
    this.#series = new BatchSeries(header.hidden_metrics);
  }

  /** Throws `StillReading` if the time runs out first. */
  plots(budgetMs: number): BatchPlots {
    const stopAt = performance.now() + budgetMs;
    while (this.#file.readMore(lineSchema, (line) => this.#add(line))) {
      this.#plots = undefined;
      if (this.#file.share === 1) break;
      if (performance.now() > stopAt) throw new StillReading(this.#file.share);
    }
    this.#plots ??= this.#series.plots();
    if (this.#unmetRollouts <= 0) return this.#plots;
    const lost = `${BATCHES} has lost the batches of ${counted(this.#unmetRollouts, "rollout")}, so the plots lack them.`;
    return { ...this.#plots, notes: [lost, ...this.#plots.notes] };
  }

  #add({ index, summary }: z.infer<typeof lineSchema>): void {
    this.#series.add(index, summary);
    this.#unmetRollouts -= summary.num_rollouts;
  }
}
