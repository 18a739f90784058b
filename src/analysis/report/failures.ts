import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { isFile } from "../../core/is-file.js";
import { tryParseJson } from "../../core/json.js";
import { isStoredResult, type StoredResult } from "../../records/result.js";
import { INDEX, RESULTS, readAt, readLines } from "../../store/files.js";
import { loadRun } from "../../store/load-run.js";
import { indexEntrySchema } from "../../store/results.js";
import { type Cause, CauseTally } from "../view/portable/causes.js";

/** A cause, with the row of its first failure. */
export type RowCause = Cause<number>;

/** Past this many failures of one code, the rest are only counted, so that a run which failed throughout ends quickly. */
const MAX_READ_PER_CODE = 10_000;

const placeSchema = indexEntrySchema.pick({ offset: true, bytes: true, error_code: true });

/** Groups a run's failed rollouts by cause, the commonest first. */
export async function failureCauses(dir: string): Promise<RowCause[]> {
  const run = await loadRun(dir);
  if (run.metadata.num_errors === 0 || (run.finished && !isFile(join(dir, RESULTS)))) return [];
  const read = new Map<string | null, number>();
  const isWanted = (code: string | null): boolean => {
    read.set(code, (read.get(code) ?? 0) + 1);
    return code !== null && (read.get(code) ?? 0) <= MAX_READ_PER_CODE;
  };
  const tally = new CauseTally<number>();
  const results = run.finished && isFile(join(dir, INDEX)) ? indexedResults(dir, isWanted) : run;
  for await (const { error, row } of results) {
    if (error) tally.add(error, row);
  }
  return tally.causes();
}

/** Walks a finished run's index, and decodes only the results whose error code is wanted. */
export async function* indexedResults(
  dir: string,
  isWanted: (code: string | null) => boolean,
): AsyncGenerator<StoredResult> {
  const results = openSync(join(dir, RESULTS), "r");
  try {
    for await (const lines of readLines(join(dir, INDEX))) {
      for (const { bytes } of lines) {
        const place = placeSchema.safeParse(tryParseJson(bytes.toString())).data;
        if (!place || !isWanted(place.error_code)) continue;
        const result = tryParseJson(readAt(results, place.offset, place.bytes).toString());
        if (isStoredResult(result)) yield result;
      }
    }
  } finally {
    closeSync(results);
  }
}

const CAUSES_PER_CODE = 5;

/** The commonest causes of one code, and how many of its `total` failures they leave. */
export function causesOf(
  code: string,
  total: number,
  causes: readonly RowCause[],
): { shown: RowCause[]; rest: number } {
  const shown = causes.filter((cause) => cause.code === code).slice(0, CAUSES_PER_CODE);
  return { shown, rest: total - shown.reduce((sum, cause) => sum + cause.count, 0) };
}
