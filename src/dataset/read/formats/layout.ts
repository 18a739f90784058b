import { type Options, parse } from "csv-parse/sync";
import type { DeclaredTable } from "../data-file.js";
import { ContentFault } from "../fault.js";
import type { FormatSettings } from "./row.js";

export interface Sample {
  sample: string;
  /** Whether it is the whole file. */
  complete: boolean;
}

interface Layout {
  delimiter: string;
  /** How many rows that are not empty come before the header. */
  rowsAbove: number;
  /** Whether the header has a space after each delimiter, which then is no part of a cell. */
  spaced: boolean;
}

/** The layout that one delimiter would give, and how well it fits the sample. */
interface Candidate extends Layout {
  /** How many cells the header has. */
  width: number;
  score: number;
}

export const CSV_OPTIONS = {
  bom: true,
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  relax_quotes: true,
} satisfies Options;

const DELIMITERS = [",", ";", "\t", "|"];
/** Excel's way to name the delimiter, in a first line such as sep=; */
const STATED_DELIMITER = /^\s*"?sep=([^\r\n])"?[,;\t]*[\r\n]/i;
const MAX_TITLE_ROWS = 10;
const SAMPLE_ROWS = 50;

export const isFilled = (cell: string): boolean => cell.trim() !== "";
const countFilled = (cells: string[]): number => cells.filter(isFilled).length;

/** The layout that the publisher has declared, or else the one that the sample shows. */
export function layoutOf(sample: Sample, settings: FormatSettings): DeclaredTable & { delimiter: string } {
  const { table } = settings.declared;
  if (settings.columnNames) return layoutWithoutHeader(sample, settings, settings.columnNames);
  if (table) return { ...table, delimiter: table.delimiter ?? (settings.extension === "tsv" ? "\t" : ",") };
  const { delimiter, rowsAbove, spaced } = findLayout(sample, settings);
  return { delimiter, skippedRows: 0, headerRow: rowsAbove, quote: '"', spaced };
}

/** With no header to go by, the delimiter is the one that gives the most rows a cell for each name. */
function layoutWithoutHeader(
  sample: Sample,
  { extension, declared }: FormatSettings,
  names: string[],
): ReturnType<typeof layoutOf> {
  const [, stated] = STATED_DELIMITER.exec(sample.sample) ?? [];
  const fittingRows = (delimiter: string): number =>
    recordsOf(sample, delimiter).filter(
      (cells) => cells.length >= names.length && !cells.slice(names.length).some(isFilled),
    ).length;
  const usual = extension === "tsv" || extension === "tab" ? "\t" : ",";
  const fittest = (): string =>
    DELIMITERS.reduce((best, other) => (fittingRows(other) > fittingRows(best) ? other : best), usual);
  const delimiter = declared.table?.delimiter ?? stated ?? fittest();
  const laterCells = recordsOf(sample, delimiter)[stated ? 1 : 0]?.slice(1, names.length) ?? [];
  const spaced = delimiter !== "\t" && laterCells.length > 0 && laterCells.every((cell) => cell[0] === " ");
  return { skippedRows: stated ? 1 : 0, quote: '"', spaced, ...declared.table, delimiter, names, headerRow: null };
}

/** Finds the delimiter and the header: by expected column names first, then by which delimiter makes a regular table. */
function findLayout({ sample, complete }: Sample, settings: FormatSettings): Layout {
  const [declaration, declared] = STATED_DELIMITER.exec(sample) ?? [];
  if (declaration && declared) {
    const layout = tryDelimiter(declared, { sample: sample.slice(declaration.length), complete }, settings);
    return { ...layout, rowsAbove: layout.rowsAbove + 1 };
  }
  const candidates = DELIMITERS.map((delimiter) => tryDelimiter(delimiter, { sample, complete }, settings));
  const best = candidates.reduce((leader, candidate) => (candidate.score > leader.score ? candidate : leader));
  const rival = candidates.find((candidate) => candidate !== best && candidate.score === best.score);
  if (rival && best.width > 1) {
    const choices = `${JSON.stringify(best.delimiter)} or ${JSON.stringify(rival.delimiter)}`;
    throw new ContentFault(1, `its cells could be separated by ${choices}. Add a first line such as sep=;`);
  }
  return best;
}

function tryDelimiter(delimiter: string, sample: Sample, { extension, names }: FormatSettings): Candidate {
  const records = recordsOf(sample, delimiter);
  const knownNames = records.map((cells) => cells.filter((cell) => names.knows(cell)).length);
  const rowsAbove = headerIndex(records, knownNames);
  const header = records[rowsAbove] ?? [];
  const width = header.length;
  const table = records.slice(rowsAbove);
  const regularShare = table.filter((cells) => cells.length === width).length / (table.length || 1);
  const fitsName = delimiter === "\t" && (extension === "tsv" || extension === "tab");
  // The tests are weighted so that each only breaks the ties of those before it.
  const score = (knownNames[rowsAbove] ?? 0) * 4 + (width > 1 ? 2 : 0) + regularShare + (fitsName ? 0.001 : 0);
  const spaced = delimiter !== "\t" && width > 1 && header.slice(1).every((cell) => cell[0] === " ");
  return { delimiter, rowsAbove, spaced, width, score };
}

/** The sample's first records that are not empty. */
function recordsOf({ sample, complete }: Sample, delimiter: string): string[][] {
  const options = { ...CSV_OPTIONS, delimiter, skip_records_with_error: true, skip_empty_lines: true, to: SAMPLE_ROWS };
  const records = parse(sample, options);
  // The end of a sample may cut its last record short.
  const whole = complete || records.length < 3 ? records : records.slice(0, -1);
  return whole.filter((cells) => cells.some(isFilled));
}

/**
 * Finds the header, given how many expected column names each record has. Rows above it count as a title only on
 * evidence, since a row that was really data would be lost.
 */
function headerIndex(records: string[][], knownNames: number[]): number {
  const mostNames = Math.max(1, ...knownNames.slice(0, MAX_TITLE_ROWS));
  const bestNamed = knownNames.indexOf(mostNames);
  const header = records[bestNamed];
  if (header && bestNamed < MAX_TITLE_ROWS) {
    const isTitle = (cells: string[]): boolean => Boolean(cells[0]) && countFilled(cells) < countFilled(header);
    if (mostNames > 1 || records.slice(0, bestNamed).every(isTitle)) return bestNamed;
  }
  const firstWide = records.slice(0, MAX_TITLE_ROWS).findIndex((cells) => cells.slice(1).some(isFilled));
  const table = records.slice(firstWide);
  const isRegular = table.length > 1 && table.every((cells) => cells.length === table[0]?.length);
  return firstWide > 0 && isRegular ? firstWide : 0;
}
