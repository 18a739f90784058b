import { randomUUID } from "node:crypto";
import { close, closeSync, ftruncateSync, openSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readAt, saveFailed, writeAll } from "./files.js";

const MAX_HELD_BYTES = 16 * 2 ** 20;

/** A stream that nobody has read may still be read later, so its file is closed only when it is garbage collected. */
const abandoned = new FinalizationRegistry<number>((fd) => close(fd, () => {}));

/**
 * Holds numbered blocks until they are read. Past `MAX_HELD_BYTES` they spill to a temporary file. That file is
 * unlinked as soon as it is opened, so it is never left behind.
 */
export class Spool {
  readonly #held = new Map<number, Buffer>();
  /** The offset and then the length of each block in the file. The length is 0 for a block that is not there. */
  readonly #spilled: Float64Array;
  #heldBytes = 0;
  #spilledCount = 0;
  #fd: number | undefined;
  #end = 0;

  constructor(capacity: number) {
    this.#spilled = new Float64Array(2 * capacity);
  }

  get size(): number {
    return this.#held.size + this.#spilledCount;
  }

  has(key: number): boolean {
    return this.#held.has(key) || Boolean(this.#spilled[2 * key + 1]);
  }

  put(key: number, block: Buffer): void {
    if (this.size === 0 || this.#heldBytes + block.length <= MAX_HELD_BYTES) {
      // The block is copied, because it is a view that would keep a much larger buffer alive.
      this.#held.set(key, Buffer.from(block));
      this.#heldBytes += block.length;
      return;
    }
    try {
      if (this.#fd === undefined) {
        this.#fd = openUnlinked();
        abandoned.register(this, this.#fd, this);
      }
      writeAll(this.#fd, block, this.#end);
    } catch (thrown) {
      throw saveFailed(thrown, tmpdir());
    }
    this.#spilled.set([this.#end, block.length], 2 * key);
    this.#end += block.length;
    this.#spilledCount++;
  }

  take(key: number): Buffer | undefined {
    const held = this.#held.get(key);
    if (held) {
      this.#held.delete(key);
      this.#heldBytes -= held.length;
      return held;
    }
    const offset = this.#spilled[2 * key] ?? 0;
    const length = this.#spilled[2 * key + 1] ?? 0;
    if (length === 0 || this.#fd === undefined) return undefined;
    const block = readAt(this.#fd, offset, length);
    this.#spilled[2 * key + 1] = 0;
    this.#spilledCount--;
    if (this.#spilledCount === 0) {
      ftruncateSync(this.#fd, 0);
      this.#end = 0;
    }
    return block;
  }

  close(): void {
    abandoned.unregister(this);
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
    this.#held.clear();
  }
}

function openUnlinked(): number {
  const path = join(tmpdir(), `rollpool-${randomUUID()}`);
  const fd = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return fd;
}
