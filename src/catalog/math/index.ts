import { z } from "zod";
import { type EnvDefinition, mathEqual, parsers, readDataset, SingleTurnEnv } from "../../index.js";
import { finalAnswers } from "./final-answer.js";

const datasetError = 'must name a file whose rows have "question" and "answer", as in {"dataset": "problems.jsonl"}';
const answerError = "must be LaTeX text or a number, and not empty";
const backslashError = String.raw`has a control character in place of a LaTeX command. In JSON, write each backslash twice, as in "\\frac"`;
/** JSON reads "\frac" as a form feed and "rac", which no reply could equal. */
const LOST_BACKSLASH = /[\b\f]|\t(?:ext\{|imes|heta|frac)|\right/;

export const argsSchema = z.strictObject({
  dataset: z.string(datasetError).min(1, datasetError),
  columns: z.record(z.string(), z.string()).optional(),
  columnNames: z.array(z.string()).optional(),
  encoding: z.string().optional(),
});

const rowSchema = z.looseObject({
  question: z.string("must be text").min(1, "must not be empty"),
  answer: z
    .union([z.string().regex(/\S/, answerError), z.number()], answerError)
    .refine((answer) => !LOST_BACKSLASH.test(String(answer)), backslashError),
});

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

export default function math({ dataset, columns, columnNames, encoding }: z.output<typeof argsSchema>): EnvDefinition {
  return new SingleTurnEnv({
    dataset: () => readDataset(dataset, { schema: rowSchema, columns, columnNames, encoding }),
    systemPrompt: String.raw`Solve the problem step by step. Put your final answer, in exact form, in \boxed{}.`,
    rubric: {
      correct: ({ text, answer }) => isRight(finalAnswers(text), expectedOf(answer)),
      has_box: { weight: 0, score: box.format },
    },
  });
}
