import { plainDigits } from "./digits.js";

export type DecimalMark = "." | ",";

interface Quantity {
  value: number;
  /** One spelling for each plain decimal, so that digits beyond a float's still count. Null for 1e3 and 3/4. */
  digits: string | null;
}

/** Digits with any separators, taken whole so that a malformed number is never read by its last part. */
const DIGITS = String.raw`\d{1,3}(?: \d{3}(?!\d)){1,99}(?:[.,]\d+)?|\d+(?:[.,_']\d+){0,99}|(?<![\p{L}\p{N}.)])\.\d+`;
/** A hyphen after a word, a number or a bracket is a range or a subtraction, as in 3-5. */
const SIGN = String.raw`(?<![\p{L}\p{N})\]%-])-[$€£¥]?`;
const NUMBER = String.raw`(${SIGN})?(${DIGITS})(?:[eE]([-+]?\d+))?(?: ?/ ?(${DIGITS}))?`;
const ANY_NUMBER = new RegExp(NUMBER, "gu");
const ONLY_NUMBER = new RegExp(`^[+$€£¥]? ?${NUMBER} ?[%€.]?$`, "u");
/** A whole number that is already in its one spelling. */
const PLAIN_NUMBER = /^[1-9]\d*$/;
/** How most replies end: a plain whole number after a word, which needs no rewriting. */
const AFTER_WORD = /[A-Za-z:#=](?<!sqrt) \$?([1-9]\d{0,14})$/;
/** Commas that can be neither separators of thousands nor a usual decimal mark, as in 1,2,30. They make a list. */
const LIST = /^(?:\d{1,2},){2,}(\d{1,2})$|^\d+,([1-9]\d{3,})$/;
/** The power of a unit, as in cm^2, s^{-1}, m**2 or "18 m2". */
const UNIT_POWER =
  /(?<=(?:m|ft|in|s|yd|mi|feet|foot|inch|yard|mile|unit|met(?:er|re))\}?\$?|(?:ft|in)\.)(?:\^\{-?[123]\}|\^-?[123](?!\d)|\*\*[23](?![\d*]|[.,]\d)|<sup>-?[123])|(?<=\d ?[mck]?m)[23]\b/g;
/** A whole number that is neither the end of a longer one nor part of a name, a power, a time or a fraction. */
const WHOLE = String.raw`(?:(?<![A-Za-z\d^_]|\d[ .,:']|/ ?)|(?<=\\approx))([1-9]\d{0,8})`;
/** A whole number and then a fraction, as in 2 1/2 or 2\frac{1}{2}. */
const MIXED_FRACTION = new RegExp(
  String.raw`${WHOLE}(?: ([1-9]\d?)/(\d{1,3})(?![.,/]?\d)| ?\\[dt]?frac\{([1-9]\d{0,5})\}\{(\d{1,6})\})`,
  "g",
);
/** Any other digit before a fraction is a factor's, and must not run into the numerator. */
const FACTOR_OF_FRACTION = /\d ?(?=\\[dt]?frac)/g;
/** What makes the number after it only a part of an expression. */
const OPERATOR = /(?:\^|√|\\sqrt|\}\{|\/)[{( ]?$/;

/** Writes 2 1/2 as 5/2. In 2 3/2 the fraction is not a part of one, so the two stay separate numbers. */
function asOneFraction(written: string, whole: string, ...parts: (string | undefined)[]): string {
  const numerator = Number(parts[0] ?? parts[2]);
  const denominator = Number(parts[1] ?? parts[3]);
  return numerator < denominator ? `${Number(whole) * denominator + numerator}/${denominator}` : written;
}

/** Rewrites typography and LaTeX as plain text, and drops the power of a unit, as in cm^2. */
function plain(text: string): string {
  return text
    .replace(/−|–(?=\d)/g, "-")
    .replace(/\{,\}|,\\!/g, ",")
    .replace(/\\,|[\u00a0\u2009\u202f]/g, " ")
    .replace(/\\([$%])/g, "$1")
    .replace(UNIT_POWER, "")
    .replace(MIXED_FRACTION, asOneFraction)
    .replace(FACTOR_OF_FRACTION, "$&*")
    .replace(/\\[dt]?frac\{(-?[\d.,]+)\}\{([\d.,]+)\}/g, "$1/$2")
    .replace(/(?<=\d) ?(?:×|x|\*|\\times|\\cdot) ?10\^\{?([-+]?\d+)\}?/g, "e$1");
}

/** Gives the one spelling of a decimal, with no separators or needless zeros, or null if it is malformed. */
function canonicalDigits(written: string, mark: DecimalMark): string | null {
  const [whole = "", fraction = "", ...extra] = written.split(mark);
  // Groups of two are the Indian way, as in 1,00,000.
  const grouped = /^(?:\d*|[1-9]\d{0,2}(?:\D\d{2,3})*\D\d{3})$/.test(whole);
  if (!grouped || extra.length > 0 || /\D/.test(fraction)) return null;
  let end = fraction.length;
  while (fraction[end - 1] === "0") end--;
  const wholeDigits = whole.replace(/\D/g, "").replace(/^0+/, "") || "0";
  return end > 0 ? `${wholeDigits}.${fraction.slice(0, end)}` : wholeDigits;
}

function toQuantity([, sign, written = "", exponent, divisor]: RegExpMatchArray, mark: DecimalMark): Quantity | null {
  const size = canonicalDigits(written, mark);
  const denominator = divisor === undefined ? "1" : canonicalDigits(divisor, mark);
  if (size === null || denominator === null) return null;
  const digits = sign && size !== "0" ? `-${size}` : size;
  const value = Number(`${digits}e${exponent ?? 0}`) / Number(denominator);
  if (exponent === undefined && divisor === undefined) return { value, digits };
  return Number.isFinite(value) ? { value, digits: null } : null;
}

const isDigit = (code: number): boolean => code >= 48 && code <= 57;

/** The last number in a text, or null if it has none, or the last is malformed or only part of an expression. */
export function lastQuantity(reply: string, mark: DecimalMark): Quantity | null {
  const text = plainDigits(reply);
  // No number spans a line break, so the search starts at the last line that has a digit, and seldom goes further.
  let end = text.length;
  while (end > 0) {
    while (end > 0 && !isDigit(text.charCodeAt(end - 1))) end--;
    const digits = AFTER_WORD.exec(text.slice(Math.max(0, end - 24), end))?.[1];
    if (digits) return { value: Number(digits), digits };
    const start = text.lastIndexOf("\n", end - 1) + 1;
    // One more character takes in the brace that closes a fraction or a power.
    const line = plain(text.slice(start, end + 1));
    const last = [...line.matchAll(ANY_NUMBER)].at(-1);
    if (last)
      return OPERATOR.test(line.slice(Math.max(0, last.index - 6), last.index)) ? null : quantityOrLastItem(last, mark);
    end = start;
  }
  return null;
}

function quantityOrLastItem(match: RegExpMatchArray, mark: DecimalMark): Quantity | null {
  const quantity = toQuantity(match, mark);
  if (quantity) return quantity;
  const [, short, long] = LIST.exec(match[0]) ?? [];
  const item = short ?? long;
  return item === undefined ? null : onlyQuantity(item, mark);
}

/** A text that is only a number, perhaps with a currency or percent sign. */
export function onlyQuantity(text: string, mark: DecimalMark): Quantity | null {
  if (PLAIN_NUMBER.test(text)) return { value: Number(text), digits: text };
  const match = ONLY_NUMBER.exec(plain(plainDigits(text)));
  return match && toQuantity(match, mark);
}

/** One spelling for each number. */
export const spell = ({ digits, value }: Quantity): string => digits ?? String(value);

export function isWithin(given: Quantity, expected: Quantity, allowed: number): boolean {
  if (given.digits !== null && given.digits === expected.digits) return true;
  if (allowed === 0 && given.digits !== null && expected.digits !== null) return false;
  if (!Number.isFinite(expected.value)) return false;
  // Without the slack, rounding would put 1.1 more than 0.1 from 1.
  const slack = allowed === 0 ? 0 : Number.EPSILON * (Math.abs(expected.value) + allowed);
  return Math.abs(given.value - expected.value) <= allowed + slack;
}
