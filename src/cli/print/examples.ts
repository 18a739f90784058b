import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { tryParseJson } from "../../core/json.js";
import type { Metadata } from "../../records/metadata.js";
import { isStoredResult, type StoredResult } from "../../records/result.js";
import { INDEX, RESULTS, readAt, readLines } from "../../store/files.js";
import { indexEntrySchema } from "../../store/results.js";

export interface Examples {
  /** The first rollout that has no error. */
  sample: StoredResult | undefined;
  /** The first rollout with each error code. */
  errors: Map<string, StoredResult>;
}

const placeSchema = indexEntrySchema.pick({ offset: true, bytes: true, error_code: true });

/** Walks a finished run's index, and reads only the results that it returns. */
export async function findExamples(metadata: Metadata): Promise<Examples> {
  const { path_to_save: dir, num_errors, num_rollouts } = metadata;
  const examples: Examples = { sample: undefined, errors: new Map() };
  const missing = new Set<string | null>(Object.keys(metadata.errors));
  if (num_errors < num_rollouts) missing.add(null);
  if (dir === null) return examples;
  const results = openSync(join(dir, RESULTS), "r");
  try {
    for await (const lines of readLines(join(dir, INDEX))) {
      for (const { bytes } of lines) {
        const place = placeSchema.safeParse(tryParseJson(bytes.toString())).data;
        if (!place || !missing.delete(place.error_code)) continue;
        const result = tryParseJson(readAt(results, place.offset, place.bytes).toString());
        if (!isStoredResult(result)) continue;
        if (result.error) examples.errors.set(result.error.code, result);
        else examples.sample = result;
      }
      if (missing.size === 0) break;
    }
  } finally {
    closeSync(results);
  }
  return examples;
}
