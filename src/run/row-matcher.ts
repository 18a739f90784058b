import { RollpoolError } from "../core/errors.js";
import { option, words } from "../core/wording.js";
import type { DatasetRow } from "../records/input.js";
import type { RunHeader } from "../records/metadata.js";

export type RowName = Pick<DatasetRow, "example_id" | "source">;

export interface SeenRow extends RowName {
  position: number;
  hash: string;
}

/** Is shown each row of a selection, and then says which are wanted. */
export interface RowMatcher {
  /** What the run records of the choice. */
  readonly filter: NonNullable<RunHeader["row_filter"]>;
  see(row: SeenRow): void;
  /** Returns at least one row, or throws. `count` is how many it was shown. */
  finish(count: number): SeenRow[];
}

const MAX_LISTED = 20;
const IDS_TO_SHOW = 3;

/** `SOURCE/ID`, which tells apart the rows of a mix that have one id. */
export function qualifiedId({ source, example_id }: RowName): string {
  return source === null ? String(example_id) : `${source}/${example_id}`;
}

export function listIds(ids: readonly string[]): string {
  const listed = ids.slice(0, MAX_LISTED).map((id) => JSON.stringify(id));
  return listed.join(", ") + (ids.length > MAX_LISTED ? ` and ${ids.length - MAX_LISTED} more` : "");
}

/** Ids are compared as text, since a command line cannot tell 7 from "7". */
export function idsMatcher(ids: readonly (string | number)[]): RowMatcher {
  const wanted = new Set(ids.map(String));
  const missing = new Set(wanted);
  const matches: SeenRow[] = [];
  const firstIds: string[] = [];
  return {
    filter: { ids: [...wanted].sort(), wrong_in: null, sources: null },
    see(row) {
      const names = [String(row.example_id), qualifiedId(row)];
      if (names.some((name) => wanted.has(name))) matches.push(row);
      for (const name of names) missing.delete(name);
      if (firstIds.length < IDS_TO_SHOW) firstIds.push(qualifiedId(row));
    },
    finish(count) {
      if (missing.size === 0) return matches;
      const known = `Those ${count} rows begin with ${listIds(firstIds)}.`;
      const message = words`${option("ids")} names ${listIds([...missing])}, which no selected row has as its example_id. ${known}`;
      throw new RollpoolError("INVALID_OPTIONS", message);
    },
  };
}
