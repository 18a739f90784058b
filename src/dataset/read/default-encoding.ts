/**
 * Names the encoding of text that has no byte order mark and no `encoding` option.
 * Excel and other Windows programs save such files, and users' programs rely on reading them with no option.
 * Libraries that detect encodings are not used, because they take UTF-8 with one cut character for Windows-1252.
 */
import { isAscii, isUtf8 } from "node:buffer";
import { ContentFault } from "./fault.js";
import { countLineFeeds, linesOf, wholeLines } from "./lines.js";

type ByteEncoding = "UTF-8" | "Windows-1252";

/** Bytes that Windows-1252 leaves out, or a whole word of accents, show some other code page. */
const OTHER_CODE_PAGE = /[\x81\x8d\x8f\x90\x9d]|[\xc0-\xff][\xa1-\xff]{3}/;
const UTF8_CHARACTER = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}/;

/** The bytes from 0x80 to 0xbf that follow a letter in Windows-1252: quotes, dashes, signs such as … and ®, š and ž. */
const AFTER_LETTER =
  "[\x80\x85\x86\x8a\x8b\x8e\x91-\x94\x96\x97\x99-\x9b\x9e\xa0\xab\xad\xae\xb0\xb2-\xb4\xb7\xb9\xbb]";
/** Windows-1252 text that is a UTF-8 character by chance. Â, Ã and â mostly start real ones, so they are left out. */
const UTF8_BY_CHANCE = new RegExp(
  [
    `(?<![a-z])[Ä-Þ]${AFTER_LETTER}`, // “CAFÉ”
    `[ß-áã-ô]${AFTER_LETTER}+(?![\x80-\xbf])`, // „groß“ and “café…”
    "(?<=[A-Z])Ã[\x85\x92\x94\xbb](?![A-Za-z])", // “IRMÃ”
    "×[¼½¾]",
  ].join("|"),
  "g",
);

/** In UTF-16, every other byte of the ASCII characters that a file starts with is zero. */
export function unmarkedUtf16(start: Buffer): string | undefined {
  const bytes = start.toString("latin1");
  if (/^[^\0]\0[^\0]\0/.test(bytes)) return "utf-16le";
  if (/^\0[^\0]\0[^\0]/.test(bytes)) return "utf-16be";
  return undefined;
}

/**
 * Gives a file in pieces, each with the encoding in which it is valid. The first line that is not ASCII settles whether
 * the file is UTF-8 or Windows-1252. A line that does not fit is refused, after the lines before it have been given.
 */
export async function* utf8OrWindows1252(
  bytes: AsyncIterable<Buffer>,
  wayOut: string,
): AsyncGenerator<{ piece: Buffer; encoding: ByteEncoding }> {
  let settled: { encoding: ByteEncoding; line: number } | undefined;
  let line = 1;
  const refusal = (cause: string): ContentFault => new ContentFault(line, `${cause}. ${wayOut}`);

  function encodingOf(piece: Buffer): ByteEncoding {
    if (isAscii(piece)) return "UTF-8";
    const encoding = isUtf8(piece) ? "UTF-8" : "Windows-1252";
    settled ??= { encoding, line };
    if (encoding !== settled.encoding) {
      throw refusal(`it is not valid ${settled.encoding} text, as the lines before it are`);
    }
    if (encoding === "UTF-8") return encoding;

    const characters = piece.toString("latin1");
    // Whole UTF-8 characters beside an invalid byte show UTF-8 in which a character was cut.
    if (line === settled.line && UTF8_CHARACTER.test(characters.replace(UTF8_BY_CHANCE, " "))) {
      throw refusal("it is not valid UTF-8 text");
    }
    if (OTHER_CODE_PAGE.test(characters)) throw refusal("it is not UTF-8, UTF-16 or Windows-1252 text");
    return encoding;
  }

  for await (const chunk of wholeLines(bytes)) {
    const allValid = settled?.encoding === "UTF-8" ? isUtf8(chunk) : isAscii(chunk);
    for (const piece of allValid ? [chunk] : linesOf(chunk, 1)) {
      yield { piece, encoding: encodingOf(piece) };
      line += countLineFeeds(piece);
    }
  }
}
