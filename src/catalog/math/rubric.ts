import { mathEqual, parsers } from "../../index.js";
import { unusableAnswer } from "../question-rows.js";
import { finalAnswers, type Offered } from "./final-answer.js";

const box = parsers.boxed();

/** JSON reads "\frac" as a form feed and "rac", which no reply could equal. */
const LOST_BACKSLASH = /[\b\f]|\t(?:ext\{|imes|heta|frac)|\right/;
const BACKSLASH_ERROR = String.raw`The row's answer has a control character in place of a LaTeX command. In JSON, write each backslash twice, as in "\\frac".`;
/** A small number as programs write it. In LaTeX, 2e-7 is twice Euler's number minus 7, so a key may mean either. */
const SCIENTIFIC = /^-?\d+(?:\.\d+)?e-(?:[4-9]|\d{2,3})$/;
const MAX_QUOTED_LENGTH = 200;

/** Each answer that a row accepts. One may be a worked solution that boxes its result. */
export function expectedOf({ answer }: { answer?: unknown }): (string | number)[] {
  const given: unknown[] = Array.isArray(answer) && answer.length > 0 ? answer : [answer];
  return given.map((one) => {
    if (typeof one === "number") return one;
    if (typeof one !== "string" || one.trim() === "") {
      throw unusableAnswer(answer, "LaTeX text, a number, or a list of those, not empty");
    }
    if (LOST_BACKSLASH.test(one)) throw new Error(BACKSLASH_ERROR);
    return box.parse(one) ?? one.trim();
  });
}

function readingsOf(answer: string | number): (string | number)[] {
  return SCIENTIFIC.test(String(answer)) ? [Number(answer), String(answer)] : [answer];
}

/** Several boxes are the parts of one answer, or the same answer in several forms. One right box among others is a guess. */
async function isRight({ answers: offered, system }: Offered, expected: string | number): Promise<boolean> {
  if (await mathEqual(offered.join(" or ") || null, expected)) return true;
  if (offered.length < 2) return false;
  if (system && (await mathEqual(system, expected))) return true;
  for (const one of offered) if (!(await mathEqual(one, expected))) return false;
  return true;
}

function quote(answer: string | number): string {
  const text = String(answer);
  return text.length > MAX_QUOTED_LENGTH
    ? `"${text.slice(0, MAX_QUOTED_LENGTH).replace(/\p{Cs}$/u, "")}…"`
    : `"${text}"`;
}

export const MATH_PROMPT = String.raw`Solve the problem step by step. Put your final answer, in exact form, in \boxed{}.`;

export const mathRubric = {
  async correct(context: { text: string; answer: unknown }): Promise<{ score: boolean; reason: string }> {
    const accepted = expectedOf(context);
    const offered = finalAnswers(context.text);
    const found = offered.answers.length > 0 ? `Read ${offered.answers.map(quote).join(" and ")}` : "Found no answer";
    const reason = `${found}; expected ${accepted.map(quote).join(" or ")}.`;
    for (const expected of accepted.flatMap(readingsOf))
      if (await isRight(offered, expected)) return { score: true, reason };
    return { score: false, reason };
  },
  has_box: { weight: 0, score: box.format },
  answered: { weight: 0, score: ({ text }: { text: string }): boolean => finalAnswers(text).answers.length > 0 },
};
