/** A command is stopped once it has printed this much more than is kept, since endless output would slow the worker. */
export const FLOOD_BYTES = 64 * 2 ** 20;

/** Keeps the start and the end of a stream, `maxBytes` in all. */
export class Output {
  totalBytes = 0;
  readonly #maxBytes: number;
  readonly #headBytes: number;
  readonly #head: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.#headBytes = Math.floor(maxBytes / 2);
  }

  add(chunk: Buffer): void {
    const room = Math.max(0, this.#headBytes - this.totalBytes);
    this.totalBytes += chunk.length;
    if (room > 0) this.#head.push(chunk.subarray(0, room));
    if (chunk.length <= room) return;
    this.#tail.push(chunk.subarray(room));
    this.#tailBytes += chunk.length - room;
    // The oldest chunk is dropped for as long as the later ones hold enough without it.
    while (this.#tailBytes - (this.#tail[0]?.length ?? 0) >= this.#maxBytes) {
      this.#tailBytes -= this.#tail.shift()?.length ?? 0;
    }
  }

  /** Returns the whole stream, or undefined if it was too long to keep. */
  bytes(): Buffer | undefined {
    return this.totalBytes > this.#maxBytes ? undefined : Buffer.concat([...this.#head, ...this.#tail]);
  }

  /** Returns what was kept, with a note in place of any bytes that were left out. */
  text(): string {
    const whole = this.bytes();
    if (whole) return whole.toString();
    const tail = Buffer.concat(this.#tail).subarray(this.#headBytes - this.#maxBytes);
    return `${Buffer.concat(this.#head)}\n[${this.totalBytes - this.#maxBytes} bytes left out]\n${tail}`;
  }
}
