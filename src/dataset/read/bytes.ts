import { open } from "node:fs/promises";

const CHUNK_BYTES = 64 * 1024;

async function* readStored(path: string): AsyncGenerator<Buffer> {
  const file = await open(path);
  try {
    for (;;) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, null);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/**
 * Reads ahead until `head` has at least `length` items, or the stream is `complete`. `all` still gives the whole stream.
 * A failure after the first piece is thrown by `all`, so that a reader gets the pieces before it.
 */
export async function peek<T extends { length: number }>(
  source: AsyncGenerator<T>,
  length: number,
): Promise<{ head: T[]; complete: boolean; all: AsyncGenerator<T> }> {
  const head: T[] = [];
  let failure: { thrown: unknown } | undefined;
  let complete = false;
  try {
    let taken = 0;
    while (taken < length && !complete) {
      const next = await source.next();
      if (next.done) {
        complete = true;
      } else {
        head.push(next.value);
        taken += next.value.length;
      }
    }
  } catch (thrown) {
    if (head.length === 0) throw thrown;
    failure = { thrown };
  }
  async function* all(): AsyncGenerator<T> {
    yield* head;
    if (failure) throw failure.thrown;
    yield* source;
  }
  return { head, complete, all: all() };
}

async function* gunzip(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const [{ createGunzip }, { pipeline }] = await Promise.all([import("node:zlib"), import("node:stream")]);
  // The callback does nothing, because a failure reaches the reader through the last stream.
  yield* pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
}

export interface OpenBytes {
  /** The first few bytes, which show the kind of file. */
  start: Buffer;
  gzipped: boolean;
  all: AsyncGenerator<Buffer>;
  close(): Promise<void>;
}

const START_BYTES = 8;
const GZIP_SIGNATURE = "\x1f\x8b";

/** Whether a file starts with a signature, which is written as one character for each byte. */
export function hasSignature(start: Buffer, signature: string): boolean {
  return start.toString("latin1").startsWith(signature);
}

/** A file's bytes, unpacked if they are gzipped. The file is read once, so it may be a pipe. */
export async function openBytes(path: string): Promise<OpenBytes> {
  const stored = readStored(path);
  let unpacked: AsyncGenerator<Buffer> | undefined;
  const close = async (): Promise<void> => {
    await unpacked?.return(undefined);
    await stored.return(undefined);
  };
  const startOf = (head: Buffer[]): Buffer => Buffer.concat(head).subarray(0, START_BYTES);
  try {
    let bytes = await peek(stored, START_BYTES);
    if (hasSignature(startOf(bytes.head), GZIP_SIGNATURE)) {
      unpacked = gunzip(bytes.all);
      bytes = await peek(unpacked, START_BYTES);
    }
    return { start: startOf(bytes.head), gzipped: unpacked !== undefined, all: bytes.all, close };
  } catch (thrown) {
    await close();
    throw thrown;
  }
}
