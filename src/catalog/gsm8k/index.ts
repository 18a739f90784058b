import { z } from "zod";
import { type EnvDefinition, readDataset, SingleTurnEnv } from "../../index.js";
import { expectedNumber, lastNumber } from "./numbers.js";

const ON_THE_HUB = "hf:openai/gsm8k?config=main";

const datasetError = 'must be a file, glob, URL or hf: name of GSM8K rows, as in {"dataset": "test.jsonl"}';
const answerError = 'must be a number, or a solution that ends with one after "####"';

export const argsSchema = z.strictObject({
  dataset: z.string(datasetError).min(1, datasetError).optional(),
  columns: z.record(z.string(), z.string()).optional(),
  columnNames: z.array(z.string()).optional(),
});

const rowSchema = z.looseObject({
  question: z.string("must be text").min(1, "must not be empty"),
  answer: z.preprocess(expectedNumber, z.string(answerError)),
});

export default function gsm8k({ dataset, columns, columnNames }: z.output<typeof argsSchema>): EnvDefinition {
  const rows = (split: string) => () =>
    readDataset(dataset ?? ON_THE_HUB, { schema: rowSchema, columns, columnNames, split: dataset ? undefined : split });
  return new SingleTurnEnv({
    dataset: rows("train"),
    evalDataset: dataset ? undefined : rows("test"),
    systemPrompt: "Solve the problem step by step. End your reply with the answer, as a number.",
    rubric: {
      correct: ({ text, answer }) => {
        // Rows that a caller passes in have not been through the schema.
        const expected = expectedNumber(answer);
        if (expected === undefined) throw new Error(`The row's answer ${answerError}.`);
        return lastNumber(text) === expected;
      },
      has_number: { weight: 0, score: ({ text }) => lastNumber(text) !== undefined },
    },
  });
}
