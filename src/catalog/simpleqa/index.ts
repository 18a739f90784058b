import { z } from "zod";
import { type EnvDefinition, judge, SingleTurnEnv } from "../../index.js";
import { commonArgs, labelColumn, subjectsArg, textColumn, textOrNumberColumn } from "../benchmarks/args.js";
import { DATA_FILE, readRows } from "../benchmarks/files.js";
import { keepSubjects } from "../benchmarks/subjects.js";

export const argsSchema = z.strictObject({ ...commonArgs, subjects: subjectsArg });

/** The authors' `metadata` is a Python dictionary as text. A copy may have it as JSON, or as an object. */
function fieldOf(metadata: unknown, name: string): string | undefined {
  const text = typeof metadata === "string" ? metadata : JSON.stringify(metadata ?? {});
  return new RegExp(String.raw`["']${name}["']\s*:\s*(["'])(.*?)\1`).exec(text)?.[2];
}

const LAYOUT = {
  hub: { name: "basicv8vc/SimpleQA", split: "test" },
  inFolder: [`**/simple_qa_test_set.${DATA_FILE}`, `**/test*.${DATA_FILE}`],
  schema: z
    .object({
      problem: textColumn,
      answer: textOrNumberColumn,
      metadata: z.unknown().optional(),
      topic: labelColumn,
      answer_type: labelColumn,
    })
    .transform(({ problem, answer, metadata, topic, answer_type }) => ({
      task: topic ?? fieldOf(metadata, "topic"),
      question: problem,
      answer,
      answer_type: answer_type ?? fieldOf(metadata, "answer_type") ?? null,
    })),
};

const CRITERIA = `Grade the reply against the reference answer, which is taken to be true.

CORRECT: it gives all of the reference that the question asks for, and says nothing that conflicts with it. It may hedge.
INCORRECT: something that it states conflicts with the reference, even as a guess. So does a list of rival answers.
NOT_ATTEMPTED: it does not give the reference, and does not conflict with it. It is empty, declines, or is too vague.

Judge the meaning. Case, punctuation, order and a plain misspelling of a name do not matter, and the reply need not repeat what the question already says, such as a unit. A number must agree up to the last significant figure of the reference.`;

export default function simpleqa(args: z.output<typeof argsSchema>): EnvDefinition {
  const grader = judge({ criteria: CRITERIA, categories: { CORRECT: 1, INCORRECT: 0, NOT_ATTEMPTED: 0 } });
  return new SingleTurnEnv({
    dataset: async () => keepSubjects(await readRows(LAYOUT, args), args.subjects),
    systemPrompt: args.systemPrompt || undefined,
    models: ["judge"],
    rubric: {
      correct: grader,
      incorrect: { weight: 0, score: grader.is("INCORRECT") },
      not_attempted: { weight: 0, score: grader.is("NOT_ATTEMPTED") },
    },
  });
}
