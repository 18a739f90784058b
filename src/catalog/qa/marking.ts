// Decides, row by row, which options are shown and which scorer marks the reply.
import { type Parser, parsers, type Scorer, scorers } from "../../index.js";
import { ANSWER_FORMATS, type AnswerFormat, fits, lettersOf } from "./answer-key.js";
import { isRecord, LETTERS, letteredIn, type Options, optionsOf, showLettered } from "./options.js";

export interface Rule {
  scorer: Scorer;
  /** Finds what the scorer finds in a reply. */
  reader: Parser;
}

export interface Item {
  answer: unknown;
  info: Record<string, unknown>;
}

export interface Marking extends Rule {
  /** The row's answer as the scorer takes it. */
  answer: unknown;
  /** What is added to the question. */
  shown: string;
}

export interface MarkingSettings {
  /** The `scorer` argument. Without one, a row that has options is multiple choice. */
  name: string | undefined;
  /** Marks the rows that are not multiple choice. */
  byRule: Rule;
  parser: Parser;
  answerFormat: AnswerFormat | undefined;
}

/** The key of `info` that has the format that was found for the file's answers. A row with a usable letter needs none. */
export const FOUND_FORMAT = "answer_format";
const USUAL_OPTION_COUNT = 10;

const isLetter = (answer: unknown): boolean => typeof answer === "string" && /^\(?[A-Z]\)?$/.test(answer.trim());
const isSeveralLetters = (answer: unknown): boolean =>
  typeof answer === "string" && /^[A-Z](?:[,;] ?[A-Z])+$/.test(answer.trim());

/** With any other scorer than `choice`, columns count as options only if the answer bears that out. */
export function optionsFor({ answer, info }: Item, name: string | undefined): Options | undefined {
  if (name === "choice") return optionsOf(info);
  const options = isLetter(answer) ? optionsOf(info) : optionsIfReadable(info);
  if (!options) return undefined;
  if (options.isGuess) return isLetter(answer) && fits({ answer, options }, "letter") ? options : undefined;
  const isMeantAsChoice = isLetter(answer) || isSeveralLetters(answer) || (name === undefined && FOUND_FORMAT in info);
  return isMeantAsChoice || ANSWER_FORMATS.some((format) => fits({ answer, options }, format)) ? options : undefined;
}

export function optionsIfReadable(info: Item["info"]): Options | undefined {
  try {
    return optionsOf(info);
  } catch {
    return undefined;
  }
}

/** Makes the function that gives a row's marking, and that throws if the row cannot be scored. */
export function marker({ name, byRule, parser, answerFormat }: MarkingSettings): (item: Item) => Marking {
  const choiceByCount: Rule[] = [];
  const choiceAmong = (count: number): Rule => {
    const options = { parser, letters: LETTERS.slice(0, Math.max(count, 2)) };
    choiceByCount[count] ??= { scorer: scorers.choice(options), reader: parsers.choice(options) };
    return choiceByCount[count];
  };

  return (item) => {
    const { answer, info } = item;
    const options = optionsFor(item, name);
    if (options && (name === undefined || name === "choice")) {
      const format = answerFormat ?? ANSWER_FORMATS.find((one) => one === info[FOUND_FORMAT]);
      // The system prompt asks for a letter only if every row is multiple choice.
      const request = name ? "" : "\n\nThe answer is the letter of the right option.";
      const rule = choiceAmong(options.texts.length);
      return { ...rule, answer: lettersOf({ answer, options }, format), shown: showLettered(options) + request };
    }
    if (name === "choice") return { ...withOptionsInQuestion(answer, answerFormat, choiceAmong), shown: "" };
    if (!options) return { ...byRule, answer, shown: "" };
    const shown = isLetter(answer) ? showLettered(options) : options.texts.map((text) => `- ${text}`).join("\n");
    return { ...byRule, answer, shown };
  };
}

function withOptionsInQuestion(
  answer: unknown,
  format: AnswerFormat | undefined,
  choiceAmong: (count: number) => Rule,
): Omit<Marking, "shown"> {
  const letters = lettersOf({ answer, options: { texts: Array.from(LETTERS, () => "") } }, format);
  const isUsual = letters.every((letter) => LETTERS.indexOf(letter) < USUAL_OPTION_COUNT);
  return { ...choiceAmong(isUsual ? USUAL_OPTION_COUNT : LETTERS.length), answer: letters };
}

const OWN_COLUMNS = ["prompt", "question", "answer", "info", "image", "images", "tags", "metadata"];
const NAMES_OPTIONS = /choice|option|^opts?$|^alt|answers|^mc|distractor/i;
/** The first of a series of columns: `tree1`, `alt_a` or `a_text`. */
const FIRST_OF_SERIES = /1$|(?<=[\s_-])a$|^a(?=[\s_-])/i;
const SECOND_OF_SERIES: Record<string, string> = { 1: "2", a: "b", A: "B" };

/**
 * Throws if a multiple-choice row would reach the model without its options: none were found, what is `asked` letters
 * none, and some column looks as if it has them. With another scorer than `choice`, the answer must be a letter, and
 * the column's name must suggest options too.
 */
export function requireOptionsShown({ answer, info }: Item, name: string | undefined, asked: () => string): void {
  if (name !== "choice" && !isLetter(answer)) return;
  if (optionsOf(info) || letteredIn(asked())) return;
  const holdsSeveral = (value: unknown): boolean =>
    (Array.isArray(value) || isRecord(value)) && Object.keys(value).length > 1;
  const startsSeries = (column: string): boolean => {
    const second = column.replace(FIRST_OF_SERIES, (mark) => SECOND_OF_SERIES[mark] ?? mark);
    return second !== column && Object.hasOwn(info, second);
  };
  const suspect = Object.keys(info)
    .filter((column) => !OWN_COLUMNS.includes(column) && (name === "choice" || NAMES_OPTIONS.test(column)))
    .find((column) => holdsSeveral(info[column]) || startsSeries(column));
  if (suspect === undefined) return;
  const renames = startsSeries(suspect) ? `"A": "${suspect}", "B": ...` : `"choices": "${suspect}"`;
  throw new Error(
    `The row has no options to show. Name their column, as in "columns": {${renames}}, or letter them in the question.`,
  );
}
