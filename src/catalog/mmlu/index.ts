import { z } from "zod";
import type { EnvDefinition } from "../../index.js";
import { commonArgs, shotsArg, subjectsArg } from "../benchmarks/args.js";
import { multipleChoiceEnv } from "../benchmarks/multiple-choice.js";
import { keepSubjects, mixSubjects } from "../benchmarks/subjects.js";
import { readQuestions } from "./questions.js";

export const argsSchema = z.strictObject({
  ...commonArgs,
  subjects: subjectsArg,
  shots: shotsArg,
  chainOfThought: z.boolean().default(false),
});

export default function mmlu(args: z.output<typeof argsSchema>): EnvDefinition {
  return multipleChoiceEnv({
    letters: "ABCD",
    questions: async () => mixSubjects(keepSubjects(await readQuestions("test", args), args.subjects)),
    examples: () => readQuestions("dev", args),
    args,
  });
}
