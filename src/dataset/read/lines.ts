const LINE_FEED = 0x0a;

/** Splits a chunk after each line feed. `lineFeedBytes` counts from the byte 0x0a to the end of its character. */
export function* linesOf(chunk: Buffer, lineFeedBytes: number): Generator<Buffer> {
  let start = 0;
  while (start < chunk.length) {
    const lineFeed = chunk.indexOf(LINE_FEED, start);
    const end = lineFeed === -1 ? chunk.length : lineFeed + lineFeedBytes;
    yield chunk.subarray(start, end);
    start = end;
  }
}

export function countLineFeeds(chunk: Buffer): number {
  let count = 0;
  for (let at = chunk.indexOf(LINE_FEED); at !== -1; at = chunk.indexOf(LINE_FEED, at + 1)) {
    count++;
  }
  return count;
}

/** Gives chunks that end with a line. A line longer than a chunk comes in parts, since it may be the whole file. */
export async function* wholeLines(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const read of bytes) {
    const firstLineEnd = read.indexOf(LINE_FEED) + 1;
    if (firstLineEnd === 0) {
      const part = Buffer.concat([rest, read]);
      const end = endOfWholeCharacters(part);
      yield part.subarray(0, end);
      rest = part.subarray(end);
    } else {
      // Only the line that spans two chunks is copied, because copying every chunk slows a large file down.
      const lastLineEnd = read.lastIndexOf(LINE_FEED) + 1;
      yield Buffer.concat([rest, read.subarray(0, firstLineEnd)]);
      yield read.subarray(firstLineEnd, lastLineEnd);
      rest = read.subarray(lastLineEnd);
    }
  }
  yield rest;
}

/** Finds a late place in a chunk that is not inside a UTF-8 character. */
function endOfWholeCharacters(chunk: Buffer): number {
  const ascii = chunk.findLastIndex((byte) => byte < 0x80);
  if (ascii !== -1) return ascii + 1;
  const characterStart = chunk.findLastIndex((byte) => byte >= 0xc0);
  return characterStart === -1 ? chunk.length : characterStart;
}
