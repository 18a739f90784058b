import { z } from "zod";
import { bothEnds } from "../core/both-ends.js";
import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { preview, validate } from "../core/validation.js";
import { type Parser, parserOption, parsers } from "./parsers.js";
import { reasonsOf } from "./rubric/reasons.js";

export interface ScorerOptions {
  /** Finds the answer in a reply. Default: all that follows the thinking. */
  parser?: Pick<Parser, "parse">;
}

/** A reward function that needs only the reply's text and the row's answer, so that it fits any rubric. */
export type Scorer = (context: { text: string; answer: unknown }) => number;

/** Checks a scorer's options, which are `parser` and those of `shape`. */
export function readOptions<Shape extends z.ZodRawShape>(name: string, shape: Shape, options: unknown) {
  const parser = parserOption.default(parsers.think);
  if (isObject(options) && "completion" in options) {
    throw new RollpoolError("INVALID_OPTIONS", `${name} makes a reward function: write ${name}() in the rubric.`);
  }
  return validate(z.strictObject({ parser, ...shape }), options ?? {}, "INVALID_OPTIONS", `The options of ${name}`);
}

export function unusableAnswer(answer: unknown, wanted: string): RollpoolError {
  return new RollpoolError("INVALID_INPUT", `The row's answer must be ${wanted} (got ${preview(answer)}).`);
}

/** Each answer that a row accepts, as text. */
export function answersOf(answer: unknown): string[] {
  const given: unknown[] = Array.isArray(answer) ? answer : [answer];
  const texts = given.map((one) =>
    typeof one === "string" || typeof one === "boolean" || Number.isFinite(one) ? String(one).trim() : "",
  );
  if (texts.length === 0 || texts.includes(""))
    throw unusableAnswer(answer, "text, a number, or a list of those, not empty");
  return texts;
}

/** How one scorer reads a row and a reply, and compares the two. */
export interface Rule<Expected, Given> {
  /** What is looked for in a reply, for the reason when there is none, as in "number". Default "answer". */
  seeks?: string;
  /** Throws if the answer cannot be used. `given` is the answer before it was made text. */
  readAnswer: (text: string, given: unknown) => Expected;
  readReply: (text: string) => Given | null;
  /** What was read, as the reason shows it. Default: all that the parser found. */
  show?: (given: Given) => string;
  /** Words the accepted answers for the reason, as in "text that contains ...". Default: only the answers. */
  expects?: (answers: string) => string;
  compare: (given: Given, expected: Expected) => number | boolean;
}

/**
 * Scores a reply against the answer that suits it best. The row is read first, so that an unusable one is an error
 * even when the reply gives no answer.
 */
export function bestOf<Expected, Given>(parser: Pick<Parser, "parse">, rule: Rule<Expected, Given>): Scorer {
  const { seeks = "answer", readAnswer, readReply, show, expects = String, compare } = rule;
  return (context) => {
    const { text, answer } = context;
    const raw: unknown[] = Array.isArray(answer) ? answer : [answer];
    const answers = answersOf(answer);
    const accepted = answers.map((one, at) => readAnswer(one, raw[at]));
    const parsed = parser.parse(text);
    const given = parsed ? readReply(parsed) : null;
    if (!parsed || given === null) {
      reasonsOf(context)?.push(`Found no ${parsed ? seeks : "answer"}; expected ${expects(listAnswers(answers))}.`);
      return 0;
    }
    reasonsOf(context)?.push(`Read ${quote(show?.(given) ?? parsed)}; expected ${expects(listAnswers(answers))}.`);
    return accepted.reduce((best, one) => Math.max(best, Number(compare(given, one))), 0);
  };
}

const MAX_QUOTED_LENGTH = 200;
const MAX_LISTED_ANSWERS = 5;

/** A long text keeps both its ends, since an answer may be at either. */
function quote(text: string): string {
  return `"${bothEnds(text, MAX_QUOTED_LENGTH)}"`;
}

function listAnswers(answers: readonly string[]): string {
  const listed = answers.slice(0, MAX_LISTED_ANSWERS).map(quote).join(" or ");
  return answers.length > MAX_LISTED_ANSWERS ? `${listed} or ${answers.length - MAX_LISTED_ANSWERS} more` : listed;
}
