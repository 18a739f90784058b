/** One file of a dataset, on this machine's disk. */
export interface DataFile {
  /** What messages call the file. It ends as the file's own name does, so it also gives the extension. */
  name: string;
  path: string;
  declared?: Declared;
}

/** What a dataset's publisher says about its files. It takes the place of what would be found from their content. */
export interface Declared {
  /** A label of the Encoding Standard. */
  encoding?: string;
  /** The key of a JSON file's one object that holds the rows. */
  field?: string;
  /** The only columns to keep. */
  columns?: string[];
  table?: DeclaredTable;
}

/** The layout of a CSV or TSV file. */
export interface DeclaredTable {
  /** By default, a tab in a .tsv file, and otherwise a comma. */
  delimiter?: string;
  /** The columns' names, in place of the header's. With neither, the columns are numbered from 0. */
  names?: string[];
  /** How many rows to skip at the start, empty ones included. */
  skippedRows: number;
  /** How many more rows that are not empty come before the header. Null if there is no header. */
  headerRow: number | null;
  /** Null if no character quotes a cell. */
  quote: string | null;
  /** The character that starts a comment. */
  comment?: string;
  /** Whether the spaces after a delimiter are no part of a cell. */
  spaced: boolean;
}
