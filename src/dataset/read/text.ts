import { unmarkedUtf16, utf8OrWindows1252 } from "./default-encoding.js";
import { ContentFault } from "./fault.js";
import { linesOf } from "./lines.js";

export interface Decoding {
  /** The first bytes of the file, where a byte order mark would be. */
  start: Buffer;
  /** The encoding of a file that has no byte order mark, as a label of the WHATWG Encoding Standard. */
  encoding?: string | undefined;
  /** The sentence that ends a refusal, and tells the user what to do. */
  wayOut: string;
}

/**
 * Decodes a file strictly, in the encoding that its byte order mark names, or else the option, or else the default rule.
 * It gives the lines before an invalid byte, and then throws a fault that names the line.
 */
export async function* decodeText(bytes: AsyncIterable<Buffer>, decoding: Decoding): AsyncGenerator<string> {
  const { getBOMEncoding, TextDecoder } = await import("@exodus/bytes/encoding.js");
  const known = getBOMEncoding(decoding.start) ?? decoding.encoding ?? unmarkedUtf16(decoding.start);
  if (known === undefined) {
    for await (const { piece, encoding } of utf8OrWindows1252(bytes, decoding.wayOut)) {
      // The file has no mark, so U+FEFF at the start of a piece is part of the text.
      yield new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(piece);
    }
    return;
  }

  const decoder = new TextDecoder(known, { fatal: true });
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
