import { setOwn } from "../../core/json.js";
import { preview } from "../../core/validation.js";
import { ContentFault } from "./fault.js";

const ROW_COLUMNS = ["prompt", "question", "answer", "example_id", "task", "source", "info"];
const MAX_LISTED = 20;

/** What is left of a name without its case, spaces, hyphens and underscores. */
const fold = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");

export const listColumns = (keys: string[]): string =>
  `Its columns: ${keys.slice(0, MAX_LISTED).join(", ") || "none"}.`;

/** Gives a file's columns the names that rollpool, the schema and the `columns` option expect. */
export class ColumnNames {
  readonly #mapped: [name: string, column: string][];
  readonly #schemaNames: readonly string[];
  readonly #expected: Map<string, string>;
  /** Most rows have the columns of the row before. */
  #last: { keys: string[]; renames: [name: string, key: string][] | undefined } | undefined;

  constructor(columns: Record<string, string>, schemaNames: readonly string[]) {
    this.#mapped = Object.entries(columns);
    this.#schemaNames = schemaNames;
    this.#expected = new Map([...ROW_COLUMNS, ...schemaNames].map((name) => [fold(name), name]));
  }

  /** Whether a cell names an expected column, which marks its row as the header. */
  knows(cell: string): boolean {
    return this.#expected.has(fold(cell)) || this.#mapped.some(([, column]) => fold(column) === fold(cell));
  }

  rename(value: Record<string, unknown>, line: number): Record<string, unknown> {
    const keys = Object.keys(value);
    let last = this.#last;
    if (last?.keys.length !== keys.length || last.keys.some((key, at) => key !== keys[at])) {
      last = { keys, renames: this.#plan(keys, line) };
      this.#last = last;
    }
    if (!last.renames) return value;
    const row: Record<string, unknown> = {};
    for (const [name, key] of last.renames) setOwn(row, name, value[key]);
    return row;
  }

  #plan(keys: string[], line: number): [string, string][] | undefined {
    const ambiguous = (one: unknown, other: unknown, name: string): ContentFault =>
      new ContentFault(
        line,
        `the columns ${preview(one)} and ${preview(other)} could both be "${name}". Rename one, or choose with the columns option.`,
      );
    const chosen = new Map<string, string>();
    for (const [name, column] of this.#mapped) {
      const [key, other] = keys.includes(column) ? [column] : keys.filter((one) => fold(one) === fold(column));
      if (other !== undefined) throw ambiguous(key, other, name);
      if (key !== undefined) chosen.set(name, key);
      // Later rows may leave out a column, but a first row without it most likely means a misspelt option.
      else if (!this.#last) {
        throw new ContentFault(line, `it has no column ${preview(column)} to use as "${name}". ${listColumns(keys)}`);
      }
    }
    const plan = new Map<string, string>();
    for (const key of keys) {
      const names = [...chosen].filter(([, one]) => one === key).map(([name]) => name);
      if (names.length === 0) {
        const own = this.#schemaNames.includes(key) ? key : (this.#expected.get(fold(key)) ?? key.trim());
        names.push(this.#mapped.some(([name]) => name === own) ? `original_${own}` : own);
      }
      for (const name of names) {
        if (plan.has(name)) throw ambiguous(plan.get(name), key, name);
        plan.set(name, key);
      }
    }
    const renames = [...plan];
    return renames.every(([name, key]) => name === key) ? undefined : renames;
  }
}
