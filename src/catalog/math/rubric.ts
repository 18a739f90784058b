import { mathEqual, parsers } from "../../index.js";
import { finalAnswers } from "./final-answer.js";

const box = parsers.boxed();

/** A row's answer may be a worked solution that boxes its result. */
const expectedOf = (answer: unknown): unknown => (typeof answer === "string" ? (box.parse(answer) ?? answer) : answer);

/** Several boxes are the parts of one answer, or the same answer in several forms. One right box among others is a guess. */
async function isRight(offered: string[], expected: unknown): Promise<boolean> {
  if (await mathEqual(offered.join(" or ") || null, expected)) return true;
  if (offered.length < 2) return false;
  for (const one of offered) if (!(await mathEqual(one, expected))) return false;
  return true;
}

export const MATH_PROMPT = String.raw`Solve the problem step by step. Put your final answer, in exact form, in \boxed{}.`;

export const mathRubric = {
  async correct({ text, answer }: { text: string; answer: unknown }): Promise<{ score: boolean; reason: string }> {
    const offered = finalAnswers(text);
    const expected = expectedOf(answer);
    const found = offered.length > 0 ? `Read ${offered.map((one) => `"${one}"`).join(" and ")}` : "Found no answer";
    return { score: await isRight(offered, expected), reason: `${found}; expected "${expected}".` };
  },
  has_box: { weight: 0, score: box.format },
};
