import { z } from "zod";
import { type EnvDefinition, parsers, SingleTurnEnv, scorers } from "../../index.js";
import { failIfUnusable, readQuestions, unusableAnswer, withAnswer } from "../question-rows.js";

const ON_THE_HUB = "hf:openai/gsm8k?config=main";

const datasetError = 'must be a file, glob, URL or hf: name of GSM8K rows, as in {"dataset": "test.jsonl"}';

export const argsSchema = z.strictObject({
  dataset: z.string(datasetError).min(1, datasetError).optional(),
  columns: z.record(z.string(), z.string()).optional(),
  columnNames: z.array(z.string()).optional(),
  encoding: z.string().optional(),
});

const numeric = scorers.numeric();
const lastNumber = parsers.number();
const PLAIN_NUMBER = /^[1-9]\d*$/;

/** The number after the last `####`, or an answer that is only a number, in its one spelling. */
function numberOf(answer: unknown): string | null {
  if (typeof answer !== "string" && typeof answer !== "number") return null;
  const text = String(answer).split("####").at(-1)?.trim() ?? "";
  if (PLAIN_NUMBER.test(text)) return text;
  try {
    // The scorer refuses an answer that is more than a number, such as "3 or 4".
    numeric({ text: "", answer: text });
  } catch {
    return null;
  }
  return lastNumber.parse(text);
}

/** Rows that a caller passes in have not been through the schema. */
function expectedOf({ answer }: { answer?: unknown }): string | string[] {
  const read = (one: unknown): string => {
    const number = numberOf(one);
    if (number === null) throw unusableAnswer(answer, 'a number, or a solution that ends with one after "####"');
    return number;
  };
  return Array.isArray(answer) && answer.length > 0 ? answer.map(read) : read(answer);
}

const schema = z.looseObject({
  question: z.string("must be text").min(1, "must not be empty"),
  answer: z
    .unknown()
    .transform((answer) => numberOf(answer) ?? answer)
    .optional(),
});

export default function gsm8k({ dataset, ...format }: z.output<typeof argsSchema>): EnvDefinition {
  const rows = (split: string) => () => {
    const options = { ...format, schema, split: dataset ? undefined : split };
    return readQuestions({ source: dataset ?? ON_THE_HUB, options }, expectedOf);
  };
  return new SingleTurnEnv({
    dataset: rows("train"),
    evalDataset: dataset ? undefined : rows("test"),
    systemPrompt: "Solve the problem step by step. End your reply with the answer, as a number.",
    setup: (context) => failIfUnusable(context, expectedOf),
    rubric: {
      correct: (context) => numeric(withAnswer(context, expectedOf(context))),
      has_number: { weight: 0, score: lastNumber.format },
    },
  });
}
