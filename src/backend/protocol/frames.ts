// A frame is: its length (4 bytes), its header's length (1 byte), the header, the body. Both are msgpack, and the
// header alone is enough to route a frame. Data from users rides in bodies as JSON text, which msgpack leaves alone.
import { Packr } from "msgpackr";
import { RollpoolError } from "../../core/errors.js";
import { isPlainMsgpack } from "./plain-msgpack.js";

export interface Header {
  op: string;
  request_id?: string;
  attempt?: number;
}

interface RawFrame {
  header: Header;
  body: Buffer;
}

const LENGTH_BYTES = 4;
/** The frame's length and its header's length. */
const PREFIX_BYTES = LENGTH_BYTES + 1;
/** Chunks are joined up to this size, so that a peer that sends a byte at a time does not cost a buffer for each. */
const JOIN_BYTES = 1024;
/** Room for a frame's own parts around a payload of the largest size. */
const ENVELOPE_BYTES = 2 ** 20;

const BIN_32 = 0xc6;

export const packr = new Packr({
  useRecords: false,
  variableMapSize: true,
  encodeUndefinedAsNil: true,
  int64AsType: "number",
});

/** Encodes frames, each given as `{ ...header, body }`, into one buffer that owns its memory, so that it can be transferred. */
export function encodeFrames(frames: readonly (Header & { body?: unknown })[]): Buffer<ArrayBuffer> {
  const parts: Buffer[] = [];
  for (const frame of frames) parts.push(...partsOf(frame));
  const bytes = Buffer.allocUnsafeSlow(lengthOf(parts));
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

function partsOf({ body = null, ...rest }: Header & { body?: unknown }): Buffer[] {
  const header = packr.pack(rest);
  // Results are most of what is sent, and the packer would copy them once more.
  const bodyParts = Buffer.isBuffer(body) ? [binaryTagFor(body), body] : [packr.pack(body)];
  const prefix = Buffer.allocUnsafe(PREFIX_BYTES);
  prefix.writeUInt32BE(1 + header.length + lengthOf(bodyParts));
  prefix.writeUInt8(header.length, LENGTH_BYTES);
  return [prefix, header, ...bodyParts];
}

/** What msgpack puts before a binary value. */
function binaryTagFor({ length }: Buffer): Buffer {
  const tag = Buffer.allocUnsafe(1 + LENGTH_BYTES);
  tag.writeUInt8(BIN_32);
  tag.writeUInt32BE(length, 1);
  return tag;
}

function lengthOf(parts: readonly Buffer[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}

/** The frame's type is taken on trust, so a frame from a network must also be checked with a schema. */
export function decodeFrame<F extends Header>(frame: RawFrame): F;
export function decodeFrame({ header, body }: RawFrame): Header {
  return Object.assign(header, { body: unpack(body, "a body") });
}

/** Throws `PROTOCOL_ERROR`, naming `part`, for anything but plain msgpack. The type is taken on trust. */
export function unpack(bytes: Buffer, part: string): Header | null {
  try {
    if (isPlainMsgpack(bytes)) return packr.unpack(bytes);
  } catch {
    // Valid msgpack can still fail to decode, for example when it is nested deeper than the stack.
  }
  throw malformed(`${part} is not msgpack`);
}

/** Cuts a byte stream into frames, however it was chunked. */
export class FrameReader {
  readonly #maxBytes: number;
  #chunks: Buffer[] = [];
  #heldBytes = 0;
  /** How many bytes must be held before reading them can make progress. */
  #neededBytes = PREFIX_BYTES;

  constructor(maxPayloadBytes: number) {
    this.#maxBytes = maxPayloadBytes + ENVELOPE_BYTES;
  }

  /** Returns the frames that the chunk completes. After it throws `PROTOCOL_ERROR`, the stream cannot be read on. */
  push(chunk: Buffer): RawFrame[] {
    const frames: RawFrame[] = [];
    let rest = chunk;
    // Only the frame that an earlier chunk began is copied. Those after it are read where they lie.
    while (this.#heldBytes > 0 && rest.length > 0) {
      const part = rest.subarray(0, this.#neededBytes - this.#heldBytes);
      rest = rest.subarray(part.length);
      this.#hold(part);
      if (this.#heldBytes === this.#neededBytes) this.#takeFrames(Buffer.concat(this.#chunks), frames);
    }
    if (rest.length > 0) this.#takeFrames(rest, frames);
    return frames;
  }

  #hold(chunk: Buffer): void {
    const last = this.#chunks.at(-1);
    if (last && last.length + chunk.length <= JOIN_BYTES) this.#chunks.splice(-1, 1, Buffer.concat([last, chunk]));
    else this.#chunks.push(chunk);
    this.#heldBytes += chunk.length;
  }

  /** Adds the whole frames in `bytes` to `frames`, and goes on holding what is left. */
  #takeFrames(bytes: Buffer, frames: RawFrame[]): void {
    let start = 0;
    this.#neededBytes = PREFIX_BYTES;
    while (bytes.length - start >= PREFIX_BYTES) {
      const length = bytes.readUInt32BE(start);
      const headerLength = bytes.readUInt8(start + LENGTH_BYTES);
      if (length > this.#maxBytes) throw malformed(`a frame of ${length} bytes is past limits.maxFrameBytes`);
      if (length <= 1 + headerLength) throw malformed("a frame is shorter than its header");
      const bodyStart = start + PREFIX_BYTES + headerLength;
      const end = start + LENGTH_BYTES + length;
      if (bodyStart > bytes.length) {
        this.#neededBytes = bodyStart - start;
        break;
      }
      // The header is checked before the body has come, or stray bytes that look like a length would swallow what follows.
      const header = readHeader(bytes.subarray(start + PREFIX_BYTES, bodyStart));
      if (end > bytes.length) {
        this.#neededBytes = end - start;
        break;
      }
      frames.push({ header, body: bytes.subarray(bodyStart, end) });
      start = end;
    }
    this.#heldBytes = bytes.length - start;
    this.#chunks = this.#heldBytes > 0 ? [bytes.subarray(start)] : [];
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

/** A busy turn of the event loop must not hold finished work back for long. */
const MAX_HOLD_MS = 4;

/** Sends the frames of one turn of the event loop as one write. */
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
    this.#frames.push(frame);
    if (this.#frames.length === 1) this.#heldSince = now;
    else if (now - this.#heldSince > MAX_HOLD_MS) this.flush();
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.flush();
    });
  }

  /** Sends a frame ahead of those that are still held. */
  sendFirst(frame: F): void {
    this.#frames.unshift(frame);
    this.flush();
  }

  flush(): void {
    if (this.#frames.length === 0) return;
    const frames = this.#frames;
    this.#frames = [];
    this.#write(encodeFrames(frames));
  }
}
