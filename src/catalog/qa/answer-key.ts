// Works out which option a row's answer names.
import { unusableAnswer } from "../question-rows.js";
import { LETTERS, type Options } from "./options.js";

/** An answer is an option's letter or own label, its position counted from 0 or from 1, or its text. */
export const ANSWER_FORMATS = ["letter", "index0", "index1", "text"] as const;
export type AnswerFormat = (typeof ANSWER_FORMATS)[number];

export interface KeyedRow {
  answer: unknown;
  options: Options;
}

/** "B", "(b)", "B.", "Option B" or "B) pear". */
const LABEL = /^(?:option |choice )?[([]?([a-z]|\d+)(?:[)\]]?\.?$|(?:[)\]]|[.:] )\s*(.+)$)/is;
/** A spreadsheet may have saved 1 as 1.0 or 1.00E+00. */
const WHOLE_NUMBER = /^-?\d+(?:\.0+)?(?:e\+?0+)?$/i;

const FULL_WIDTH = /[\uff01-\uff5e]/g;

const narrow = (wide: string): string => wide.normalize("NFKC");
const plain = (text: string): string => text.trim().toLowerCase().replace(FULL_WIDTH, narrow);

/** A row may accept any of several answers. */
function keysOf(answer: unknown): string[] {
  const given: unknown[] = Array.isArray(answer) && answer.length > 0 ? answer : [answer];
  return given.map((one) =>
    typeof one === "object" || one === undefined ? "" : String(one).trim().replace(FULL_WIDTH, narrow),
  );
}

/** Negative if the key, read in this format, names no option. */
function positionOf(key: string, { texts, labels }: Options, format: AnswerFormat): number {
  if (key === "") return -1;
  if (format === "text") {
    const exactly = texts.indexOf(key);
    return exactly >= 0 ? exactly : texts.findIndex((text) => plain(text) === plain(key));
  }
  const at = format === "letter" ? positionOfLabel(key, texts, labels) : positionOfIndex(key, format);
  return at < texts.length ? at : -1;
}

function positionOfIndex(key: string, format: "index0" | "index1"): number {
  return WHOLE_NUMBER.test(key) ? Number(key) - (format === "index1" ? 1 : 0) : -1;
}

function positionOfLabel(key: string, texts: string[], labels: string[] = []): number {
  const [, label = key, rest] = LABEL.exec(key) ?? [];
  const own = labels.findIndex((one) => plain(one) === plain(label));
  const at = own >= 0 || label.length > 1 ? own : LETTERS.indexOf(label.toUpperCase());
  // "E. coli" is no label with its text, unless option E is "coli".
  return rest === undefined || plain(texts[at] ?? "") === plain(rest) ? at : -1;
}

export function fits({ answer, options }: KeyedRow, format: AnswerFormat): boolean {
  return keysOf(answer).every((key) => positionOf(key, options, format) >= 0);
}

/** The format that explains more of a file's rows than any other. Undefined if two do equally well. */
export function likeliestFormat(rows: readonly KeyedRow[]): AnswerFormat | undefined {
  const counts = ANSWER_FORMATS.map((format) => rows.filter((row) => fits(row, format)).length);
  const best = ANSWER_FORMATS.filter((_, at) => counts[at] === Math.max(...counts));
  if (best.includes("letter")) return "letter";
  // Formats that name the same option in every row are as good as one.
  const readings = new Set(
    best.map((format) =>
      rows.map(({ answer, options }) => keysOf(answer).map((key) => positionOf(key, options, format))).join(),
    ),
  );
  return readings.size === 1 ? best[0] : undefined;
}

/** The letters of the right options. Throws if the answer names none, or might name either of two. */
export function lettersOf({ answer, options }: KeyedRow, format: AnswerFormat = "letter"): string[] {
  return keysOf(answer).map((key) => {
    // A number is read only in the file's format, since it could be a position as well as an option's text.
    const formats: AnswerFormat[] = WHOLE_NUMBER.test(key) ? [format] : [format, "letter", "text"];
    const at = formats.map((one) => positionOf(key, options, one)).find((position) => position >= 0);
    if (at !== undefined) return LETTERS.charAt(at);
    if (format === "letter" && WHOLE_NUMBER.test(key)) {
      const wayOut = 'Set "answerFormat" to "index0" or "index1" for a position counted from 0 or 1, or to "text".';
      throw new Error(`The row's answer ${key} is a number, and it is not clear which option that names. ${wayOut}`);
    }
    throw unusableAnswer(answer, `one of its ${options.texts.length} options, in the answerFormat "${format}"`);
  });
}
