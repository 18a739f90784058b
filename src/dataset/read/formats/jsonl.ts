import { messageOf } from "../../../core/errors.js";
import { isObject } from "../../../core/json.js";
import { preview } from "../../../core/validation.js";
import { ContentFault } from "../fault.js";
import { parseExactly } from "./numbers.js";
import type { Batches, ParsedRow } from "./row.js";

/** The rows of each piece of text, parsed as they are taken, so that a bad line stops only a reader who reaches it. */
export async function* parseJsonl(text: AsyncIterable<string>, maxLineLength: number): Batches {
  let line = 1;
  let pending = "";

  function* rowsOf(piece: string): Generator<ParsedRow> {
    for (let start = 0; ; line++) {
      // Only a line feed ends a line: U+2028 and its like are valid inside JSON strings.
      const end = piece.indexOf("\n", start);
      pending += piece.slice(start, end === -1 ? undefined : end);
      if (pending.length > maxLineLength) {
        const wayOut = "Put each row on a line of its own, or raise maxLineLength.";
        throw new ContentFault(line, `it is longer than ${maxLineLength} characters. ${wayOut}`);
      }
      if (end === -1) return;
      // Trimming also drops the byte order marks that joining files leaves behind.
      const source = pending.trim();
      pending = "";
      start = end + 1;
      if (source !== "") yield { line, value: parseLine(source, line) };
    }
  }

  for await (const piece of text) yield rowsOf(piece);
  yield rowsOf("\n");
}

const FORMAT = "A JSONL file has one whole JSON object on each line.";

function parseLine(source: string, line: number): ParsedRow["value"] {
  let value: unknown;
  try {
    value = parseExactly(source);
  } catch (cause) {
    throw new ContentFault(line, explain(source, cause), { cause });
  }
  if (isObject(value)) return value;
  throw new ContentFault(line, `it is ${preview(value)}, not an object. ${FORMAT}`);
}

function explain(source: string, cause: unknown): string {
  if (source.includes("\0")) return "it has NUL bytes, as a binary or damaged file would.";
  if (/}\r\s*{/.test(source)) {
    return "its rows end with a carriage return alone. Save the file with LF or CRLF line ends.";
  }
  if (/[:,[]\s*(NaN|-?Infinity)\s*[,\]}]/.test(source)) {
    return "JSON has no NaN or Infinity. Write null in their place.";
  }
  return `it is not valid JSON (${messageOf(cause)}). ${FORMAT}`;
}
