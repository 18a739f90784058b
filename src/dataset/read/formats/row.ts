import type { ColumnNames } from "../columns.js";
import type { Declared } from "../data-file.js";
import { ContentFault } from "../fault.js";

/** What a format gives for each row. */
export interface ParsedRow {
  line: number;
  value: Record<string, unknown>;
}

/** Rows come in batches, since a promise for each would cost more than parsing it. */
export type Batches = AsyncGenerator<Iterable<ParsedRow>>;

export interface FormatSettings {
  /** The file's extension in lower case, with no dot, and without `.gz`. */
  extension: string;
  /** The encoding of a text file that has no byte order mark. */
  encoding: string | undefined;
  maxLineLength: number;
  names: ColumnNames;
  /** The columns of a table that has no header. */
  columnNames: string[] | undefined;
  declared: Declared;
}

export function rowTooLong(line: number, maxLineLength: number): ContentFault {
  const wayOut = "Look for a quote or bracket that is not closed, or raise maxLineLength.";
  return new ContentFault(line, `its row is longer than ${maxLineLength} characters. ${wayOut}`);
}
