import { parsers, scorers } from "../../index.js";

const box = parsers.boxed();
const field = parsers.xml();
/** No task has options past R. */
const choice = scorers.choice({ letters: "ABCDEFGHIJKLMNOPQR" });

/** A closing remark, such as "I hope this answer is helpful", states nothing. */
const STATED =
  /\b(?:answer|correct (?:option|choice))(?: is\b(?! (?:helpful|based on|consistent with|supported by)):?|:)|^[# ]*(?:final )?answer *$/gim;
const OPTION = /^\([A-R]\)$/;
/** A label opens the answer. One that is mentioned on the way, as in a reply that was cut off, is not chosen. */
const OPENS_WITH_LABEL = /^(?:\\text\w*\{|\\\(|option |[$(["'])*[A-R](?![\p{L}\p{N}])/iu;
/** A label or one word, in a paragraph of its own before an explanation. */
const OPENING_ANSWER = /^(?:\([A-R]\)[^\n]*|\S*[^\s:])(?=\n\n)/;
const BRACKETS = /^[()[\]{}<>\s]+$/;
/** Such as Yes, False or invalid. */
const ONE_WORD = /^\p{L}+$/u;
/** Models that are asked for a letter in brackets put other answers in them too, as in "(Yes)". */
const WRAPPED = /^[(['*_]([\p{L}\d-][\p{L}\d ,'&.-]*)[)\]'*_]$/u;
const NUMBER = /^-?\d+$/;
const MAX_SHOWN_LENGTH = 300;

/** What a reply, without its thinking, gives as its answer, or null. It never looks at the target. */
export function readAnswer(reply: string): string | null {
  const text = reply.replace(/\*\*|```\w*\n|`/g, "").trim();
  const inField = field.parse(text);
  if (inField !== null) return inField;
  const stated = [...text.matchAll(STATED)].at(-1);
  if (!stated) return box.parse(text) ?? OPENING_ANSWER.exec(text)?.[0] ?? (text.includes("\n") ? null : text || null);
  const rest = text.slice(stated.index + stated[0].length).trim();
  const line = rest.split("\n", 1)[0] ?? "";
  return (/^[\s$]*(?:\\[([])?\s*\\boxed/.test(rest) ? box.parse(rest) : line.trim()) || null;
}

/** Leaves out case, and the quotes, brackets, maths marks and full stop around an answer. */
function tidy(answer: string): string {
  const plain = answer.replace(/\\text\w*\{([^{}]*)\}/g, "$1").replace(/\\[()]|[$"“”]/g, "");
  const bare = plain.trim().replace(/[.!]$/, "").trim();
  return (WRAPPED.exec(bare)?.[1] ?? bare).toLowerCase();
}

function matches(given: string, target: string): boolean {
  // The label may have its option's text after it, or lack its brackets.
  if (OPTION.test(target)) {
    return OPENS_WITH_LABEL.test(given) && choice({ text: `Answer: ${given}`, answer: target.charAt(1) }) === 1;
  }
  const answer = tidy(given);
  const expected = tidy(target);
  if (BRACKETS.test(target)) return answer.replace(/\s/g, "") === expected.replace(/\s/g, "");
  if (NUMBER.test(target)) return countIn(answer) === expected;
  // A verdict may go on to give its grounds, as in "No, she lies", but not another verdict.
  if (ONE_WORD.test(target)) return answer.split(/[,.;] | [-–—(]/, 1)[0] === expected && !hasOpposite(answer, expected);
  const wordsOf = (text: string): string => text.split(/[\s,]+/).join(" ");
  return wordsOf(answer) === wordsOf(expected);
}

/** The number in an answer such as "1,200" or "8 fruits", without its separators and its unit. */
function countIn(answer: string): string | undefined {
  const plain = answer.replace("−", "-").replace(/(?<=\d),(?=\d{3}\b)/g, "");
  return /^(-?\d+)(?: (?!or |hundred|thousand|million)\p{L}+(?: \p{L}+)?)?$/u.exec(plain)?.[1];
}

const VERDICTS = [
  ["yes", "no"],
  ["true", "false"],
  ["valid", "invalid"],
];

function hasOpposite(answer: string, verdict: string): boolean {
  const words = new Set(answer.split(/\P{L}+/u));
  return VERDICTS.some((pair) => pair.includes(verdict) && pair.every((word) => words.has(word)));
}

export function grade(reply: string, target: unknown): { score: boolean; reason: string } {
  // Rows that a caller passes in have not been through the schema.
  const expected = typeof target === "string" || typeof target === "number" ? String(target).trim() : "";
  if (expected === "") throw new Error("The row's answer must be text, and not empty.");
  const given = readAnswer(reply);
  if (given === null) return { score: false, reason: `Found no answer; expected "${expected}".` };
  const shown =
    given.length > MAX_SHOWN_LENGTH ? `${given.slice(0, MAX_SHOWN_LENGTH).replace(/\p{Cs}$/u, "")}…` : given;
  return { score: matches(given, expected), reason: `Read "${shown}"; expected "${expected}".` };
}
