import { z } from "zod";
import { readDataset } from "../../index.js";
import { labelColumn, textOrNumberColumn } from "../benchmarks/args.js";
import { DATA_FILE, type FileArgs, nameOf, readFiles } from "../benchmarks/files.js";
import { letterOfKey, type Question } from "../benchmarks/multiple-choice.js";
import { numberBySubject } from "../benchmarks/subjects.js";

const CSV_COLUMNS = ["question", "A", "B", "C", "D", "answer"];
const answerError = "must be a letter from A to D, or in a row with choices an index from 0 to 3";
const option = z.union([z.string(), z.number().transform(String)], "must be text");

/** The Hub has the options in `choices` and an index as the answer. The authors have four columns and a letter. */
const schema = z
  .object({
    question: textOrNumberColumn,
    choices: z.array(option, "must be a list").length(4, "must have four options").optional(),
    A: option.optional(),
    B: option.optional(),
    C: option.optional(),
    D: option.optional(),
    answer: z.union([z.string(), z.number()], answerError),
    subject: labelColumn,
  })
  .transform(({ question, choices, A, B, C, D, answer: key, subject }, context) => {
    const options = choices ?? [A, B, C, D].filter((cell) => cell !== undefined);
    // Beside lettered columns, a number could count from 0 or from 1.
    const answer = choices || !/\d/.test(String(key)) ? letterOfKey(key, 4) : undefined;
    if (options.length === 4 && answer) return { question, options, answer, subject };
    const [path, message] =
      options.length === 4 ? ["answer", answerError] : ["choices", "must be given, or else the columns A, B, C and D"];
    context.addIssue({ code: "custom", path: [path], message });
    return z.NEVER;
  });

/** The authors' files have no header, but many copies of them were given one. */
async function columnNames(file: string, { columns, encoding }: FileArgs): Promise<string[] | undefined> {
  if (!/\.[ct]sv(?:\.gz)?$/i.test(nameOf(file))) return undefined;
  try {
    for await (const row of readDataset(file, { columns, encoding })) {
      return "question" in row && "answer" in row ? undefined : CSV_COLUMNS;
    }
  } catch {
    // A question makes a poor header, as when two of its options are alike. Any other fault is met again.
  }
  return CSV_COLUMNS;
}

export async function readQuestions(split: "test" | "dev", args: FileArgs): Promise<Question[]> {
  const inFolder = [`**/*_${split}.${DATA_FILE}`, `**/all/${split}*.${DATA_FILE}`, `**/${split}*.${DATA_FILE}`];
  // A folder that has one split, such as the authors' val, is the split to test.
  if (split === "test") inFolder.push(`*.${DATA_FILE}`);
  const hub = { name: "cais/mmlu", config: "all", split };
  return numberBySubject(await readFiles({ hub, inFolder, schema, columnNames }, args));
}
