import { readDifferently } from "../core/errors.js";
import { tooLarge } from "../core/limits.js";
import type { SourceInfo } from "../records/backend.js";
import { DIGEST_LENGTH } from "../records/identity.js";
import type { Selection } from "../records/selection.js";
import { type DescribeProgress, type Description, ROWS_PER_PAGE } from "../records/selection.js";
import type { TaskHashes } from "../records/task-hashes.js";
import type { CallScope } from "./call-scope.js";
import { checkGroupResults, checkGroupSize } from "./group-limits.js";
import type { CheckedSelection } from "./options.js";
import { RowIds } from "./row-ids.js";

const HASH_BYTES = DIGEST_LENGTH / 2;
const STAGES = { reading: "Reading rows", hashing: "Checking and hashing rows" };
const COLLECTING = "Collecting the rows' hashes";
const ONLY_SOURCE: SelectedSource = { name: "", ratio: 1, group_size: null, max_concurrent: null, held_out: false };

/** A source of an `EnvGroup`. Any other environment is one source, with no name. */
export interface SelectedSource extends SourceInfo {
  name: string;
}

/** What the caller knows of a selection: each row's hash and source, in 18 bytes, and never the row itself. */
export interface SelectedRows {
  selection: Selection;
  count: number;
  fingerprint: string;
  taskHashes: TaskHashes | undefined;
  sources: SelectedSource[];
  /** Only if they were asked for, and the back end tells them. */
  ids: RowIds | undefined;
  hashOf(position: number): string;
  sourceOf(position: number): SelectedSource;
  /** Whether no other row has this row's hash. The first use sorts all the hashes. */
  isUnique(position: number): boolean;
}

type WantedRows = CheckedSelection & { withIds?: boolean };

export function describe(scope: CallScope, options: WantedRows, offset: number): Promise<Description> {
  const { split, shuffleSeed, shuffle = shuffleSeed !== undefined, numExamples } = options;
  const selection = {
    split,
    shuffle_seed: shuffle ? (shuffleSeed ?? 0) : null,
    limit: numExamples ?? null,
    ...(options.withIds && { with_ids: true }),
  };
  const { backend, preparation } = scope;
  const onProgress = ({ stage, rows, total }: DescribeProgress): void => preparation.update(STAGES[stage], rows, total);
  const ask = (): Promise<Description> => scope.ask((id) => backend.describe(id, { selection, offset }, onProgress));
  return offset === 0 ? preparation.during("Building the dataset", ask) : ask();
}

/** Selects rows to make groups of, and refuses them if a group would be too large. A source's own group size wins. */
export async function selectRows(scope: CallScope, options: WantedRows, groupSize: number): Promise<SelectedRows> {
  const { info, limits } = scope.backend;
  // Unless sources have sizes of their own, there is no need to wait for the dataset.
  if (Object.values(info.sources).every(({ group_size }) => group_size === null)) checkGroupSize(scope, groupSize);
  const firstPage = await describe(scope, options, 0);
  const rows = await scope.preparation.during(COLLECTING, () => collectPages(scope, options, firstPage));
  for (const { group_size } of rows.sources) checkGroupSize(scope, group_size ?? groupSize);
  for (const { position, length } of firstPage.longest ?? []) {
    const subject = `Row ${position} of the selection (counted from 0)`;
    const size = rows.sourceOf(position).group_size ?? groupSize;
    if (length > limits.maxFrameBytes) throw tooLarge(subject, limits, "maxFrameBytes");
    checkGroupResults(subject, length * size, size, limits);
  }
  return rows;
}

/** Asks the back end to describe each further page of the selection. */
async function collectPages(scope: CallScope, options: WantedRows, firstPage: Description): Promise<SelectedRows> {
  const { selection, fingerprint } = firstPage;
  const { count } = selection;
  const named = Object.entries(scope.backend.info.sources).map(([name, info]) => ({ name, ...info }));
  const indexByName = new Map<string | null, number>(named.map(({ name }, index) => [name, index]));
  const hashes = Buffer.alloc(count * HASH_BYTES);
  const sourceIndexes = new Uint16Array(named.length > 0 ? count : 0);
  const idPages: string[] = [];
  for (let offset = 0; offset < count; offset += ROWS_PER_PAGE) {
    const page = offset === 0 ? firstPage : await describe(scope, options, offset);
    if (page.fingerprint !== fingerprint) throw readDifferently();
    hashes.write(page.hashes, offset * HASH_BYTES, "hex");
    if (page.ids !== undefined) idPages.push(page.ids);
    const stretches: [source: string | null, rows: number][] = JSON.parse(page.sources);
    let start = offset;
    for (const [source, rows] of stretches) {
      sourceIndexes.fill(indexByName.get(source) ?? 0, start, start + rows);
      start += rows;
    }
  }
  const present = new Set(sourceIndexes);
  // The first 64 bits of a hash are enough to find repeats, and sort quickly.
  const hashPrefixOf = (position: number): bigint => hashes.readBigUInt64BE(position * HASH_BYTES);
  let repeated: Set<bigint> | undefined;
  return {
    selection,
    count,
    fingerprint,
    taskHashes: firstPage.task_hashes,
    sources: named.length > 0 ? named.filter((_, index) => present.has(index)) : [ONLY_SOURCE],
    ids: idPages.length * ROWS_PER_PAGE >= count ? new RowIds(idPages) : undefined,
    hashOf: (position) => hashes.toString("hex", position * HASH_BYTES, (position + 1) * HASH_BYTES),
    sourceOf: (position) => named[sourceIndexes[position] ?? 0] ?? ONLY_SOURCE,
    isUnique(position) {
      repeated ??= repeatsIn(new BigUint64Array(count).map((_, index) => hashPrefixOf(index)));
      return !repeated.has(hashPrefixOf(position));
    },
  };
}

function repeatsIn(values: BigUint64Array): Set<bigint> {
  const sorted = values.sort();
  return new Set(sorted.filter((value, index) => value === sorted[index - 1]));
}

/** The selection for a call that asks for rows out of order. A worker that read along would start again for each. */
export function heldInMemory(selection: Selection): Selection {
  return { ...selection, held: true };
}
