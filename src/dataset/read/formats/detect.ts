import { isObject, tryParseJson } from "../../../core/json.js";
import { hasSignature, type OpenBytes, peek } from "../bytes.js";
import { ContentFault } from "../fault.js";
import { decodeText } from "../text.js";
import { parseJsonl } from "./jsonl.js";
import type { Batches, FormatSettings } from "./row.js";

const SAMPLE_LENGTH = 60_000;
const FORMATS = "Use JSONL, JSON, CSV, TSV or Parquet, plain or gzipped.";
const OTHER_ENCODING =
  'Save the file as UTF-8, or give its encoding, as in "encoding": "windows-1252", "shift_jis" or "utf-16le".';
const OTHER_FILES: [signature: string, cause: string][] = [
  ["PK\x03\x04", "it is a zip archive or an Excel workbook. Unpack it, or save it as CSV."],
  ["\xd0\xcf\x11\xe0", "it is an Excel workbook. Save it as CSV."],
  ["\x28\xb5\x2f\xfd", `it is compressed with Zstandard. ${FORMATS}`],
  ["\xfd7zXZ", `it is compressed with xz. ${FORMATS}`],
  ["ARROW1", `it is an Arrow file. ${FORMATS}`],
  ["\xff\xff\xff\xff", `it is an Arrow file. ${FORMATS}`],
];

/**
 * Picks the parser by the file's content. The file's name settles only what the content leaves open.
 * Each parser but that of JSONL is loaded when it is first needed.
 */
export async function parseFile(
  path: string,
  bytes: OpenBytes,
  settings: FormatSettings,
): Promise<{ unit: "line" | "row"; batches: Batches; hasGuessedHeader?: boolean }> {
  if (hasSignature(bytes.start, "PAR1")) {
    const { parseParquet } = await import("./parquet.js");
    return { unit: "row", batches: parseParquet(path, bytes) };
  }
  const other = OTHER_FILES.find(([signature]) => hasSignature(bytes.start, signature));
  if (other) throw new Error(other[1]);

  const text = decodeText(bytes.all, { start: bytes.start, encoding: settings.encoding, wayOut: OTHER_ENCODING });
  const { head, complete, all } = await peek(text, SAMPLE_LENGTH);
  const sample = head.join("");
  const format = formatOf(sample.trim(), settings);
  if (format === "jsonl") return { unit: "line", batches: parseJsonl(all, settings.maxLineLength) };
  if (format === "json") {
    const { parseJson } = await import("./json.js");
    return { unit: "line", batches: parseJson(all, settings) };
  }
  const { parseTable } = await import("./table.js");
  const hasGuessedHeader = !settings.columnNames && !settings.declared.table;
  return { unit: "line", batches: parseTable(all, { sample, complete }, settings), hasGuessedHeader };
}

function formatOf(start: string, { extension, columnNames, declared }: FormatSettings): "jsonl" | "json" | "table" {
  const namedLines = extension === "jsonl" || extension === "ndjson";
  const namedJson = namedLines || extension === "json";
  const [first = "", second] = start.split("\n", 2);
  const namedTable = extension === "csv" || extension === "tsv";
  // A table may have no header, so its first cell can be anything: JSON, or if its publisher says so, even HTML.
  if (declared.table && namedTable) return "table";
  refuseOtherText(first);
  if (columnNames && namedTable) return "table";
  if (declared.field !== undefined && namedJson) return "json";
  if (/^\[\s*[{\]]/.test(start) || (namedJson && start.startsWith("["))) return "json";
  if (/^\{\s*["}]/.test(start) || (namedJson && start.startsWith("{"))) {
    if (namedLines) return first.trim() === "{" ? "json" : "jsonl";
    return second !== undefined && isObject(tryParseJson(first)) ? "jsonl" : "json";
  }
  // Under a JSON name, only a plain header line makes a table: anything else is broken JSON.
  const hasHeader = /^[^{[]*[,;\t]/.test(first) && second !== undefined && !/^\s*[{[]/m.test(start);
  return start === "" || (namedJson && !hasHeader) ? "jsonl" : "table";
}

/** Throws for the kinds of text that are often given in place of a dataset. */
function refuseOtherText(firstLine: string): void {
  if (firstLine.includes("\0")) {
    throw new ContentFault(1, `it has NUL bytes, as a binary or UTF-16 file would. ${OTHER_ENCODING}`);
  }
  if (firstLine.startsWith("version https://git-lfs")) {
    throw new ContentFault(1, 'it is a Git LFS pointer. Run "git lfs pull" for the data.');
  }
  if (/^<(!doctype|html|\?xml)/i.test(firstLine)) {
    throw new ContentFault(1, `it is a web page or XML. Name the raw data file, not a page that shows it. ${FORMATS}`);
  }
}
