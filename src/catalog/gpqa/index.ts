import { createHash } from "node:crypto";
import { z } from "zod";
import { type EnvDefinition, RollpoolError } from "../../index.js";
import { commonArgs, labelColumn, subjectsArg, textColumn, textOrNumberColumn } from "../benchmarks/args.js";
import { DATA_FILE, isFolder, isOnHub, readRows } from "../benchmarks/files.js";
import { LETTERS, multipleChoiceEnv, type Question } from "../benchmarks/multiple-choice.js";
import { keepSubjects } from "../benchmarks/subjects.js";

export const argsSchema = z.strictObject({
  ...commonArgs,
  subjects: subjectsArg,
  subset: z.enum(["diamond", "main", "extended"]).optional(),
  seed: z.int("must be a whole number").default(0),
  chainOfThought: z.boolean().default(true),
});

/** The other columns are left out. They have the explanation and earlier drafts, and are most of the file. */
const schema = z.object({
  Question: textColumn,
  "Correct Answer": textOrNumberColumn,
  "Incorrect Answer 1": textOrNumberColumn,
  "Incorrect Answer 2": textOrNumberColumn,
  "Incorrect Answer 3": textOrNumberColumn,
  "Record ID": labelColumn,
  "High-level domain": labelColumn,
  Subdomain: labelColumn,
});

/** The order depends on the seed and the question alone, so it is the same in every worker, subset and release. */
function shuffled(row: z.output<typeof schema>, seed: number): Question {
  const question = row.Question.trim();
  const texts = [
    row["Correct Answer"],
    row["Incorrect Answer 1"],
    row["Incorrect Answer 2"],
    row["Incorrect Answer 3"],
  ];
  const options = texts
    .map((text, at) => {
      const rank = createHash("sha256").update(`${seed} ${at} ${question}`).digest();
      return { text, isCorrect: at === 0, rank };
    })
    .sort((one, other) => one.rank.compare(other.rank));
  return {
    example_id: row["Record ID"],
    task: row["High-level domain"],
    question,
    options: options.map(({ text }) => text),
    answer: LETTERS.charAt(options.findIndex(({ isCorrect }) => isCorrect)),
    info: { subdomain: row.Subdomain ?? null },
  };
}

export default function gpqa(args: z.output<typeof argsSchema>): EnvDefinition {
  const { dataset, subset, subjects, seed } = args;
  if (subset && dataset !== undefined && !isOnHub(dataset) && !isFolder(dataset)) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      "subset chooses a file from the Hub or a folder, but dataset is neither.",
    );
  }
  const config = `gpqa_${subset ?? "diamond"}`;
  const layout = {
    hub: { name: "Idavidrein/gpqa", config, split: "train" },
    inFolder: [`**/${config}.${DATA_FILE}`, `**/${config}/**/*.${DATA_FILE}`],
    schema: schema.transform((row) => shuffled(row, seed)),
  };
  return multipleChoiceEnv({
    letters: "ABCD",
    questions: async () => keepSubjects(await readRows(layout, args), subjects),
    args,
  });
}
