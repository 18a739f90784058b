import { CsvError, Parser } from "csv-parse";
import { messageOf } from "../../../core/errors.js";
import { setOwn } from "../../../core/json.js";
import { preview } from "../../../core/validation.js";
import { fold, NO_HEADER } from "../columns.js";
import { ContentFault } from "../fault.js";
import { CSV_OPTIONS, isFilled, layoutOf, type Sample } from "./layout.js";
import { type Batches, type FormatSettings, type ParsedRow, rowTooLong } from "./row.js";

const OPEN_QUOTE = 'a cell opens with a quote that is not closed. Inside a quoted cell, write a quote as "".';

/** The rows of a CSV or TSV file. Every cell stays text. */
export async function* parseTable(text: AsyncIterable<string>, sample: Sample, settings: FormatSettings): Batches {
  const { delimiter, names, skippedRows, headerRow, quote, comment, spaced } = layoutOf(sample, settings);
  let skippedRowsLeft = skippedRows;
  let titleRowsLeft = headerRow ?? 0;
  let header: string[] | undefined;
  let line = 1;
  let rows: ParsedRow[] = [];

  function addRecord({ record, raw }: { record: string[]; raw: string }): void {
    if (raw.includes("\0")) throw new ContentFault(line, "it has NUL bytes, as a binary or damaged file would.");
    let breaks = 0;
    const cells = record.map((cell) => {
      if (!/[\r\n]/.test(cell)) return cell;
      // Stray quotes are let through within a line. Across lines they would swallow the rows between them.
      if (quote && !raw.includes(quote + cell.replaceAll(quote, quote + quote) + quote)) {
        throw new ContentFault(line, OPEN_QUOTE);
      }
      const lines = cell.split(/\r\n?|\n/);
      breaks += lines.length - 1;
      return lines.join("\n");
    });
    if (skippedRowsLeft > 0) skippedRowsLeft--;
    else if (cells.some(isFilled)) addCells(cells);
    line += 1 + breaks;
  }

  function addCells(cells: string[]): void {
    if (titleRowsLeft > 0) {
      titleRowsLeft--;
    } else if (headerRow === null) {
      header ??= toHeader(names ?? Object.keys(cells), line);
      // Among files that have no header, one may have it after all.
      if (settings.columnNames && header.every((name, at) => fold(name) === fold(cells[at] ?? ""))) return;
      rows.push({ line, value: toRow(header, cells, line, delimiter, settings.columnNames) });
    } else if (header) {
      refuseRepeatedHeader(header, cells, line);
      rows.push({ line, value: toRow(header, cells, line, delimiter) });
    } else {
      header = toHeader(names ?? cells, line);
    }
  }

  const parser = new Parser({
    ...CSV_OPTIONS,
    delimiter,
    quote,
    escape: quote,
    comment,
    ltrim: spaced,
    raw: true,
    max_record_size: settings.maxLineLength,
  });
  let fault: unknown;
  parser.on("data", (record) => {
    try {
      if (!fault) addRecord(record);
    } catch (thrown) {
      fault = thrown;
    }
  });
  const ended = new Promise<unknown>((resolve) => parser.on("error", resolve).on("end", resolve));
  const explain = (cause: unknown): ContentFault => {
    const code = cause instanceof CsvError ? cause.code : undefined;
    if (code === "CSV_MAX_RECORD_SIZE") return rowTooLong(line, settings.maxLineLength);
    return new ContentFault(line, code === "CSV_QUOTE_NOT_CLOSED" ? OPEN_QUOTE : messageOf(cause), { cause });
  };
  /** Gives the rows that were parsed before a fault, and then throws it. */
  function* flush(error: unknown): Generator<ParsedRow[]> {
    yield rows;
    rows = [];
    if (fault || error) throw fault ?? explain(error);
  }

  try {
    // Records reach the listener as they are parsed only once the stream flows, which is a tick later.
    await new Promise((resolve) => parser.once("resume", resolve));
    for await (const piece of text) {
      const error = await new Promise((resolve) => parser.write(piece, resolve));
      yield* flush(error);
    }
    parser.end();
    yield* flush(await ended);
  } finally {
    parser.destroy();
  }
}

function toHeader(cells: string[], line: number): string[] {
  const header = cells.map((cell) => cell.trim());
  const seen = new Set<string>();
  for (const name of header.filter(isFilled)) {
    if (seen.has(name)) throw new ContentFault(line, `its header has ${preview(name)} twice. Rename one.${NO_HEADER}`);
    seen.add(name);
  }
  return header;
}

function refuseRepeatedHeader(header: string[], cells: string[], line: number): void {
  if (header.findLastIndex(isFilled) > 0 && header.every((name, at) => name === (cells[at]?.trim() ?? ""))) {
    throw new ContentFault(line, "it repeats the header. Remove it, or read the separate files with a glob.");
  }
}

function toRow(
  header: string[],
  cells: string[],
  line: number,
  delimiter: string,
  columnNames?: string[],
): ParsedRow["value"] {
  const namedWidth = header.findLastIndex(isFilled) + 1;
  if (cells.length < namedWidth || cells.slice(header.length).some(isFilled)) {
    const wayOut = `Give each column a cell, and put quotes around one that has ${JSON.stringify(delimiter)} or a line break.`;
    const width = columnNames ? `columnNames has ${header.length} names` : `the header has ${header.length} cells`;
    throw new ContentFault(line, `${width}, and this row has ${cells.length}. ${wayOut}`);
  }
  const row: ParsedRow["value"] = {};
  for (const [at, cell] of cells.entries()) {
    if (header[at] || isFilled(cell)) setOwn(row, header[at] || `column_${at + 1}`, cell);
  }
  return row;
}
