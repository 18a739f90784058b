// Finds a row's multiple-choice options, in the layouts that published sets and spreadsheets use.

export const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

export interface Options {
  /** In order, without labels. */
  texts: string[];
  /** The file's own name for each option, which an answer may use. */
  labels?: string[];
  /** Text that is lettered already, and is shown as it is. */
  written?: string;
  /** Set if the columns might be something else, as `a` and `b` or `answer1` and `answer2` might. */
  isGuess?: boolean;
}

type Columns = Record<string, unknown>;

export const isRecord = (value: unknown): value is Columns =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const isBlank = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === "string" && value.trim() === "");
const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
const isScalar = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value);
const fold = (name: string): string => name.toLowerCase().replace(/[\s_.()-]/g, "");

/** The names of a column that holds all the options, folded. */
const LIST_NAMES = ["choices", "options", "answerchoices", "answeroptions", "endings", "candidates", "alternatives"];
/** What the names of a column for each option start with, folded. A letter or a number follows. */
const CLEAR_STEMS = ["choice", "choices", "option", "options", "answerchoice", "opt", "op", "ending", "alternative"];
const GUESSED_STEMS = ["", "answer", "ans", "sol", "solution"];
const TEXT_KEYS = ["text", "texts", "value", "content", "option", "choice"];
const LABEL_KEYS = ["label", "labels", "key", "letter", "id"];

/** Undefined if no column looks like options. Throws if one does, and cannot be read. */
export function optionsOf(info: Columns): Options | undefined {
  const names = Object.keys(info).filter((name) => !isBlank(info[name]) && !isEmptyList(info[name]));
  for (const listName of LIST_NAMES) {
    const name = names.find((one) => fold(one) === listName);
    if (name !== undefined) return requireOptions(name, info[name]);
  }
  // The columns option keeps a nested question under this name when it takes the stem out.
  const nested = isRecord(info.original_question) ? optionsOf(info.original_question) : undefined;
  return nested ?? inColumns(info);
}

function requireOptions(name: string, value: unknown): Options {
  const options = inOneValue(value);
  if (options && options.texts.length > 0 && options.texts.length <= LETTERS.length)
    return { ...options, isGuess: false };
  const got = JSON.stringify(value).slice(0, 100);
  throw new Error(`The row's "${name}" must be up to 26 options, as in ["oak", "pear"] (got ${got}).`);
}

function inOneValue(value: unknown): Options | undefined {
  if (typeof value === "string") return inText(value);
  if (Array.isArray(value)) {
    if (!value.every(isRecord)) return fromCells(value);
    const column = (keys: string[]): unknown[] => value.map((item) => firstOf(item, keys));
    return fromCells(column(TEXT_KEYS), column(LABEL_KEYS));
  }
  if (!isRecord(value)) return undefined;
  const texts = firstOf(value, [...TEXT_KEYS, "choices"]);
  const labels = firstOf(value, LABEL_KEYS);
  if (Array.isArray(texts)) return fromCells(texts, Array.isArray(labels) ? labels : undefined);
  return inColumns(value) ?? byOtherLetters(value);
}

function firstOf(item: Columns, keys: string[]): unknown {
  return keys.map((key) => item[key]).find((value) => value !== undefined);
}

/** Such as `{ F: "oak", G: "pear" }`. */
function byOtherLetters(value: Columns): Options | undefined {
  const labels = Object.keys(value).toSorted();
  if (!labels.every((label) => /^[a-z]$/i.test(label))) return undefined;
  return fromCells(
    labels.map((label) => value[label]),
    labels,
  );
}

/** A spreadsheet has a column for each option: `A`, `B` and so on, or `choice0`, `Option 1` or `opa`. */
function inColumns(info: Columns): Options | undefined {
  const byName = new Map(Object.entries(info).map(([name, value]) => [fold(name), value]));
  for (const stem of [...CLEAR_STEMS, ...GUESSED_STEMS]) {
    const first = ["a", "0", "1"].find((suffix) => byName.has(stem + suffix));
    if (first === undefined) continue;
    const suffixAt = (at: number): string =>
      first === "a" ? String.fromCharCode(97 + at) : String(Number(first) + at);
    const labels: string[] = [];
    while (byName.has(stem + suffixAt(labels.length))) labels.push(suffixAt(labels.length));
    const cells = labels.map((label) => byName.get(stem + label));
    // Beside choice1 and choice2, some sets count their answers from 0, so those numbers are no labels.
    const options = fromCells(cells, first === "1" ? undefined : labels);
    if (options && options.texts.length > 1 && options.texts.length <= LETTERS.length) {
      return { ...options, isGuess: GUESSED_STEMS.includes(stem) };
    }
  }
  return undefined;
}

/** Rows with fewer options than the table has columns end with blank cells. */
function fromCells(cells: unknown[], given?: unknown[]): Options | undefined {
  const filled = cells.slice(0, cells.findLastIndex((cell) => !isBlank(cell)) + 1);
  if (!filled.every((cell) => isScalar(cell) || cell === null)) return undefined;
  const texts = filled.map((cell) => String(cell ?? ""));
  const labels = given?.slice(0, texts.length).filter(isScalar).map(String);
  const stripped = withoutOwnLabels(texts);
  const namesEach = new Set(labels).size === texts.length;
  return { texts: stripped?.texts ?? texts, labels: namesEach ? labels : stripped?.labels };
}

/** "A)oak", "(a) oak", "A. oak", "Option A: oak" or "1) oak", but neither "A.D. 5" nor "1.5". */
const OWN_LABEL =
  /^\s*(?:option |choice )?(?:[([]?([a-z]|\d+)[)\]][.:]?|([a-z])(?:[.:、．](?!\p{L}\.)| [-–] )|(\d+)\. )\s*(?=\S)/iu;

/** Takes the labels off, if every option has one and together they count from A or from 1. */
function withoutOwnLabels(texts: string[]): Options | undefined {
  const matches = texts.map((text) => OWN_LABEL.exec(text));
  const labels = matches.map((match) => (match?.[1] ?? match?.[2] ?? match?.[3] ?? "").toUpperCase());
  // Shuffled options may keep their labels. Those need brackets, since "B. subtilis" and "A. thaliana" have none.
  const letters = matches.every((match) => match?.[1]) ? labels.toSorted() : labels;
  const inOrder =
    letters.every((label, at) => label === LETTERS[at]) || labels.every((label, at) => label === String(at + 1));
  return inOrder ? { texts: texts.map((text, at) => text.slice(matches[at]?.[0].length)), labels } : undefined;
}

/** One cell with every option: as JSON, as Python prints a list, lettered, or with a separator. */
function inText(text: string): Options | undefined {
  const parsed = /^\s*[[{]/.test(text) ? parseLiteral(text) : undefined;
  if (parsed !== undefined) return inOneValue(parsed);
  const lettered = letteredIn(text);
  if (lettered) return { texts: lettered, written: text };
  const separator = ["\n", "|", ";"].find((one) => text.trim().includes(one));
  return separator ? fromCells(text.split(separator).map((cell) => cell.trim())) : undefined;
}

const QUOTED = /"(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'/g;

/** Reads JSON, or a list or dict as pandas writes it into a CSV: in single quotes, and from NumPy with no commas. */
export function parseLiteral(text: string): unknown {
  const asJson = text.replace(QUOTED, (whole, single: string | undefined, at: number) => {
    const escaped = single?.replace(/\\.|"/g, (part) => ({ "\\'": "'", '"': '\\"' })[part] ?? part);
    const comma = /^\s+["']/.test(text.slice(at + whole.length, at + whole.length + 20)) ? "," : "";
    return (escaped === undefined ? whole : `"${escaped}"`) + comma;
  });
  try {
    return JSON.parse(asJson);
  } catch {
    return undefined;
  }
}

/** The options in a text that letters them, as in "A. oak B. pear", or undefined if it has fewer than two. */
export function letteredIn(text: string): string[] | undefined {
  const marks: RegExpExecArray[] = [];
  for (const match of text.matchAll(/(?<![\p{L}\p{N}.])[([]?([a-z])(?: ?[)\]]|[.:、．]| [-–=] )/giu)) {
    if (match[1]?.toUpperCase() === LETTERS[marks.length]) marks.push(match);
  }
  if (marks.length < 2) return undefined;
  return marks.map((mark, at) =>
    text
      .slice(mark.index + mark[0].length, marks[at + 1]?.index)
      .trimEnd()
      .replace(/[,;|]$/, "")
      .trim(),
  );
}

export function showLettered({ texts, written }: Options): string {
  return written ?? texts.map((text, at) => `${LETTERS[at]}. ${text}`).join("\n");
}
