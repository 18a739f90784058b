import { type RollpoolError, wrapError } from "../core/errors.js";
import { canonicalJson, isObject, type JsonObject, setOwn, toJson } from "../core/json.js";
import type { BeforeScoring, Warning } from "../records/result.js";
import { STATE_MISSING } from "../records/summary.js";
import type { Episode } from "./episode.js";
import type { GroupScope } from "./group-scope.js";

/** The state columns at one moment. */
export interface Columns {
  /** The columns that the state has, or null if the state is not an object. */
  values: JsonObject | null;
  /** The names of the columns that JSON cannot give back as they were, such as a date or an instance of a class. */
  inexact: string[];
  /** What was thrown for the first column that JSON cannot hold at all. */
  thrown?: unknown;
}

/** What a result says about its rollout's state. */
export interface StateRecord {
  state: JsonObject;
  /** The columns that the rubric was first given, if `state` does not show them exactly. */
  before?: BeforeScoring;
  warnings: Warning[];
  /** Set if a column could not be read, which fails the rollout. */
  error?: RollpoolError;
}

export function readColumns({ savedState, context }: Episode, { settings, limits }: GroupScope): Columns {
  const state = savedState ? savedState.values : context.state;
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

/** The value must be one that `toJson` has accepted, since a cycle would make this recurse for ever. */
function isPlainData(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  const prototype = Object.getPrototypeOf(value);
  const plain = Array.isArray(value) ? !value.includes(undefined) : prototype === Object.prototype || !prototype;
  return plain && !("toJSON" in value) && Object.values(value).every(isPlainData);
}

/** Reads the state columns after scoring. `beforeScoring` holds the same columns from when the episode ended. */
export function recordState(episode: Episode, group: GroupScope, beforeScoring: Columns | undefined): StateRecord {
  const names = group.settings.state_columns;
  const record: StateRecord = { state: {}, warnings: [] };
  if (!beforeScoring && names.length === 0) return record;
  const { values, inexact, thrown } = readColumns(episode, group);
  if (thrown !== undefined) record.error = wrapError(thrown, "NOT_JSON", "A state column could not be read");
  for (const name of names) {
    const found = values && Object.hasOwn(values, name) ? values[name] : undefined;
    setOwn(record.state, name, found ?? null);
    if (found !== undefined || inexact.includes(name)) continue;
    const message = `The state has no key "${name}", so that column is null. Check its spelling.`;
    record.warnings.push({ code: STATE_MISSING, name, message });
  }
  if (beforeScoring && !isShownBy(beforeScoring, values)) {
    record.before = { state: beforeScoring.values, inexact: beforeScoring.inexact };
  }
  return record;
}

function isShownBy({ values, inexact }: Columns, recorded: JsonObject | null): boolean {
  return values !== null && inexact.length === 0 && canonicalJson(values) === canonicalJson(recorded);
}
