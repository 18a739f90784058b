import { z } from "zod";
import { type EnvDefinition, SingleTurnEnv } from "../../index.js";
import { commonArgs, labelColumn, subjectsArg, textColumn, textOrNumberColumn } from "../benchmarks/args.js";
import { DATA_FILE, readRows } from "../benchmarks/files.js";
import { referenceBaseline } from "../benchmarks/reference-baseline.js";
import { keepSubjects } from "../benchmarks/subjects.js";
import { MATH_PROMPT, mathRubric } from "../math/rubric.js";

export const argsSchema = z.strictObject({ ...commonArgs, subjects: subjectsArg });

const LAYOUT = {
  hub: { name: "HuggingFaceH4/MATH-500", split: "test" },
  inFolder: [`**/math_splits/test.${DATA_FILE}`, `**/test*.${DATA_FILE}`],
  schema: z
    .object({
      problem: textColumn,
      answer: textOrNumberColumn,
      solution: labelColumn,
      subject: labelColumn,
      level: labelColumn,
      unique_id: labelColumn,
    })
    .transform(({ problem, answer, solution, subject, level, unique_id }) => ({
      example_id: unique_id,
      task: subject,
      question: problem,
      answer,
      level: /^\d+$/.test(level ?? "") ? Number(level) : (level ?? null),
      solution,
    })),
};

export default function math500(args: z.output<typeof argsSchema>): EnvDefinition {
  const read = async () => keepSubjects(await readRows(LAYOUT, args), args.subjects);
  return new SingleTurnEnv({
    dataset: async () => (await read()).map(({ solution: _, ...row }) => row),
    systemPrompt: (args.systemPrompt ?? MATH_PROMPT) || undefined,
    rubric: mathRubric,
    baseline: referenceBaseline(read),
  });
}
