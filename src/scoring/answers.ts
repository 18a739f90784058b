import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { preview, validate } from "../core/validation.js";
import { type Parser, parsers } from "./parsers.js";

export interface ScorerOptions {
  /** Finds the answer in a reply. Default: all that follows the thinking. */
  parser?: Pick<Parser, "parse">;
}

/** A reward function that needs only the reply's text and the row's answer, so that it fits any rubric. */
export type Scorer = (context: { text: string; answer: unknown }) => number;

/** Checks a scorer's options, which are `parser` and those of `shape`. */
export function readOptions<Shape extends z.ZodRawShape>(name: string, shape: Shape, options: unknown) {
  const parser = z
    .custom<Pick<Parser, "parse">>(
      (value) => isObject(value) && typeof value.parse === "function",
      "must be a parser, such as parsers.boxed()",
    )
    .default(parsers.think);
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

/**
 * Scores a reply against the answer that suits it best. The row is read first, so that an unusable one is an error
 * even when the reply gives no answer.
 */
export function bestOf<Expected, Given>(
  parser: Pick<Parser, "parse">,
  readAnswer: (text: string, given: unknown) => Expected,
  readReply: (text: string) => Given | null,
  compare: (given: Given, expected: Expected) => number | boolean,
): Scorer {
  return ({ text, answer }) => {
    const raw: unknown[] = [answer].flat();
    const accepted = answersOf(answer).map((one, at) => readAnswer(one, raw[at]));
    const parsed = parser.parse(text);
    const given = parsed ? readReply(parsed) : null;
    if (given === null) return 0;
    return accepted.reduce((best, one) => Math.max(best, Number(compare(given, one))), 0);
  };
}
