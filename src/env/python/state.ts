import { isObject, type Json, setOwn } from "../../core/json.js";
import type { RunContext } from "../../records/context.js";

/** The state columns that a run asked for, as Python sends them. One is exact if JSON gives it back as it was. */
export type PythonColumns = Record<string, { value: Json; is_exact: boolean }>;

/** Copies the columns into the rollout's `state`, from which the run saves them. */
export function copyColumns(context: RunContext, columns: PythonColumns): void {
  for (const [name, { value, is_exact }] of Object.entries(columns)) {
    // A value with `toJSON` is saved as inexact, so that it is never passed off as the original when rescoring.
    if (isObject(context.state)) setOwn<unknown>(context.state, name, is_exact ? value : { toJSON: () => value });
  }
}
