import { z } from "zod";
import { type Context, type EnvDefinition, judge, parsers, SingleTurnEnv, scorers } from "../../index.js";
import { failIfUnusable, readQuestions, withAnswer } from "../question-rows.js";
import { ANSWER_FORMATS, likeliestFormat } from "./answer-key.js";
import { folderOf, withImages } from "./images.js";
import { FOUND_FORMAT, type Item, marker, optionsFor, optionsIfReadable, requireOptionsShown } from "./marking.js";
import { isRecord } from "./options.js";
import { infoOf, type QaRow, rowSchema, sampleOf } from "./rows.js";

const datasetError = 'must name a file of questions and answers, as in {"dataset": "questions.csv"}';
const NUMERIC_ONLY = ["tolerance", "relativeTolerance", "decimalMark"] as const;
const margin = z.number().min(0, "must be 0 or more").optional();

export const argsSchema = z
  .strictObject({
    dataset: z.string(datasetError).min(1, datasetError),
    columns: z.record(z.string(), z.string()).optional(),
    columnNames: z.array(z.string()).optional(),
    encoding: z.string().optional(),
    scorer: z.enum(["exact", "contains", "regex", "numeric", "choice", "f1", "judge"]).optional(),
    parser: z.enum(["think", "xml", "boxed", "hash"]).default("think"),
    systemPrompt: z.string().optional(),
    answerFormat: z.enum(ANSWER_FORMATS).optional(),
    images: z.boolean().default(true),
    tolerance: margin,
    relativeTolerance: margin,
    decimalMark: z.enum([".", ","]).optional(),
  })
  .refine(
    (args) => args.scorer === "numeric" || NUMERIC_ONLY.every((name) => args[name] === undefined),
    `${NUMERIC_ONLY.join(", ")} need "scorer": "numeric"`,
  )
  .refine(
    ({ scorer = "choice", answerFormat }) => scorer === "choice" || !answerFormat,
    'answerFormat needs "scorer": "choice"',
  );

const INSTRUCTIONS = {
  think: (answer: string) => `Reply with ${answer} and nothing else.`,
  xml: (answer: string) => `End your reply with ${answer} between <answer> and </answer>.`,
  boxed: (answer: string) => `End your reply with ${answer} in \\boxed{}.`,
  hash: (answer: string) => `End your reply with a line that has #### and then ${answer}.`,
};

export default function qa(args: z.output<typeof argsSchema>): EnvDefinition {
  const {
    dataset,
    columns,
    columnNames,
    encoding,
    scorer: name,
    parser: parserName,
    systemPrompt,
    answerFormat,
    images,
    ...numeric
  } = args;
  const parser = parsers[parserName]();
  const reader = name === "numeric" ? parsers.number({ parser, decimalMark: numeric.decimalMark }) : parser;
  const usualScorer = scorers[name === "judge" || name === undefined ? "exact" : name]({ parser, ...numeric });
  const markingOf = marker({ name, byRule: { scorer: usualScorer, reader }, parser, answerFormat });

  function check(item: Item, prompt: unknown): void {
    requireOptionsShown(item, name, () => textIn([systemPrompt, prompt]));
    const { scorer, answer } = markingOf(item);
    scorer({ text: "", answer });
  }

  async function* rows(): AsyncGenerator<QaRow> {
    const file = { source: dataset, options: { columns, columnNames, encoding, schema: rowSchema(name === "choice") } };
    const itemOf = (row: QaRow): Item => ({ answer: row.answer, info: infoOf(row) });
    const optionsIn = (row: QaRow) => optionsIfReadable(infoOf(row)) && optionsFor(itemOf(row), name);
    const isOpen = !answerFormat && (name === undefined || name === "choice");
    const sample = isOpen ? await sampleOf(file, optionsIn) : undefined;
    const found = answerFormat ?? (sample && likeliestFormat(sample.keyed));
    const isAllChoice = name === undefined && (answerFormat !== undefined || sample?.isMostlyChoice);
    // Among multiple-choice rows, one whose answer names no option must fail, and not be asked without its options.
    const isStray = (row: QaRow): boolean => Boolean(isAllChoice && optionsIfReadable(infoOf(row)) && !optionsIn(row));
    const needsNote = (row: QaRow): boolean => (isOpen && found !== "letter") || isStray(row);
    const noted = (row: QaRow): QaRow => (found && needsNote(row) ? { ...row, [FOUND_FORMAT]: found } : row);
    const checkRow = (row: QaRow): void => check(itemOf(noted(row)), row.prompt ?? row.question);
    const folder = folderOf(dataset);
    for await (const row of readQuestions(file, checkRow)) {
      yield images ? withImages(noted(row), folder) : noted(row);
    }
  }

  function byItsScorer(context: Context): number {
    const { scorer, answer } = markingOf(context);
    return scorer(withAnswer(context, answer));
  }

  const instruction = INSTRUCTIONS[parserName](name === "choice" ? "the letter of the right option" : "the answer");
  return new SingleTurnEnv({
    dataset: rows,
    systemPrompt: (systemPrompt ?? instruction) || undefined,
    models: name === "judge" ? ["judge"] : [],
    setup: (context) => failIfUnusable(context, (item) => check(item, context.prompt)),
    opening: (context) => markingOf(context).shown,
    rubric: {
      correct: name === "judge" ? judge({ parser }) : byItsScorer,
      answered: { weight: 0, score: (context) => markingOf(context).reader.parse(context.text) !== null },
    },
  });
}

/** The text of a prompt, whether it is a string, messages or content parts. */
function textIn(prompt: unknown): string {
  if (typeof prompt === "string") return prompt;
  if (Array.isArray(prompt)) return prompt.map(textIn).join("\n");
  return isRecord(prompt) ? textIn(prompt.content ?? prompt.text) : "";
}
