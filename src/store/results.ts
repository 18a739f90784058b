import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { tryParseJson } from "../core/json.js";
import { linesOf, scanBlock, toBlock } from "../records/group-block.js";
import { isStoredResult, type StoredResult } from "../records/result.js";
import { summarySchema } from "../records/summary.js";
import { type AtomicFile, INDEX, JOURNAL, type Line, RESULTS, readLines, writeAtomically } from "./files.js";
import { entryHeaderOf, type Journal } from "./journal.js";
import { SavedImages } from "./saved-images.js";

export const indexEntrySchema = summarySchema.extend({ offset: z.number(), bytes: z.number(), crc32: z.number() });
/** One line of the index: where a result's line is, newline included, its checksum, and its summary. */
type IndexEntry = z.infer<typeof indexEntrySchema>;

/** How a run's groups make up its rows. */
export interface Layout {
  groups: number;
  sizeOf(group: number): number;
  /** Yields each rollout in the order of the output, as its group and its index in that group. */
  order(): Iterable<readonly [group: number, index: number]>;
}

/** The event loop gets to run each time that this much has been copied. */
const BYTES_PER_TURN = 2 ** 22;
const NO_CHECKSUM = -1;

/** Copies a complete journal into the results and the index, in row order, without decoding a line. */
export function writeResults(dir: string, journal: Journal, layout: Layout): Promise<void> {
  return writeAtomically(join(dir, INDEX), (index) =>
    writeAtomically(join(dir, RESULTS), (results) => copy(journal, layout, results, index)),
  );
}

/** Where a rollout's summary line and result line start in a block, and where the result ends. */
type LineOffsets = readonly [summary: number, result: number, end: number];

async function copy(journal: Journal, layout: Layout, results: AtomicFile, index: AtomicFile): Promise<void> {
  let current: { group: number; block: Buffer; spans: LineOffsets[] } | undefined;
  // V8 collects the whole heap after every few megabytes of new buffers, so blocks are all read into this one.
  const scratch = Buffer.allocUnsafe(BYTES_PER_TURN);
  let nextYield = BYTES_PER_TURN;
  for (const [group, member] of layout.order()) {
    if (group !== current?.group) {
      const block = journal.read(group, scratch) ?? Buffer.alloc(0);
      current = { group, block, spans: scanBlock(block, (summary, result, end) => [summary, result, end] as const) };
    }
    const span = current.spans[member];
    if (!span) throw new RollpoolError("SAVE_FAILED", `The journal has lost group ${group}. Resume the run.`);
    const [summary, result, end] = span;
    const line = current.block.subarray(result, end);
    // An index entry is these three keys, followed by the summary's own text without its opening brace.
    index.write(Buffer.from(`{"offset":${results.size},"bytes":${line.length},"crc32":${crc32(line)},`));
    index.write(current.block, summary + 1, result);
    results.write(line);
    if (results.size < nextYield) continue;
    nextYield = results.size + BYTES_PER_TURN;
    await nextTurn();
  }
}

export interface SavedLine extends Line {
  /** The line number, counted from 1. */
  number: number;
  /** The result as the line has it, perhaps with references to images. Undefined for a line that is not a result. */
  written: StoredResult | undefined;
  /** The whole result. It is also undefined if one of its images is lost. */
  result: StoredResult | undefined;
  /** The index's line of the same number: null if that is not an entry, undefined if there is none. */
  entry: IndexEntry | null | undefined;
}

/** Yields the lines that are not blank, numbered as an editor would. */
async function* eachLine(path: string): AsyncGenerator<Line & { number: number; text: string }> {
  const decoder = new TextDecoder();
  let number = 0;
  for await (const lines of readLines(path)) {
    for (const { offset, bytes } of lines) {
      const text = decoder.decode(bytes);
      number++;
      if (/\S/.test(text)) yield { offset, bytes, number, text };
    }
  }
}

function parseEntry(text: string): IndexEntry | null {
  return indexEntrySchema.safeParse(tryParseJson(text)).data ?? null;
}

/** Yields up to `limit` results beside their index entries. Returns whether the index has lines that the results lack. */
export async function* readResults(
  dir: string,
  withIndex = true,
  limit = Number.POSITIVE_INFINITY,
): AsyncGenerator<SavedLine, boolean> {
  if (limit === 0) return false;
  let count = 0;
  const index = withIndex && existsSync(join(dir, INDEX)) ? eachLine(join(dir, INDEX)) : undefined;
  const images = new SavedImages(join(dir, RESULTS));
  try {
    for await (const line of eachLine(join(dir, RESULTS))) {
      const parsed = tryParseJson(line.text);
      const next = await index?.next();
      const entry = next?.done === false ? parseEntry(next.value.text) : undefined;
      const written = isStoredResult(parsed) ? parsed : undefined;
      yield { ...line, written, result: written && images.restore(written, line), entry };
      count++;
      if (count === limit) return false;
    }
    return (await index?.next())?.done === false;
  } finally {
    await index?.return(undefined);
  }
}

export const LOST_IMAGE = "refers to an image that no earlier line holds";

/** Whether a line holds other data than was saved. Line endings, spacing and escapes are not data. */
export function isAltered({ bytes, written }: SavedLine, checksum: number): boolean {
  return crc32(bytes) !== checksum && crc32(`${JSON.stringify(written)}\n`) !== checksum;
}

interface Place {
  group: number;
  index: number;
}

function placeOf(id: string, runId: string): Place | undefined {
  const [, run, group, index] = /^(.*)-(\d+)-(\d+)$/.exec(id) ?? [];
  return run === runId ? { group: Number(group), index: Number(index) } : undefined;
}

/** Returns undefined unless the result's id, `group_id` and `rollout_index` agree with each other and with the run. */
export function placeOfResult(
  { id, group_id, rollout_index }: Pick<StoredResult, "id" | "group_id" | "rollout_index">,
  runId: string,
): Place | undefined {
  return id === `${group_id}-${rollout_index}` ? placeOf(id, runId) : undefined;
}

/** Returns a look-up of the index's checksums. It goes by id, since a lost or added line puts the files out of step. */
async function readChecksums(
  dir: string,
  runId: string,
  layout: Layout,
): Promise<(place: Place) => number | undefined> {
  const starts = new Float64Array(layout.groups + 1);
  for (let group = 0; group < layout.groups; group++) starts[group + 1] = (starts[group] ?? 0) + layout.sizeOf(group);
  const checksums = new Float64Array(starts[layout.groups] ?? 0).fill(NO_CHECKSUM);
  const slotOf = ({ group, index }: Place): number => (starts[group] ?? 0) + index;
  for await (const { text } of existsSync(join(dir, INDEX)) ? eachLine(join(dir, INDEX)) : []) {
    const entry = parseEntry(text);
    const place = entry && placeOf(entry.id, runId);
    if (place && fits(place, layout)) checksums[slotOf(place)] = entry.crc32;
  }
  return (place) => (checksums[slotOf(place)] === NO_CHECKSUM ? undefined : checksums[slotOf(place)]);
}

function fits({ group, index }: Place, layout: Layout): boolean {
  return group < layout.groups && index < layout.sizeOf(group);
}

/**
 * Makes a journal of the whole, unaltered groups of a finished run, so that it can be resumed like any other. Returns
 * whether it left out a line that someone may have edited.
 */
export async function journalFromResults(dir: string, runId: string, layout: Layout): Promise<boolean> {
  const checksumOf = await readChecksums(dir, runId, layout);
  let damaged = false;
  await writeAtomically(join(dir, JOURNAL), async (journal) => {
    const partial = new Map<number, Map<number, Buffer>>();
    for await (const line of readResults(dir, false)) {
      const { written, result } = line;
      const place = written && result && placeOfResult(written, runId);
      const checksum = place && checksumOf(place);
      if (!place || !fits(place, layout) || (checksum !== undefined && isAltered(line, checksum))) {
        damaged = true;
        continue;
      }
      const { group, index } = place;
      const members = partial.get(group) ?? new Map<number, Buffer>();
      members.set(index, toBlock(linesOf(written)));
      partial.set(group, members);
      if (members.size < layout.sizeOf(group)) continue;
      partial.delete(group);
      const inOrder = [...members].sort(([a], [b]) => a - b);
      const block = Buffer.concat(inOrder.map(([, bytes]) => bytes));
      journal.write(entryHeaderOf({ group, block }));
      journal.write(block);
    }
  });
  return damaged;
}
