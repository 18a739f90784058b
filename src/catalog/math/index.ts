import { z } from "zod";
import { type EnvDefinition, readDataset, SingleTurnEnv } from "../../index.js";
import { MATH_PROMPT, mathRubric } from "./rubric.js";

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

export default function math({ dataset, columns, columnNames, encoding }: z.output<typeof argsSchema>): EnvDefinition {
  return new SingleTurnEnv({
    dataset: () => readDataset(dataset, { schema: rowSchema, columns, columnNames, encoding }),
    systemPrompt: MATH_PROMPT,
    rubric: mathRubric,
  });
}
