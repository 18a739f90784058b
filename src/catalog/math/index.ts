import { z } from "zod";
import { type EnvDefinition, SingleTurnEnv } from "../../index.js";
import { failIfUnusable, readQuestions } from "../question-rows.js";
import { expectedOf, MATH_PROMPT, mathRubric } from "./rubric.js";

const datasetError = 'must name a file whose rows have "question" and "answer", as in {"dataset": "problems.jsonl"}';

export const argsSchema = z.strictObject({
  dataset: z.string(datasetError).min(1, datasetError),
  columns: z.record(z.string(), z.string()).optional(),
  columnNames: z.array(z.string()).optional(),
  encoding: z.string().optional(),
});

const schema = z.looseObject({
  question: z.string("must be text").min(1, "must not be empty"),
  answer: z.unknown().optional(),
});

export default function math({ dataset, ...format }: z.output<typeof argsSchema>): EnvDefinition {
  return new SingleTurnEnv({
    dataset: () => readQuestions({ source: dataset, options: { ...format, schema } }, expectedOf),
    systemPrompt: MATH_PROMPT,
    setup: (context) => failIfUnusable(context, expectedOf),
    rubric: mathRubric,
  });
}
