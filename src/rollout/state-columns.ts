import { wrapError } from "../core/errors.js";
import { canonicalJson, isObject, type JsonObject, setOwn, toJson } from "../core/json.js";
import type { BeforeScoring } from "../records/result.js";
import { STATE_MISSING } from "../records/summary.js";
import type { Rollout } from "./rollout.js";

/** The state columns at one moment. */
export interface Columns {
  /** Those that the state has. Null if it is no object. */
  values: JsonObject | null;
  /** Those that JSON cannot give back as they were, such as a date or an instance of a class. */
  inexact: string[];
  /** Why the first that JSON cannot hold at all was left out. */
  thrown?: unknown;
}

export function readColumns({ group: { settings, limits }, episode, savedState }: Rollout): Columns {
  const state = savedState ? savedState.values : episode.context.state;
  const inexact = [...(savedState?.inexact ?? [])];
  if (!isObject(state)) return { values: null, inexact };
  const values: JsonObject = {};
  let thrown: unknown;
  for (const name of settings.state_columns) {
    try {
      const value = state[name];
      if (value === undefined) continue;
      setOwn(values, name, toJson(value, `state.${name}`, limits.maxDepth));
      if (!isPlainData(value)) inexact.push(name);
    } catch (error) {
      thrown ??= error;
      inexact.push(name);
    }
  }
  return { values, inexact, thrown };
}

/** Only for a value that `toJson` took, and which therefore has no cycle. */
function isPlainData(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  const prototype = Object.getPrototypeOf(value);
  const plain = Array.isArray(value) ? !value.includes(undefined) : prototype === Object.prototype || !prototype;
  return plain && !("toJSON" in value) && Object.values(value).every(isPlainData);
}

/** A result's `state`, and what the rubric was first given if that is not the same. A bad column fails the rollout. */
export function recordState(rollout: Rollout): { state: JsonObject; before?: BeforeScoring } {
  const first = rollout.playedColumns;
  if (!first && rollout.group.settings.state_columns.length === 0) return { state: {} };
  const { values, inexact, thrown } = readColumns(rollout);
  if (thrown !== undefined) rollout.error ??= wrapError(thrown, "NOT_JSON", "A state column could not be read");
  const state: JsonObject = {};
  for (const name of rollout.group.settings.state_columns) {
    const found = values && Object.hasOwn(values, name) ? values[name] : undefined;
    setOwn(state, name, found ?? null);
    if (found !== undefined || inexact.includes(name)) continue;
    const message = `The state has no key "${name}", so that column is null. Check its spelling.`;
    rollout.sheet.warnings.push({ code: STATE_MISSING, name, message });
  }
  if (!first) return { state };
  const same = first.values && first.inexact.length === 0 && canonicalJson(first.values) === canonicalJson(values);
  return same ? { state } : { state, before: { state: first.values, inexact: first.inexact } };
}
