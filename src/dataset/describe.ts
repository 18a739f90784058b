import { createHash } from "node:crypto";
import { RollpoolError, readDifferently } from "../core/errors.js";
import type { Limits } from "../core/limits.js";
import { DIGEST_LENGTH, shuffledIndices } from "../records/identity.js";
import { type CheckedRow, checkRow, fingerprintPart } from "../records/input.js";
import {
  type OnDescribeProgress,
  ROWS_PER_PAGE,
  type RowLength,
  type Selection,
  type SelectionRequest,
} from "../records/selection.js";
import { filesHasherOf } from "../records/task-hashes.js";
import { RowCounter } from "./row-counter.js";
import { type RowSource, scan } from "./source.js";

/** A selection of an iterable with more characters than this is not held in memory, unless it is shuffled. */
const MAX_HELD_LENGTH = 32 * 2 ** 20;

/** The selected rows as their builder gave them, by position, with each one's index in the dataset. */
export interface HeldRows {
  rows: readonly unknown[];
  indices: Uint32Array | undefined;
}

export interface Described {
  selection: Selection;
  fingerprint: string;
  pages: { hashes: Buffer; sources: string; ids?: string }[];
  longest: RowLength[];
  /** What hashes the files of each task that has some, by its name in `TaskHashes`. */
  fileHashers: Map<string, () => string>;
  held: HeldRows | undefined;
}

export function checkDatasetRow(row: unknown, index: number, limits: Limits): CheckedRow {
  return checkRow(row, index, `The dataset's row ${index} (counted from 0)`, limits);
}

/** Reads the selected rows into memory, in the order of the selection. */
export async function holdRows(
  source: RowSource,
  { shuffle_seed, count, total }: Selection,
  counter?: RowCounter,
): Promise<HeldRows> {
  const indices = shuffle_seed === null || total === null ? undefined : shuffledIndices(total, count, shuffle_seed);
  const array = await source.array();
  if (array) return { rows: indices ? Array.from(indices, (index) => array[index]) : array, indices };
  const positions = indices && new Map(Array.from(indices, (index, position) => [index, position]));
  const rows = new Array<unknown>(count);
  let found = 0;
  const keepIfSelected = (row: unknown, index: number): boolean => {
    const position = positions ? positions.get(index) : index;
    if (position === undefined) return true;
    rows[position] = row;
    found++;
    return found < count;
  };
  await scan(source, keepIfSelected, (read) => counter?.reached("reading", read, total));
  if (found < count) throw readDifferently();
  return { rows, indices };
}

/** Checks and hashes rows one at a time, and gathers their hashes and sources into pages. */
class RowHasher {
  /** How many rows have been added. */
  count = 0;
  /** The length of those rows, in characters. */
  length = 0;
  readonly #limits: Limits;
  readonly #hasSources: boolean;
  readonly #fingerprint = createHash("sha256");
  readonly #pages: Described["pages"] = [];
  readonly #longestBySource = new Map<string | null, RowLength>();
  readonly #fileHashers: Described["fileHashers"] = new Map();
  #pageHashes: string[] = [];
  /** The open page's sources, with one entry for each stretch of rows that share one. */
  #pageSources: [source: string | null, rows: number][] = [];
  /** The open page's ids, if they are wanted. */
  #pageIds: (string | number)[] | undefined;

  constructor(limits: Limits, hasSources: boolean, keepsIds: boolean) {
    this.#pageIds = keepsIds ? [] : undefined;
    this.#limits = limits;
    this.#hasSources = hasSources;
  }

  add(row: unknown, index: number): void {
    const checked = checkDatasetRow(row, index, this.#limits);
    this.#fingerprint.update(fingerprintPart(checked));
    this.length += checked.length;
    this.count++;
    // In an environment with no sources, a `source` column is only a label, and may differ on every row.
    const source = this.#hasSources ? checked.row.source : null;
    // Images are left out, since a group's results hold them only once.
    const length = checked.length - checked.imageLength;
    if (length > (this.#longestBySource.get(source)?.length ?? 0)) {
      this.#longestBySource.set(source, { position: this.count - 1, length });
    }
    const hashFiles = filesHasherOf(row);
    if (hashFiles) this.#fileHashers.set(`${source === null ? "" : `${source}/`}${checked.row.example_id}`, hashFiles);
    const stretch = this.#pageSources.at(-1);
    if (stretch && stretch[0] === source) stretch[1]++;
    else this.#pageSources.push([source, 1]);
    this.#pageHashes.push(checked.hash);
    this.#pageIds?.push(checked.row.example_id);
    if (this.#pageHashes.length === ROWS_PER_PAGE) this.#endPage();
  }

  finish(): Pick<Described, "fingerprint" | "pages" | "longest" | "fileHashers"> {
    if (this.#pageHashes.length > 0) this.#endPage();
    const fingerprint = this.#fingerprint.digest("hex").slice(0, DIGEST_LENGTH);
    return {
      fingerprint,
      pages: this.#pages,
      longest: [...this.#longestBySource.values()],
      fileHashers: this.#fileHashers,
    };
  }

  #endPage(): void {
    const hashes = Buffer.from(this.#pageHashes.join(""), "hex");
    const ids = this.#pageIds && JSON.stringify(this.#pageIds);
    this.#pages.push({ hashes, sources: JSON.stringify(this.#pageSources), ids });
    this.#pageIds &&= [];
    this.#pageHashes = [];
    this.#pageSources = [];
  }
}

/** Hashes the first rows of an iterable, and gives them back if they are small enough to hold. */
async function hashInOrder(
  source: RowSource,
  limit: number,
  hasher: RowHasher,
  counter: RowCounter,
): Promise<HeldRows | undefined> {
  let rows: unknown[] | undefined = [];
  const hash = (row: unknown, index: number): boolean => {
    hasher.add(row, index);
    if (hasher.length > MAX_HELD_LENGTH) rows = undefined;
    rows?.push(row);
    return hasher.count < limit;
  };
  await scan(source, hash, (read) => counter.reached("hashing", read, null));
  return rows && { rows, indices: undefined };
}

/** Checks and hashes each selected row, so that a bad one is found before any model is called. */
export async function describeSelection(
  source: RowSource,
  request: SelectionRequest,
  limits: Limits,
  hasSources: boolean,
  onProgress?: OnDescribeProgress,
): Promise<Described> {
  const { split, shuffle_seed } = request;
  const limit = request.limit ?? Number.POSITIVE_INFINITY;
  const hasher = new RowHasher(limits, hasSources, request.with_ids === true);
  const counter = new RowCounter(onProgress);
  const array = await source.array();
  let total: number | null = null;
  let held: HeldRows | undefined;
  if (array || shuffle_seed !== null) {
    const countRows = (read: number): Promise<void> | undefined => counter.reached("reading", read, null);
    total = array?.length ?? (await scan(source, () => true, countRows));
    const wanted = Math.min(total, limit);
    if (wanted > 0) held = await holdRows(source, { split, shuffle_seed, count: wanted, total, held: true }, counter);
    for (let position = 0; position < wanted; position++) {
      hasher.add(held?.rows[position], held?.indices?.[position] ?? position);
      const pause = counter.reached("hashing", position + 1, wanted);
      if (pause) await pause;
    }
  } else {
    held = await hashInOrder(source, limit, hasher, counter);
  }
  const { count } = hasher;
  if (count === 0) {
    throw new RollpoolError("DATASET_EMPTY", "The dataset has no rows. Check its file, and any filter in its builder.");
  }
  const selection = { split, shuffle_seed, count, total, held: held !== undefined };
  return { selection, ...hasher.finish(), held };
}
