// The journal is JSON lines in order of arrival. An entry is a header, {"group":n,"bytes":n,"crc32":n}, and then that
// group's block. A later entry for a group replaces an earlier one.
import { closeSync, constants, fdatasync, ftruncateSync, openSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { linesFrom, type ReadableFile, readAt, readableFile, writeParts } from "./files.js";

const ENTRY_HEADER = /^\{"group":(\d+),"bytes":(\d+),"crc32":(\d+)\}\n$/;
const MAX_HEADER_BYTES = 80;
const SYNC_EVERY_MS = 2000;

export interface Entry {
  group: number;
  block: Buffer;
}

/** The checksum starts from the group's number, so that a damaged number is noticed too. */
export function entryHeaderOf({ group, block }: Entry): Buffer {
  return Buffer.from(`{"group":${group},"bytes":${block.length},"crc32":${crc32(block, group)}}\n`);
}

/** Where a whole entry's block lies. */
export interface Extent {
  group: number;
  offset: number;
  end: number;
}

/** Yields the whole entries from the offset `from` on, one read at a time. Cut or damaged entries are skipped. */
export function* entriesFrom(file: ReadableFile, from: number, groups: number): Generator<Extent[]> {
  let entry: (Extent & { expected: number; actual: number }) | undefined;
  for (const lines of linesFrom(file, from)) {
    const whole: Extent[] = [];
    for (const { offset, bytes } of lines) {
      const after = offset + bytes.length;
      const header = bytes.length <= MAX_HEADER_BYTES ? ENTRY_HEADER.exec(bytes.toString("latin1")) : null;
      if (header) {
        const [group = 0, length = 0, expected = 0] = header.slice(1).map(Number);
        entry = group < groups ? { group, offset: after, end: after + length, expected, actual: group } : undefined;
      } else if (entry) {
        entry.actual = crc32(bytes, entry.actual);
        if (after === entry.end && entry.actual === entry.expected) whole.push(entry);
      }
    }
    yield whole;
  }
}

export class Journal {
  readonly #fd: number;
  readonly #offsets: Float64Array;
  readonly #lengths: Uint32Array;
  /** The end of the last whole entry. */
  #end = 0;
  #lastGroup = 0;
  #syncedAt = performance.now();
  #syncing: Promise<unknown> = Promise.resolve();

  private constructor(fd: number, groups: number) {
    this.#fd = fd;
    this.#offsets = new Float64Array(groups);
    this.#lengths = new Uint32Array(groups);
  }

  /** Finds the whole entries. In write mode, it also cuts off a last entry that was only partly written. */
  static async open(path: string, groups: number, mode: "read" | "write"): Promise<Journal> {
    const flags = mode === "read" ? "r" : constants.O_RDWR | constants.O_CREAT;
    const journal = new Journal(openSync(path, flags), groups);
    try {
      await journal.#recover(path);
      if (mode === "write") ftruncateSync(journal.#fd, journal.#end);
      return journal;
    } catch (error) {
      await journal.close();
      throw error;
    }
  }

  async #recover(path: string): Promise<void> {
    for (const entries of entriesFrom(readableFile(path, this.#fd), 0, this.#lengths.length)) {
      for (const { group, offset, end } of entries) this.#recordExtent(group, offset, end);
      await nextTurn();
    }
  }

  #recordExtent(group: number, offset: number, end: number): void {
    this.#offsets[group] = offset;
    this.#lengths[group] = end - offset;
    this.#end = end;
    this.#lastGroup = group;
  }

  get isEmpty(): boolean {
    return this.#end === 0;
  }

  /** When this returns, the entries survive the death of the process. They reach the disk within seconds. */
  append(entries: readonly Entry[]): void {
    const headed = entries.map((entry) => ({ group: entry.group, block: entry.block, header: entryHeaderOf(entry) }));
    const parts = headed.flatMap(({ header, block }) => [header, block]);
    writeParts(this.#fd, parts, this.#end);
    for (const { group, header, block } of headed) {
      this.#recordExtent(group, this.#end + header.length, this.#end + header.length + block.length);
    }
    if (performance.now() - this.#syncedAt < SYNC_EVERY_MS) return;
    // No other sync starts until this one has ended.
    this.#syncedAt = Number.POSITIVE_INFINITY;
    this.#syncing = new Promise((resolve) => fdatasync(this.#fd, resolve)).then(() => {
      this.#syncedAt = performance.now();
    });
  }

  /** A block that fits in `scratch` is read into it, and so lasts only until that is used again. */
  read(group: number, scratch?: Buffer): Buffer | undefined {
    const length = this.#lengths[group] ?? 0;
    if (length === 0) return undefined;
    return readAt(this.#fd, this.#offsets[group] ?? 0, length, scratch);
  }

  /** The block that was saved last. */
  readLast(): Buffer | undefined {
    return this.read(this.#lastGroup);
  }

  async close(): Promise<void> {
    await this.#syncing;
    closeSync(this.#fd);
  }
}
