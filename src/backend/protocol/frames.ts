// A frame is: its length (4 bytes), its header's length (1 byte), the header, the body. Both are msgpack, and the
// header alone is enough to route a frame. Data from users rides in bodies as JSON text, which msgpack leaves alone.
import { Packr } from "msgpackr";
import { RollpoolError } from "../../core/errors.js";
import { isPlainMsgpack } from "./shape.js";

export interface Header {
  op: string;
  request_id?: string;
  attempt?: number;
}

interface RawFrame {
  header: Header;
  body: Buffer;
}

const PREFIX_BYTES = 5;
const JOIN_BYTES = 1024;
/** Room for a frame's own parts around a payload of the largest size. */
const ENVELOPE_BYTES = 2 ** 20;

const packr = new Packr({
  useRecords: false,
  variableMapSize: true,
  encodeUndefinedAsNil: true,
  int64AsType: "number",
});

/** Turns frames as `{ ...header, body }` into one buffer that owns its memory, so that it can be transferred. */
export function encodeFrames(frames: readonly (Header & { body?: unknown })[]): Buffer<ArrayBuffer> {
  const parts = frames.map(({ body = null, ...header }) => [packr.pack(header), packr.pack(body)] as const);
  const bytes = Buffer.allocUnsafeSlow(
    parts.reduce((sum, [header, body]) => sum + PREFIX_BYTES + header.length + body.length, 0),
  );
  let at = 0;
  for (const [header, body] of parts) {
    at = bytes.writeUInt32BE(1 + header.length + body.length, at);
    at = bytes.writeUInt8(header.length, at);
    bytes.set(header, at);
    bytes.set(body, at + header.length);
    at += header.length + body.length;
  }
  return bytes;
}

/** For a peer of our own making. What comes from a network needs a schema as well. */
export function decodeFrame<F extends Header>(frame: RawFrame): F;
export function decodeFrame({ header, body }: RawFrame): Header {
  return Object.assign(header, { body: unpack(body, "a body") });
}

function unpack(bytes: Buffer, part: string): Header | null {
  try {
    if (isPlainMsgpack(bytes)) return packr.unpack(bytes);
  } catch {
    // Such as nesting that is deeper than the stack.
  }
  throw malformed(`${part} is not msgpack`);
}

/** Cuts a byte stream into frames, however it was chunked. */
export class FrameReader {
  readonly #maxBytes: number;
  #chunks: Buffer[] = [];
  #held = 0;
  #needed = PREFIX_BYTES;

  constructor(maxPayloadBytes: number) {
    this.#maxBytes = maxPayloadBytes + ENVELOPE_BYTES;
  }

  /** Throws `PROTOCOL_ERROR`, after which the stream is of no use. */
  push(chunk: Buffer): RawFrame[] {
    if (chunk.length === 0) return [];
    // A peer that sends a byte at a time must not cost a buffer for each.
    const last = this.#chunks.at(-1);
    if (last && last.length + chunk.length <= JOIN_BYTES) this.#chunks.splice(-1, 1, Buffer.concat([last, chunk]));
    else this.#chunks.push(chunk);
    this.#held += chunk.length;
    if (this.#held < this.#needed) return [];
    const bytes = this.#held === chunk.length ? chunk : Buffer.concat(this.#chunks);
    const frames: RawFrame[] = [];
    let at = 0;
    for (this.#needed = PREFIX_BYTES; bytes.length - at >= PREFIX_BYTES; ) {
      const length = bytes.readUInt32BE(at);
      const headerLength = bytes.readUInt8(at + 4);
      if (length > this.#maxBytes) throw malformed(`a frame of ${length} bytes is past limits.maxFrameBytes`);
      if (length <= 1 + headerLength) throw malformed("a frame is shorter than its header");
      const end = at + 4 + length;
      const bodyAt = at + PREFIX_BYTES + headerLength;
      // The header is read before the body is waited for, or stray bytes that look like a length would swallow what follows.
      const header = bodyAt <= bytes.length ? readHeader(bytes.subarray(at + PREFIX_BYTES, bodyAt)) : undefined;
      if (!header || end > bytes.length) {
        this.#needed = (header ? end : bodyAt) - at;
        break;
      }
      frames.push({ header, body: bytes.subarray(bodyAt, end) });
      at = end;
    }
    this.#held = bytes.length - at;
    this.#chunks = this.#held > 0 ? [bytes.subarray(at)] : [];
    return frames;
  }
}

function readHeader(bytes: Buffer): Header {
  const header = unpack(bytes, "a header");
  if (typeof header?.op !== "string") throw malformed("a header has no op");
  return header;
}

function malformed(why: string): RollpoolError {
  return new RollpoolError("PROTOCOL_ERROR", `Malformed frames: ${why}.`);
}

/** A busy turn of the loop must not hold finished work back for long. */
const MAX_HOLD_MS = 4;

/** Sends the frames of one turn of the loop as one write. */
export class FrameWriter<F extends Header> {
  readonly #write: (bytes: Buffer<ArrayBuffer>) => void;
  #frames: F[] = [];
  #heldSince = 0;
  #scheduled = false;

  constructor(write: (bytes: Buffer<ArrayBuffer>) => void) {
    this.#write = write;
  }

  send(frame: F): void {
    const now = performance.now();
    if (this.#frames.push(frame) === 1) this.#heldSince = now;
    else if (now - this.#heldSince > MAX_HOLD_MS) this.flush();
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.flush();
    });
  }

  flush(): void {
    if (this.#frames.length === 0) return;
    const frames = this.#frames;
    this.#frames = [];
    this.#write(encodeFrames(frames));
  }
}
