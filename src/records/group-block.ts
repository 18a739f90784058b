// A group's results travel, wait and are journalled as one block of JSON lines: for each rollout, its summary and
// then its result. JSON keeps what msgpack would change (lone surrogates, `__proto__`), and the caller can save and
// count a block without decoding a transcript.

import { type RolloutResult, reviveResult, type StoredResult } from "./result.js";
import { groupWithImages, ImageSharingWriter } from "./shared-images.js";
import { type Summary, summarise } from "./summary.js";

const NEWLINE = 10;

// Small blocks are cut from one shared buffer, the slab, which saves an allocation for each group.
const SLAB_BYTES = 2 ** 18;
let slab = Buffer.alloc(0);
let slabUsed = 0;

/** A rollout's two lines, without their line ends. With its group's `images`, it repeats no image. */
export function linesOf(result: StoredResult, images?: ImageSharingWriter): [summary: string, result: string] {
  return [JSON.stringify(summarise(result)), (images ?? JSON).stringify(result)];
}

/** The block of a group's results, which holds each image once. */
export function blockOf(results: readonly StoredResult[]): Buffer {
  const images = new ImageSharingWriter();
  return toBlock(results.flatMap((result) => linesOf(result, images)));
}

/** Joins lines into a block. Each line is encoded once, straight into its place. */
export function toBlock(lines: readonly string[]): Buffer {
  // A UTF-16 unit takes at most three bytes.
  const maxBytes = lines.reduce((sum, line) => sum + 3 * line.length + 1, 0);
  if (maxBytes > SLAB_BYTES / 4) {
    const exactBytes = lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
    return writeLines(lines, Buffer.allocUnsafe(exactBytes), 0);
  }
  if (slabUsed + maxBytes > slab.length) {
    slab = Buffer.alloc(SLAB_BYTES);
    slabUsed = 0;
  }
  const block = writeLines(lines, slab, slabUsed);
  slabUsed += block.length;
  return block;
}

function writeLines(lines: readonly string[], target: Buffer, start: number): Buffer {
  let offset = start;
  for (const line of lines) {
    offset += target.write(line, offset);
    target[offset] = NEWLINE;
    offset += 1;
  }
  return target.subarray(start, offset);
}

/** Calls `visit` for each rollout with where its summary starts, where its result starts, and where that ends. */
export function scanBlock<T>(block: Buffer, visit: (summary: number, result: number, end: number) => T): T[] {
  const found: T[] = [];
  let start = 0;
  while (start < block.length) {
    const result = block.indexOf(NEWLINE, start) + 1;
    const end = block.indexOf(NEWLINE, result) + 1;
    if (result === 0 || end === 0) break;
    found.push(visit(start, result, end));
    start = end;
  }
  return found;
}

export function summariesOf(block: Buffer): Summary[] {
  return scanBlock(block, (summary, result) => JSON.parse(block.toString("utf8", summary, result)));
}

export function storedResultsOf(block: Buffer): StoredResult[] {
  const parse = (start: number, end: number): StoredResult => JSON.parse(block.toString("utf8", start, end));
  return groupWithImages(scanBlock(block, (_, result, end) => parse(result, end)));
}

export function resultsOf(block: Buffer): RolloutResult[] {
  return storedResultsOf(block).map(reviveResult);
}
