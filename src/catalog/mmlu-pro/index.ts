import { z } from "zod";
import type { EnvDefinition } from "../../index.js";
import { commonArgs, labelColumn, shotsArg, subjectsArg, textColumn } from "../benchmarks/args.js";
import { DATA_FILE, type FileArgs, readRows } from "../benchmarks/files.js";
import { LETTERS, letterOfKey, multipleChoiceEnv, type Question } from "../benchmarks/multiple-choice.js";
import { keepSubjects, mixSubjects } from "../benchmarks/subjects.js";

export const argsSchema = z.strictObject({
  ...commonArgs,
  subjects: subjectsArg,
  shots: shotsArg,
  chainOfThought: z.boolean().default(true),
});

const optionsError = "must be a list of 2 to 10 texts";
const answerError = "must be the letter of one of the options";

const schema = z
  .object({
    question_id: z.union([z.number(), z.string()]).nullish(),
    question: textColumn,
    options: z.array(z.string(optionsError), optionsError).min(2, optionsError).max(LETTERS.length, optionsError),
    answer: z.union([z.string(), z.number()], answerError),
    category: labelColumn,
    cot_content: labelColumn,
    src: labelColumn,
  })
  .transform((row, context): Question => {
    // Some rows are padded to ten options with N/A, which the authors' code leaves out.
    const options = row.options.slice(0, row.options.findLastIndex((option) => option !== "N/A") + 1);
    const answer = letterOfKey(row.answer, options.length);
    if (!answer) {
      context.addIssue({ code: "custom", path: ["answer"], message: answerError });
      return z.NEVER;
    }
    return {
      example_id: row.question_id ?? undefined,
      task: row.category,
      question: row.question,
      options,
      answer,
      working: row.cot_content?.replace(/^A: /, ""),
      info: { src: row.src ?? null },
    };
  });

function readQuestions(split: "test" | "validation", args: FileArgs): Promise<Question[]> {
  const hub = { name: "TIGER-Lab/MMLU-Pro", split };
  return readRows({ hub, inFolder: [`**/${split}*.${DATA_FILE}`], schema }, args);
}

export default function mmluPro(args: z.output<typeof argsSchema>): EnvDefinition {
  return multipleChoiceEnv({
    letters: LETTERS,
    questions: async () => mixSubjects(keepSubjects(await readQuestions("test", args), args.subjects)),
    examples: () => readQuestions("validation", args),
    args,
  });
}
