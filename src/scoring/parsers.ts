import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { validate } from "../core/validation.js";
import { type Message, textOf } from "../records/messages.js";
import { chosenLetter } from "./choice/chosen-letter.js";
import { afterHashes, lastBox, lastField, occurrences } from "./markup.js";
import { type DecimalMark, lastQuantity, spell } from "./numbers.js";
import { afterThinking } from "./thinking.js";

export interface Parser {
  /** The reply's answer, trimmed, or null if it gives none. Thinking is never read. */
  readonly parse: (text: string) => string | null;
  /** A reward from 0 to 1 for keeping to the format. */
  readonly format: (context: { text: string; completion: readonly Message[] }) => number;
}

export interface XmlParser<Field extends string> extends Parser {
  /** Every field, each trimmed or null. */
  readonly fields: (text: string) => Record<Field, string | null>;
}

const answerOrNull = (found: string | null): string | null => found?.trim() || null;

/** The mean over the assistant's messages, leaving out those that call tools. */
function meanOverReplies(score: (text: string, message: Message) => number | boolean): Parser["format"] {
  return ({ completion }) => {
    const replies = completion.filter(({ role, tool_calls }) => role === "assistant" && !tool_calls?.length);
    return replies.reduce((sum, message) => sum + Number(score(textOf(message), message)), 0) / (replies.length || 1);
  };
}

function thinksThenAnswers(text: string, { reasoning, reasoning_content }: Message): boolean {
  if (afterThinking(text).trim() === "") return false;
  const opened = occurrences(text, "<think>");
  const closed = occurrences(text, "</think>");
  // A server with a reasoning parser takes the tags out, and sends the thinking in a field of its own.
  if (opened + closed === 0) return Boolean((reasoning || reasoning_content)?.trim());
  const thought = answerOrNull(lastField(text, "think"));
  return opened === 1 && closed === 1 && thought !== null && text.trimStart().startsWith("<think>");
}

/** What follows the thinking, or all of a reply that has none. */
function think(): Parser {
  return { parse: (text) => answerOrNull(afterThinking(text)), format: meanOverReplies(thinksThenAnswers) };
}

/** Reads the field `answer`: by default the one of that name, or else the last. */
function xml<const Field extends string = "answer">(
  options: { fields?: readonly Field[]; answer?: NoInfer<Field> } = {},
): XmlParser<Field> {
  const tag = z.string().regex(/^[^\s<>/]+$/, 'must be the name of a tag, such as "answer"');
  const schema = z.strictObject({
    fields: z.array(tag).min(1, "must name a field").default(["answer"]),
    answer: tag.optional(),
  });
  const { fields, answer: named } = validate(schema, options, "INVALID_OPTIONS", "The options of parsers.xml");
  const answer = named ?? (fields.includes("answer") ? "answer" : (fields.at(-1) ?? ""));
  if (!fields.includes(answer) || answer === "think") {
    const why = `The answer of parsers.xml must be one of its fields, other than "think" (got "${answer}").`;
    throw new RollpoolError("INVALID_OPTIONS", why);
  }
  const scope = (text: string, name: string): string => (name === "think" ? text : afterThinking(text, name));
  const read = (text: string, name: string): string | null => answerOrNull(lastField(scope(text, name), name));
  const isWellFormed = (text: string, name: string): boolean =>
    read(text, name) !== null && [`<${name}>`, `</${name}>`].every((end) => occurrences(scope(text, name), end) === 1);
  return {
    parse: (text) => read(text, answer),
    // Object.fromEntries forgets the type of its keys.
    fields: (text) =>
      Object.fromEntries(fields.map((name) => [name, read(text, name)])) as Record<Field, string | null>,
    format: meanOverReplies((text) => fields.filter((name) => isWellFormed(text, name)).length / fields.length),
  };
}

/** Makes a parser for an answer that follows a marker. Only the last reply has to have the marker. */
function marked(find: (text: string) => string | null): Parser {
  return within({ parse: (text) => afterThinking(text) }, (text) => answerOrNull(find(text)));
}

export const parserOption = z.custom<Pick<Parser, "parse">>(
  (value) => isObject(value) && typeof value.parse === "function",
  "must be a parser, such as parsers.boxed()",
);
export const decimalMarkOption = z.enum([".", ","]).default(".");
export const lettersOption = z
  .string()
  .regex(/^[A-Z]{2,}$/, 'must be capital letters, such as "ABCD"')
  .default("ABCDEFGHIJ");

/** Makes a parser that reads on in what another has found. */
function within(outer: Pick<Parser, "parse">, find: (text: string) => string | null): Parser {
  const parse = (text: string): string | null => {
    const found = outer.parse(text);
    return found ? find(found) : null;
  };
  return { parse, format: ({ text }) => Number(parse(text) !== null) };
}

/** The number that `scorers.numeric` reads with the same options, with no separators or needless zeros. */
function number(options: { parser?: Pick<Parser, "parse">; decimalMark?: DecimalMark } = {}): Parser {
  const schema = z.strictObject({ parser: parserOption.default(think), decimalMark: decimalMarkOption });
  const { parser, decimalMark } = validate(schema, options, "INVALID_OPTIONS", "The options of parsers.number");
  return within(parser, (text) => {
    const quantity = lastQuantity(text, decimalMark);
    return quantity && spell(quantity);
  });
}

/** The letter that `scorers.choice` reads with the same options. */
function choice(options: { parser?: Pick<Parser, "parse">; letters?: string } = {}): Parser {
  const schema = z.strictObject({ parser: parserOption.default(think), letters: lettersOption });
  const { parser, letters } = validate(schema, options, "INVALID_OPTIONS", "The options of parsers.choice");
  return within(parser, (text) => chosenLetter(text, letters));
}

export const parsers = Object.freeze({
  think,
  xml,
  number,
  choice,
  /** The contents of the last `\boxed{}`. */
  boxed: (): Parser => marked(lastBox),
  /** The line after the last `####`. */
  hash: (): Parser => marked(afterHashes),
});
