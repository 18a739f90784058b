// What qa, math and gsm8k share: a row that cannot be scored fails alone, and a file of only such rows is refused.
import type { z } from "zod";
import { RollpoolError, readDataset } from "../index.js";

export interface QuestionFile<R> {
  source: string;
  options: Omit<NonNullable<Parameters<typeof readDataset>[1]>, "schema"> & { schema: z.ZodType<R> };
}

/** Throws, with the cause, if a row cannot be scored. */
type Check<R> = (row: R) => unknown;

function problemWith<R>(row: R, check: Check<R>): string | undefined {
  try {
    check(row);
    return undefined;
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** Every row of a file, as long as one can be scored. If none can, a column or an argument is wrong, and it throws. */
export async function* readQuestions<R extends { answer?: unknown }>(
  file: QuestionFile<R>,
  check: Check<R>,
): AsyncGenerator<R> {
  let isFirst = true;
  for await (const row of readDataset(file.source, file.options)) {
    if (isFirst && problemWith(row, check) !== undefined) await requireUsableRow(file, check);
    isFirst = false;
    yield row;
  }
}

async function requireUsableRow<R extends { answer?: unknown }>(
  { source, options }: QuestionFile<R>,
  check: Check<R>,
): Promise<void> {
  for await (const row of readDataset(source, options)) if (problemWith(row, check) === undefined) return;
  // As part of the schema, the check is reported with the file, the line and the columns.
  const schema = options.schema.superRefine((row, context) => {
    const problem = problemWith(row, check);
    if (row.answer === undefined) context.addIssue({ code: "custom", path: ["answer"], message: "must be given" });
    else if (problem !== undefined) context.addIssue(problem.replace(/\.$/, ""));
  });
  for await (const _ of readDataset(source, { ...options, schema })) return;
}

/** For a `setup` hook: fails a row that cannot be scored, before any model is paid. */
export function failIfUnusable<C>(context: C, check: Check<C>): void {
  const problem = problemWith(context, check);
  if (problem !== undefined) throw new RollpoolError("REWARD_FAILED", problem);
}

/** A context with another answer, for a scorer. Spreading the context would make its `signal`, which is slow. */
export function withAnswer<C extends { answer: unknown }>(context: C, answer: unknown): C {
  return answer === context.answer ? context : Object.create(context, { answer: { value: answer } });
}

export function unusableAnswer(answer: unknown, wanted: string): Error {
  return new Error(`The row's answer must be ${wanted} (got ${JSON.stringify(answer ?? null).slice(0, 100)}).`);
}
