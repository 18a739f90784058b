import { setOwn, valueAt } from "../../core/json.js";
import { preview } from "../../core/validation.js";
import { ContentFault } from "./fault.js";

const ROW_COLUMNS = ["prompt", "question", "answer", "example_id", "task", "source", "info"];
const MAX_LISTED = 20;

/** What is left of a name without its case, spaces, hyphens and underscores. */
export const fold = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");

/** Ends a refusal that a first row of data, taken for the header, would explain. */
export const NO_HEADER =
  ' If the file has no header, name its columns in order with the columnNames option, as in "columnNames": ["question", "answer"].';

export const listColumns = (keys: string[]): string =>
  `Its columns: ${keys.slice(0, MAX_LISTED).join(", ") || "none"}.`;

/** The name that a row should have, the file's key for that column, and any keys that lead on into its value. */
type Rename = [name: string, key: string, path?: string[]];

function ambiguous(line: number, one: unknown, other: unknown, name: string): ContentFault {
  const wayOut = "Rename one, or choose with the columns option.";
  return new ContentFault(line, `the columns ${preview(one)} and ${preview(other)} could both be "${name}". ${wayOut}`);
}

/** Gives a file's columns the names that rollpool, the schema and the `columns` option expect. */
export class ColumnNames {
  readonly #mapped: [name: string, column: string][];
  readonly #schemaNames: readonly string[];
  readonly #expected: Map<string, string>;
  /** The last row's columns and their new names, which are kept because most rows have the same columns. */
  #last: { keys: string[]; renames: Rename[] | undefined } | undefined;

  constructor(columns: Record<string, string>, schemaNames: readonly string[]) {
    this.#mapped = Object.entries(columns);
    this.#schemaNames = schemaNames;
    this.#expected = new Map([...ROW_COLUMNS, ...schemaNames].map((name) => [fold(name), name]));
  }

  /** Whether a cell names an expected column, which marks its row as the header. */
  knows(cell: string): boolean {
    return this.#expected.has(fold(cell)) || this.#mapped.some(([, column]) => fold(column) === fold(cell));
  }

  /** `advice` ends the refusal of a row that lacks a column. */
  rename(value: Record<string, unknown>, line: number, advice = ""): Record<string, unknown> {
    const keys = Object.keys(value);
    const isFirst = !this.#last;
    let last = this.#last;
    if (last?.keys.length !== keys.length || last.keys.some((key, at) => key !== keys[at])) {
      last = { keys, renames: this.#renamesFor(keys, line, advice) };
      this.#last = last;
    }
    if (!last.renames) return value;
    const row: Record<string, unknown> = {};
    for (const [name, key, path] of last.renames) {
      const found = path ? valueAt(value[key], path) : value[key];
      if (found !== undefined || !path) setOwn(row, name, found);
      else if (isFirst)
        throw new ContentFault(
          line,
          `its column ${preview(key)} has no ${preview(path.join("."))} to use as "${name}".`,
        );
    }
    return row;
  }

  /** Gives undefined when every column already has the right name. */
  #renamesFor(keys: string[], line: number, advice: string): Rename[] | undefined {
    const chosen = this.#chosenByOption(keys, line, advice);
    const keyByName = new Map<string, string>();
    for (const key of keys) {
      const names = chosen.filter(([, chosenKey, path]) => chosenKey === key && !path).map(([name]) => name);
      if (names.length === 0) names.push(this.#defaultName(key));
      for (const name of names) {
        if (keyByName.has(name)) throw ambiguous(line, keyByName.get(name), key, name);
        keyByName.set(name, key);
      }
    }
    const renames: Rename[] = [...keyByName, ...chosen.filter(([, , path]) => path)];
    return renames.every(([name, key, path]) => name === key && !path) ? undefined : renames;
  }

  /** The renames that the `columns` option asks for. */
  #chosenByOption(keys: string[], line: number, advice: string): Rename[] {
    const chosen: Rename[] = [];
    for (const [name, column] of this.#mapped) {
      const [key, other] = keys.includes(column) ? [column] : keys.filter((one) => fold(one) === fold(column));
      if (other !== undefined) throw ambiguous(line, key, other, name);
      const [parent = "", ...path] = column.split(".");
      if (key !== undefined) {
        chosen.push([name, key]);
      } else if (keys.includes(parent)) {
        chosen.push([name, parent, path]);
      } else if (!this.#last) {
        // Later rows may leave out a column, but a first row without it most likely means a misspelt option.
        throw new ContentFault(
          line,
          `it has no column ${preview(column)} to use as "${name}". ${listColumns(keys)}${advice}`,
        );
      }
    }
    return chosen;
  }

  /** The name of a column that the option does not choose. It gets a prefix if the option gave its name to another. */
  #defaultName(key: string): string {
    const name = this.#schemaNames.includes(key) ? key : (this.#expected.get(fold(key)) ?? key.trim());
    const isTaken = this.#mapped.some(([mappedName]) => mappedName === name);
    return isTaken ? `original_${name}` : name;
  }
}
