import { readDifferently } from "../core/errors.js";
import type { SourceInfo } from "../records/backend.js";
import { DIGEST_LENGTH } from "../records/identity.js";
import type { Selection } from "../records/selection.js";
import { type Description, ROWS_PER_PAGE } from "../records/selection.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedSelection } from "./options.js";

const HASH_BYTES = DIGEST_LENGTH / 2;
const PLAIN: SourceInfo = { ratio: 1, group_size: null, max_concurrent: null, held_out: false };

/** A source of an `EnvGroup`. Any other environment is one source, with no name. */
export interface SelectedSource extends SourceInfo {
  name: string;
}

/** What the caller knows of a selection: 18 bytes for a row, and never the row. */
export interface SelectedRows {
  selection: Selection;
  count: number;
  fingerprint: string;
  sources: SelectedSource[];
  hashOf(position: number): string;
  sourceOf(position: number): SelectedSource;
  /** Whether no other row has its hash. The first call sorts them all. */
  isUnique(position: number): boolean;
}

export function describe(scope: CallScope, options: CheckedSelection, offset: number): Promise<Description> {
  const { split, shuffleSeed, shuffle = shuffleSeed !== undefined, numExamples } = options;
  const selection = { split, shuffle_seed: shuffle ? (shuffleSeed ?? 0) : null, limit: numExamples ?? null };
  return scope.ask((requestId) => scope.backend.describe(requestId, { selection, offset }));
}

/** Asks for each page of the selection. */
export async function selectRows(scope: CallScope, options: CheckedSelection): Promise<SelectedRows> {
  const first = await describe(scope, options, 0);
  const { count } = first.selection;
  const named = Object.entries(scope.backend.info.sources).map(([name, info]) => ({ name, ...info }));
  const only = { name: "", ...PLAIN };
  const numbers = new Map<string | null, number>(named.map(({ name }, at) => [name, at]));
  const hashes = Buffer.alloc(count * HASH_BYTES);
  const sourceNumbers = new Uint16Array(named.length > 0 ? count : 0);
  for (let offset = 0; offset < count; offset += ROWS_PER_PAGE) {
    const page = offset === 0 ? first : await describe(scope, options, offset);
    if (page.fingerprint !== first.fingerprint) throw readDifferently();
    hashes.write(page.hashes, offset * HASH_BYTES, "hex");
    const runs: [source: string | null, rows: number][] = JSON.parse(page.sources);
    runs.reduce((at, [source, rows]) => {
      sourceNumbers.fill(numbers.get(source) ?? 0, at, at + rows);
      return at + rows;
    }, offset);
  }
  const present = new Set(sourceNumbers);
  const startOfHash = (position: number): bigint => hashes.readBigUInt64BE(position * HASH_BYTES);
  let repeated: Set<bigint> | undefined;
  return {
    selection: first.selection,
    count,
    fingerprint: first.fingerprint,
    sources: named.length > 0 ? named.filter((_, at) => present.has(at)) : [only],
    hashOf: (position) => hashes.toString("hex", position * HASH_BYTES, (position + 1) * HASH_BYTES),
    sourceOf: (position) => named[sourceNumbers[position] ?? 0] ?? only,
    isUnique(position) {
      repeated ??= repeatsIn(new BigUint64Array(count).map((_, at) => startOfHash(at)));
      return !repeated.has(startOfHash(position));
    },
  };
}

function repeatsIn(values: BigUint64Array): Set<bigint> {
  return new Set(values.sort().filter((value, at) => value === values[at - 1]));
}

/** The selection for a call that asks for rows out of order. A worker that read along would start again for each. */
export function heldInMemory(selection: Selection): Selection {
  return { ...selection, held: true };
}
