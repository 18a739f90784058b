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
  let rest = Buffer.alloc(0);
  for await (const read of bytes) {
    const chunk = Buffer.concat([rest, read]);
    const end = endOfWholeText(chunk);
    rest = chunk.subarray(end);
    yield chunk.subarray(0, end);
  }
  yield rest;
}

/** Finds the end of the last line, or failing that, a late place that is not inside a UTF-8 character. */
function endOfWholeText(chunk: Buffer): number {
  const lineFeed = chunk.lastIndexOf(LINE_FEED);
  if (lineFeed !== -1) return lineFeed + 1;
  const ascii = chunk.findLastIndex((byte) => byte < 0x80);
  if (ascii !== -1) return ascii + 1;
  const characterStart = chunk.findLastIndex((byte) => byte >= 0xc0);
  return characterStart === -1 ? chunk.length : characterStart;
}
