import {
  closeSync,
  fsync,
  fsyncSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeSync,
  writevSync,
} from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import type { z } from "zod";
import { messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { isObject, tryParseJson } from "../core/json.js";
import { validate } from "../core/validation.js";
import { type MessageText, words } from "../core/wording.js";
import { FORMAT_VERSION } from "../records/metadata.js";

export const RUN_HEADER = "run.json";
export const JOURNAL = "journal.jsonl";
export const SAVED_REPLIES = "saved-replies.jsonl";
export const RESULTS = "results.jsonl";
export const INDEX = "index.jsonl";
export const METADATA = "metadata.json";
export const BATCHES = "batches.jsonl";
export const DISCARDED = "discarded.jsonl";
export const FEED_POSITION = "feed-position.json";

const CHUNK_BYTES = 2 ** 20;
const BATCH_BYTES = 2 ** 16;
const NEWLINE = 10;
/** This is far above the size of any result, and just below the longest string that Node can hold. */
const MAX_LINE_BYTES = 2 ** 29 - 2 ** 16;

export function saveFailed(thrown: unknown, dir: string): RollpoolError {
  if (RollpoolError.is(thrown)) return thrown;
  const full = /^(ENOSPC|EDQUOT|EFBIG)$/.test(textProperty(thrown, "code") ?? "");
  const wayOut = full ? "Free some disk space." : "Choose a folder that can be written.";
  return new RollpoolError("SAVE_FAILED", `Cannot write to ${dir}: ${messageOf(thrown)}. ${wayOut}`, { cause: thrown });
}

export function unreadable(path: string, why: MessageText): RollpoolError {
  return new RollpoolError("RUN_UNREADABLE", words`${path} ${why}`);
}

/** Runs a system call on a file that is being read, and names the file if it fails. */
export function reading<T>(path: string, call: () => T): T {
  try {
    return call();
  } catch (thrown) {
    throw unreadable(path, `cannot be read: ${messageOf(thrown)}`);
  }
}

export function writeAll(fd: number, bytes: Buffer, position: number): void {
  let done = 0;
  while (done < bytes.length) {
    done += writeSync(fd, bytes, done, bytes.length - done, position + done);
  }
}

/** Writes several buffers one after another, without joining them first. */
export function writeParts(fd: number, parts: readonly Buffer[], position: number): void {
  const total = parts.reduce((sum, part) => sum + part.length, 0);
  const done = total === 0 ? 0 : writevSync(fd, parts, position);
  // A write that is cut short, as by a full disk, gives its error only when the rest is tried.
  if (done < total) writeAll(fd, Buffer.concat(parts).subarray(done), position + done);
}

/** Returns fewer bytes than were asked for only at the end of the file. They are read into `scratch` if they fit. */
export function readAt(fd: number, position: number, length: number, scratch?: Buffer): Buffer {
  const bytes = scratch && length <= scratch.length ? scratch : Buffer.allocUnsafe(length);
  let done = 0;
  while (done < length) {
    const read = readSync(fd, bytes, done, length - done, position + done);
    if (read === 0) break;
    done += read;
  }
  return bytes.subarray(0, done);
}

/** A file that appears under its name only when it is whole and on disk. */
export class AtomicFile {
  readonly #path: string;
  readonly #fd: number;
  readonly #buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  #buffered = 0;
  #written = 0;
  #open = true;

  constructor(path: string) {
    this.#path = path;
    this.#fd = openSync(`${path}.tmp`, "w");
  }

  get size(): number {
    return this.#written + this.#buffered;
  }

  write(bytes: Buffer, start = 0, end = bytes.length): void {
    for (let at = start; at < end; ) {
      if (this.#buffered === CHUNK_BYTES) this.#flush();
      const copied = bytes.copy(this.#buffer, this.#buffered, at, end);
      this.#buffered += copied;
      at += copied;
    }
  }

  #flush(): void {
    writeAll(this.#fd, this.#buffer.subarray(0, this.#buffered), this.#written);
    this.#written += this.#buffered;
    this.#buffered = 0;
  }

  async commit(): Promise<void> {
    this.#flush();
    await promisify(fsync)(this.#fd);
    this.#close();
    renameSync(`${this.#path}.tmp`, this.#path);
  }

  /** Removes the unfinished file. After a commit there is none, so this is always safe to call. */
  discard(): void {
    this.#close();
    rmSync(`${this.#path}.tmp`, { force: true });
  }

  #close(): void {
    if (this.#open) closeSync(this.#fd);
    this.#open = false;
  }
}

export async function writeAtomically(path: string, fill: (file: AtomicFile) => unknown): Promise<void> {
  const file = new AtomicFile(path);
  try {
    await fill(file);
    await file.commit();
  } finally {
    file.discard();
  }
}

export function recordBytes(record: object): Buffer {
  return Buffer.from(`${JSON.stringify(record, null, 2)}\n`);
}

export function writeRecord(path: string, record: object): Promise<void> {
  return writeAtomically(path, (file) => file.write(recordBytes(record)));
}

/** Makes renames in a folder last through a power cut, where the system can. */
export function syncFolder(dir: string): void {
  try {
    const fd = openSync(dir, "r");
    try {
      fsyncSync(fd);
    } finally {
      closeSync(fd);
    }
  } catch {
    // Windows and some network file systems cannot sync a folder.
  }
}

/** Reads and validates a JSON file of a run. Returns undefined if the file is not there. */
export function readRecord<T>(path: string, schema: z.ZodType<T>): T | undefined {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path));
  } catch (thrown) {
    if (/^(ENOENT|ENOTDIR)$/.test(textProperty(thrown, "code") ?? "")) return undefined;
    throw unreadable(path, `cannot be read: ${messageOf(thrown)}`);
  }
  const record = tryParseJson(text);
  if (!isObject(record)) throw unreadable(path, "is not a JSON object.");
  if (Number(record.format_version) > FORMAT_VERSION) {
    throw unreadable(
      path,
      `has format version ${record.format_version}, and this release reads ${FORMAT_VERSION}. Upgrade rollpool.`,
    );
  }
  return validate(schema, record, "RUN_UNREADABLE", path);
}

export interface Line {
  offset: number;
  /** The line with its newline. A last line that was only partly written has none. */
  bytes: Buffer;
}

export interface ReadableFile {
  readonly path: string;
  read(offset: number, length: number): Buffer;
}

export function readableFile(path: string, fd: number): ReadableFile {
  return { path, read: (offset, length) => reading(path, () => readAt(fd, offset, length)) };
}

/** Yields the lines from `offset` on, one read at a time. It ends at a partly written line, even if the file grows. */
export function* linesFrom(file: ReadableFile, offset: number): Generator<Line[], undefined> {
  let at = offset;
  let length = BATCH_BYTES;
  for (;;) {
    const chunk = file.read(at, length);
    const lines: Line[] = [];
    let start = 0;
    let end = chunk.indexOf(NEWLINE) + 1;
    while (end > 0) {
      lines.push({ offset: at + start, bytes: chunk.subarray(start, end) });
      start = end;
      end = chunk.indexOf(NEWLINE, start) + 1;
    }
    if (chunk.length < length) {
      if (start < chunk.length) lines.push({ offset: at + start, bytes: chunk.subarray(start) });
      if (lines.length > 0) yield lines;
      return;
    }
    if (lines.length > 0) yield lines;
    else if (length === MAX_LINE_BYTES) {
      throw unreadable(file.path, `has a line at byte ${at} that is too long to be a result.`);
    }
    at += start;
    // The line that this read cut short is read again. Reads several times as long as a line keep that waste small.
    length = Math.min(MAX_LINE_BYTES, Math.max(BATCH_BYTES, 4 * (lines.at(-1)?.bytes.length ?? length)));
  }
}

/** Yields all of a file's lines, and lets the event loop run after each read. */
export async function* readLines(path: string): AsyncGenerator<Line[]> {
  const fd = reading(path, () => openSync(path, "r"));
  try {
    for (const lines of linesFrom(readableFile(path, fd), 0)) {
      yield lines;
      await nextTurn();
    }
  } finally {
    closeSync(fd);
  }
}
