import { createHash } from "node:crypto";
import { RollpoolError, readDifferently } from "../core/errors.js";
import type { Limits } from "../core/limits.js";
import { DIGEST_LENGTH, shuffledIndices } from "../records/identity.js";
import { type CheckedRow, checkRow, fingerprintPart } from "../records/input.js";
import { ROWS_PER_PAGE, type Selection, type SelectionRequest } from "../records/selection.js";
import { type RowSource, scan } from "./source.js";

/** A larger selection of an iterable is read along with the run, unless it is shuffled. */
const MAX_HELD_LENGTH = 32 * 2 ** 20;

/** The selected rows as their builder gave them, by position, with each one's index in the dataset. */
export interface HeldRows {
  rows: readonly unknown[];
  indices: Uint32Array | undefined;
}

export interface Described {
  selection: Selection;
  fingerprint: string;
  pages: { hashes: Buffer; sources: string }[];
  held: HeldRows | undefined;
}

export function checkDatasetRow(row: unknown, index: number, limits: Limits): CheckedRow {
  return checkRow(row, index, `The dataset's row ${index} (counted from 0)`, limits);
}

export async function holdRows(source: RowSource, { shuffle_seed, count, total }: Selection): Promise<HeldRows> {
  const indices = shuffle_seed === null || total === null ? undefined : shuffledIndices(total, count, shuffle_seed);
  const array = await source.array();
  if (array) return { rows: indices ? Array.from(indices, (index) => array[index]) : array, indices };
  const positions = indices && new Map(Array.from(indices, (index, position) => [index, position]));
  const rows = new Array<unknown>(count);
  let found = 0;
  await scan(source, (row, index) => {
    const position = positions ? positions.get(index) : index;
    if (position === undefined) return true;
    rows[position] = row;
    return ++found < count;
  });
  if (found < count) throw readDifferently();
  return { rows, indices };
}

/** Checks and hashes each selected row, so that a bad one is found before any model is called. */
export async function describeSelection(
  source: RowSource,
  request: SelectionRequest,
  limits: Limits,
  grouped: boolean,
): Promise<Described> {
  const { split, shuffle_seed } = request;
  const limit = request.limit ?? Number.POSITIVE_INFINITY;
  const fingerprint = createHash("sha256");
  const pages: Described["pages"] = [];
  let runs: [source: string | null, rows: number][] = [];
  let page: string[] = [];
  let count = 0;
  let length = 0;
  const endPage = (): void => {
    pages.push({ hashes: Buffer.from(page.join(""), "hex"), sources: JSON.stringify(runs) });
    page = [];
    runs = [];
  };
  const add = (row: unknown, index: number): void => {
    const checked = checkDatasetRow(row, index, limits);
    fingerprint.update(fingerprintPart(checked));
    length += checked.length;
    count++;
    const run = runs.at(-1);
    // Another environment's `source` column is only a label, and may differ on every row.
    const name = grouped ? checked.row.source : null;
    if (run && run[0] === name) run[1]++;
    else runs.push([name, 1]);
    if (page.push(checked.hash) === ROWS_PER_PAGE) endPage();
  };

  const array = await source.array();
  let total: number | null = null;
  let held: HeldRows | undefined;
  if (array || shuffle_seed !== null) {
    total = array?.length ?? (await scan(source, () => true));
    const wanted = Math.min(total, limit);
    if (wanted > 0) held = await holdRows(source, { split, shuffle_seed, count: wanted, total, held: true });
    for (let position = 0; position < wanted; position++)
      add(held?.rows[position], held?.indices?.[position] ?? position);
  } else {
    let rows: unknown[] | undefined = [];
    await scan(source, (row, index) => {
      add(row, index);
      if (length > MAX_HELD_LENGTH) rows = undefined;
      rows?.push(row);
      return count < limit;
    });
    held = rows && { rows, indices: undefined };
  }
  if (count === 0) {
    throw new RollpoolError("DATASET_EMPTY", "The dataset has no rows. Check its file, and any filter in its builder.");
  }
  if (page.length > 0) endPage();
  const selection = { split, shuffle_seed, count, total, held: held !== undefined };
  return { selection, fingerprint: fingerprint.digest("hex").slice(0, DIGEST_LENGTH), pages, held };
}
