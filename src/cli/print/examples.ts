import { failureCauses, indexedResults, type RowCause } from "../../analysis/report/failures.js";
import type { Metadata } from "../../records/metadata.js";
import type { StoredResult } from "../../records/result.js";

export interface Examples {
  /** The first rollout that has no error. */
  sample: StoredResult | undefined;
  /** The first rollout with each error code. */
  errors: Map<string, StoredResult>;
}

/** Walks a finished run's index, and reads only the results that it returns. */
export async function findExamples(metadata: Metadata): Promise<Examples> {
  const { path_to_save: dir, num_errors, num_rollouts } = metadata;
  const examples: Examples = { sample: undefined, errors: new Map() };
  const missing = new Set<string | null>(Object.keys(metadata.errors));
  if (num_errors < num_rollouts) missing.add(null);
  if (dir === null) return examples;
  for await (const result of indexedResults(dir, (code) => missing.delete(code))) {
    if (result.error) examples.errors.set(result.error.code, result);
    else examples.sample = result;
    if (missing.size === 0) break;
  }
  return examples;
}

/** The causes of a saved run's failures. */
export async function causesIn({ path_to_save: dir, num_errors }: Metadata): Promise<RowCause[]> {
  return dir === null || num_errors === 0 ? [] : failureCauses(dir);
}
