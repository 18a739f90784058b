// Reads the column that figures are broken down by: `task`, `source`, or a key of `info`.

import { RollpoolError } from "../../core/errors.js";
import { canonicalJson, valueAt } from "../../core/json.js";
import type { RolloutResult } from "../../records/result.js";
import { counted, listOf, oneLine } from "../report/text.js";

type Row = Pick<RolloutResult, "task" | "source" | "info">;

/** A column's value as text. It is null for a row that has none. */
export type Value = string | null;

const INFO_PREFIX = "info.";
const MAX_COLUMNS_LISTED = 30;

export class Column {
  readonly name: string;
  readonly #seen = new Set<string>();
  #isFound = false;
  #rows = 0;

  constructor(name: string) {
    this.name = name;
  }

  valueIn(row: Row): Value {
    const value = this.#read(row) ?? null;
    this.#rows++;
    if (value !== null) this.#isFound = true;
    if (!this.#isFound) this.#noteColumnsOf(row);
    return value === null || typeof value === "string" ? value : canonicalJson(value);
  }

  /** Throws if no row that was read had a value. The message lists the columns that they did have. */
  requireFound(): void {
    if (this.#isFound) return;
    const names = [...this.#seen].map((name) => oneLine(name, 60));
    const others =
      names.length > 0 ? `The columns are: ${listOf(names, MAX_COLUMNS_LISTED)}.` : "They have no task and no info.";
    const problem =
      this.#rows === 0
        ? "there is no saved result to read it from."
        : `none of ${counted(this.#rows, "row")} has it. ${others}`;
    throw new RollpoolError("INVALID_OPTIONS", `Cannot break the figures down by "${oneLine(this.name)}": ${problem}`);
  }

  #read({ task, source, info }: Row): unknown {
    const { name } = this;
    const own = (name === "task" ? task : null) ?? (name === "source" ? source : null);
    const unprefixed = name.startsWith(INFO_PREFIX) ? name.slice(INFO_PREFIX.length) : name;
    return own ?? valueAt(info, [name]) ?? valueAt(info, [unprefixed]) ?? valueAt(info, unprefixed.split("."));
  }

  #noteColumnsOf({ task, source, info }: Row): void {
    if (task !== null) this.#seen.add("task");
    if (source !== null) this.#seen.add("source");
    for (const [key, value] of Object.entries(info)) {
      if (value !== null) this.#seen.add(key);
    }
  }
}

/** Orders values as a person would: 2 before 10, and the rows with no value last. */
export function byValue(x: Value, y: Value): number {
  if (x === null || y === null) return Number(x === null) - Number(y === null);
  return Number(x) - Number(y) || x.localeCompare(y, "en", { numeric: true });
}
