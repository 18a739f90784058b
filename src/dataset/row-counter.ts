import { setImmediate as nextTurn } from "node:timers/promises";
import type { DescribeProgress } from "../records/selection.js";

const REPORT_MS = 250;

/** Reports how far a long pass over rows has got, and pauses it each time so that the report can leave this thread. */
export class RowCounter {
  readonly #onProgress: ((progress: DescribeProgress) => void) | undefined;
  #nextReportAt = performance.now() + REPORT_MS;

  constructor(onProgress: ((progress: DescribeProgress) => void) | undefined) {
    this.#onProgress = onProgress;
  }

  /** Returns a promise only when the pass should wait for it. */
  reached(stage: DescribeProgress["stage"], rows: number, total: number | null): Promise<void> | undefined {
    const now = performance.now();
    if (now < this.#nextReportAt) return undefined;
    this.#nextReportAt = now + REPORT_MS;
    this.#onProgress?.({ stage, rows, total });
    return nextTurn();
  }
}
