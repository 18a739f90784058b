// A `source` column may name benchmarks, or only say where each row came from.

import type { Statistics } from "../../records/metadata.js";

const MOST_SMALL_SOURCES = 10;

/** Whether the sources are many and mostly of one example, as citations are. Their figures then say nothing. */
export function areLabels(numSources: number, numExamples: number): boolean {
  return numSources > MOST_SMALL_SOURCES && numExamples < 2 * numSources;
}

export function hasLabelSources({ sources, num_examples }: Pick<Statistics, "sources" | "num_examples">): boolean {
  return areLabels(Object.keys(sources).length, num_examples);
}
