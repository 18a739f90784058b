import { join } from "node:path";
import { isFile } from "../../core/is-file.js";
import { RESULTS } from "../../store/files.js";
import type { SavedRun } from "../../store/load-run.js";
import { groupOf } from "../compare/readers.js";
import type { Column, Value } from "./column.js";

export interface GroupValue {
  group: number;
  source: string | null;
  input_hash: string;
  value: Value;
}

/** Yields each group's value. A baseline that was kept without its results yields nothing, since its index has no info. */
export async function* groupValues(dir: string, run: SavedRun, column: Column): AsyncGenerator<GroupValue> {
  if (run.finished && !isFile(join(dir, RESULTS))) return;
  for await (const result of run) {
    if (result.rollout_index !== 0) continue;
    const { source, input_hash } = result;
    yield { group: groupOf(result), source, input_hash, value: column.valueIn(result) };
  }
}
