import { z } from "zod";
import { bestOf, readOptions, type Scorer, type ScorerOptions, unusableAnswer } from "./answers.js";
import { chosenLetter } from "./choice/chosen-letter.js";
import { type DecimalMark, isWithin, lastQuantity, onlyQuantity, spell } from "./numbers.js";
import { decimalMarkOption, lettersOption } from "./parsers.js";
import { foldText, tokenF1, tokensOf, trimPunctuation, wholePhrase } from "./text.js";

interface TextOptions extends ScorerOptions {
  /** Makes case and surrounding punctuation count. Default false. */
  strict?: boolean;
}

const strictOption = () => ({ strict: z.boolean().default(false) });
const normalizer = (strict: boolean) => (text: string) => (strict ? text.trim() : trimPunctuation(foldText(text)));
const same = (given: string, expected: string): boolean => given === expected;

/** The reply is the answer, apart from case and the space and punctuation around it. */
function exact(options?: TextOptions): Scorer {
  const { parser, strict } = readOptions("scorers.exact", strictOption(), options);
  return bestOf(parser, { readAnswer: normalizer(strict), readReply: normalizer(strict), compare: same });
}

/** The reply has the answer in it, as whole words. */
function contains(options?: TextOptions): Scorer {
  const { parser, strict } = readOptions("scorers.contains", strictOption(), options);
  const spaced = (text: string): string => text.replace(/\s+/g, " ");
  return bestOf(parser, {
    readAnswer: (answer) => wholePhrase(spaced(normalizer(strict)(answer))),
    readReply: (reply) => spaced(strict ? reply : foldText(reply)),
    expects: (answers) => `it to contain ${answers}`,
    compare: (reply, phrase) => phrase.test(reply),
  });
}

interface RegexOptions extends TextOptions {
  /** Its last match (the first group, if it has one) is compared with the answer. Without it, answers are patterns. */
  pattern?: RegExp;
}

/** The reply matches the answer as a regular expression; or `pattern` finds the answer in the reply. */
function regex(options?: RegexOptions): Scorer {
  const shape = { ...strictOption(), pattern: z.instanceof(RegExp, { error: "must be a RegExp" }).optional() };
  const { parser, strict, pattern } = readOptions("scorers.regex", shape, options);
  if (pattern) {
    const everywhere = new RegExp(pattern.source, `${pattern.flags.replace(/[gy]/g, "")}g`);
    const find = (reply: string): string | null => {
      const last = [...reply.matchAll(everywhere)].findLast(([whole]) => whole !== "");
      return last ? (last[1] ?? last[0]) : null;
    };
    return bestOf(parser, {
      seeks: `match of ${pattern}`,
      readAnswer: normalizer(strict),
      readReply: find,
      show: String,
      compare: (found, expected) => normalizer(strict)(found) === expected,
    });
  }
  const compile = (answer: string): RegExp => {
    try {
      return new RegExp(answer, strict ? "" : "i");
    } catch {
      throw unusableAnswer(answer, "a regular expression in JavaScript's syntax");
    }
  };
  return bestOf(parser, {
    readAnswer: compile,
    readReply: String,
    expects: (answers) => `it to match ${answers}`,
    compare: (reply, answer) => answer.test(reply),
  });
}

interface NumericOptions extends ScorerOptions {
  /** How far a reply may be from the answer. Default 0. */
  tolerance?: number;
  /** The same, as a share of the answer. Meeting either is enough. Default 0. */
  relativeTolerance?: number;
  /** In replies, and in answers that are text. Default ".". */
  decimalMark?: DecimalMark;
}

/** The last number in the reply is the answer. */
function numeric(options?: NumericOptions): Scorer {
  const margin = z.number().min(0, "must be 0 or more").default(0);
  const shape = { tolerance: margin, relativeTolerance: margin, decimalMark: decimalMarkOption };
  const { parser, tolerance, relativeTolerance, decimalMark } = readOptions("scorers.numeric", shape, options);
  const margins = [tolerance, relativeTolerance && `${relativeTolerance} times that`].filter(Boolean).join(" or ");
  return bestOf(parser, {
    seeks: "number",
    readAnswer: (answer, given) => {
      const quantity = onlyQuantity(answer, typeof given === "number" ? "." : decimalMark);
      if (!quantity) throw unusableAnswer(answer, `a number, whose decimalMark is "${decimalMark}"`);
      return quantity;
    },
    readReply: (reply) => lastQuantity(reply, decimalMark),
    show: spell,
    expects: (answers) => (margins ? `${answers}, within ${margins}` : answers),
    compare: (given, expected) =>
      isWithin(given, expected, Math.max(tolerance, relativeTolerance * Math.abs(expected.value))),
  });
}

interface ChoiceOptions extends ScorerOptions {
  /** The options' labels. Default "ABCDEFGHIJ". */
  letters?: string;
}

/** The reply settles on one option, whose letter is the answer. */
function choice(options?: ChoiceOptions): Scorer {
  const { parser, letters } = readOptions("scorers.choice", { letters: lettersOption }, options);
  const letterOf = (answer: string): string => {
    const letter = trimPunctuation(answer).replace(/\)$/, "").toUpperCase();
    if (letter.length !== 1 || !letters.includes(letter)) throw unusableAnswer(answer, `one of the letters ${letters}`);
    return letter;
  };
  return bestOf(parser, {
    seeks: "single chosen option",
    readAnswer: letterOf,
    readReply: (reply) => chosenLetter(reply, letters),
    show: String,
    compare: same,
  });
}

/** From 0 to 1: the harmonic mean of precision and recall over words. */
function f1(options?: ScorerOptions): Scorer {
  const wordsOf = (answer: string): string[] => {
    const tokens = tokensOf(answer);
    if (tokens.length === 0) throw unusableAnswer(answer, "text with a word in it");
    return tokens;
  };
  return bestOf(readOptions("scorers.f1", {}, options).parser, {
    readAnswer: wordsOf,
    readReply: tokensOf,
    expects: (answers) => `the words of ${answers}`,
    compare: tokenF1,
  });
}

export const scorers = Object.freeze({ exact, contains, regex, numeric, choice, f1 });
