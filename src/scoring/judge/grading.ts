// The verdicts that a judge may give: yes or no, a grade on a scale, or one of the author's categories.
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";

export interface Grade {
  verdict: string;
  score: number;
}

export interface Grading {
  /** How a verdict must be written, in words for the judge. */
  form: string;
  /** The sentence that asks for reasons and then that form. */
  instructions: string;
  /** Returns nothing unless the whole text is a verdict. */
  read(text: string): Grade | undefined;
}

/** A judge may write `NOT_ATTEMPTED` as "Not attempted". */
function categoryKey(name: string): string {
  return name
    .toLowerCase()
    .replace(/[\s_]+|(?<=\p{L})-(?=\p{L})/gu, " ")
    .trim();
}

/** Other marks would be taken for Markdown, or for the end of the verdict. */
const CATEGORY_NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_ /+-]{0,59}$/u;

export const categoriesSchema = z
  .record(z.string(), z.number("must be a finite number"), "must give each name a score, as in { RIGHT: 1, WRONG: 0 }")
  .refine((scores) => Object.keys(scores).length >= 2, "must have at least two names")
  .refine(
    (scores) => Object.keys(scores).every((name) => CATEGORY_NAME.test(name)),
    "must have names of up to 60 letters, digits, spaces and the marks _ / + -",
  )
  .refine(
    (scores) => new Set(Object.keys(scores).map(categoryKey)).size === Object.keys(scores).length,
    "must have names that differ in more than case and spacing",
  );

export function gradingFor({ scale, categories }: { scale?: number; categories?: Record<string, number> }): Grading {
  if (scale !== undefined && categories) {
    throw new RollpoolError("INVALID_OPTIONS", "judge takes either scale or categories, and not both.");
  }
  const { form, read } = scale === undefined ? byCategory(categories ?? { yes: 1, no: 0 }) : onScale(scale);
  return { form, read, instructions: `Reason briefly, then end with a line of its own: ${form}.` };
}

function byCategory(scores: Record<string, number>): Omit<Grading, "instructions"> {
  const grades = new Map(Object.entries(scores).map(([verdict, score]) => [categoryKey(verdict), { verdict, score }]));
  const forms = Object.keys(scores).map((name) => `"VERDICT: ${name}"`);
  return { form: forms.join(" or "), read: (text) => grades.get(categoryKey(text)) };
}

function onScale(scale: number): Omit<Grading, "instructions"> {
  function read(text: string): Grade | undefined {
    const [, grade, outOf = scale] = /^(\d+(?:\.\d+)?)(?: ?(?:\/|out of) ?(\d+))?$/i.exec(text) ?? [];
    if (grade === undefined || Number(grade) > scale || Number(outOf) !== scale) return undefined;
    return { verdict: grade, score: Number(grade) / scale };
  }
  return { form: `"VERDICT: N", where N is from 0 (worst) to ${scale} (best)`, read };
}
