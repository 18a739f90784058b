import { z } from "zod";
import { readDataset } from "../../index.js";
import type { QuestionFile } from "../question-rows.js";
import type { KeyedRow } from "./answer-key.js";
import { isRecord, type Options } from "./options.js";

export type QaRow = Record<string, unknown>;

/** Enough rows for one of them to have its first or its last option as the answer. */
const SAMPLE_ROWS = 200;

/** ARC, CommonsenseQA and OpenBookQA nest `stem` and `choices` in `question`, and call the answer `answerKey`. */
function flattened(row: QaRow): QaRow {
  const keyed = row.answer === undefined && row.answerKey !== undefined ? { ...row, answer: row.answerKey } : row;
  if (!isRecord(row.question) || typeof row.question.stem !== "string") return keyed;
  const { stem, ...nested } = row.question;
  return { ...nested, ...keyed, question: stem };
}

export function rowSchema(isChoice: boolean): z.ZodType<QaRow> {
  // Naming these has them recognised in any letter case.
  const named = isChoice ? { choices: z.unknown().optional(), options: z.unknown().optional() } : undefined;
  return z
    .looseObject({ ...named })
    .transform(flattened)
    .superRefine(({ prompt, question }, context) => {
      if (prompt || (typeof question === "string" && question !== "")) return;
      const nestedError = 'must be text. The columns option can reach into it, as in {"question": "question.text"}';
      const message = isRecord(question) ? nestedError : "must be text, and not missing or empty";
      context.addIssue({ code: "custom", path: ["question"], message });
    });
}

/** The columns that a rollout will find in `info`, beside the row's own. */
export const infoOf = (row: QaRow): QaRow => (isRecord(row.info) ? { ...row, ...row.info } : row);

/** Those of the file's first rows that are multiple choice, and whether most of them are. */
export async function sampleOf(
  { source, options: settings }: QuestionFile<QaRow>,
  optionsIn: (row: QaRow) => Options | undefined,
): Promise<{ keyed: KeyedRow[]; isMostlyChoice: boolean }> {
  const keyed: KeyedRow[] = [];
  let count = 0;
  try {
    for await (const row of readDataset(source, settings)) {
      const options = optionsIn(row);
      if (options) keyed.push({ answer: row.answer, options });
      if (++count === SAMPLE_ROWS) break;
    }
  } catch {
    // Reading the rows themselves reports this fault, if the selection reaches it.
  }
  return { keyed, isMostlyChoice: keyed.length > count / 2 };
}
