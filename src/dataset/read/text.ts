import { ContentFault } from "./fault.js";

const LINE_FEED = 0x0a;

export interface Decoding {
  /** The first bytes of the file, where a byte order mark would be. */
  start: Uint8Array;
  /** The encoding of a file that has no byte order mark, as a label of the WHATWG Encoding Standard. */
  encoding: string;
  /** The sentence that ends a refusal, and tells the user what to do. */
  wayOut: string;
}

/**
 * Decodes a file strictly, and never guesses its encoding, because damaged UTF-8 is also valid Windows-1252.
 * It gives the lines before an invalid byte, and then throws a fault that names the line.
 */
export async function* decodeText(bytes: AsyncIterable<Buffer>, decoding: Decoding): AsyncGenerator<string> {
  const { getBOMEncoding, TextDecoder } = await import("@exodus/bytes/encoding.js");
  const decoder = new TextDecoder(getBOMEncoding(decoding.start) ?? decoding.encoding, { fatal: true });
  const lineFeedBytes = decoder.encoding === "utf-16le" ? 2 : 1;
  let line = 1;
  const invalid = (): ContentFault =>
    new ContentFault(line, `it is not valid ${decoder.encoding.toUpperCase()} text. ${decoding.wayOut}`);

  for await (const chunk of bytes) {
    let text = "";
    try {
      // The decoder does not say where it failed, so it is given one line at a time.
      for (const lineBytes of linesOf(chunk, lineFeedBytes)) {
        const lineText = decoder.decode(lineBytes, { stream: true });
        if (lineText.endsWith("\n")) line++;
        text += lineText;
      }
    } catch {
      if (text !== "") yield text;
      throw invalid();
    }
    yield text;
  }
  try {
    yield decoder.decode();
  } catch {
    throw invalid();
  }
}

/** Splits a chunk after each line feed. `lineFeedBytes` counts from the byte 0x0a to the end of its character. */
function* linesOf(chunk: Buffer, lineFeedBytes: number): Generator<Buffer> {
  let start = 0;
  while (start < chunk.length) {
    const lineFeed = chunk.indexOf(LINE_FEED, start);
    const end = lineFeed === -1 ? chunk.length : lineFeed + lineFeedBytes;
    yield chunk.subarray(start, end);
    start = end;
  }
}
