import { z } from "zod";
import { type EnvDefinition, judge, parsers, readDataset, SingleTurnEnv, scorers } from "../../index.js";

const datasetError = 'must name a file of questions and answers, as in {"dataset": "questions.csv"}';
const NUMERIC_ONLY = ["tolerance", "relativeTolerance", "decimalMark"] as const;
const margin = z.number().min(0, "must be 0 or more").optional();

export const argsSchema = z
  .strictObject({
    dataset: z.string(datasetError).min(1, datasetError),
    columns: z.record(z.string(), z.string()).optional(),
    columnNames: z.array(z.string()).optional(),
    encoding: z.string().optional(),
    scorer: z.enum(["exact", "contains", "regex", "numeric", "choice", "f1", "judge"]).default("exact"),
    parser: z.enum(["think", "xml", "boxed", "hash"]).default("think"),
    systemPrompt: z.string().optional(),
    tolerance: margin,
    relativeTolerance: margin,
    decimalMark: z.enum([".", ","]).optional(),
  })
  .refine(
    (args) => args.scorer === "numeric" || NUMERIC_ONLY.every((name) => args[name] === undefined),
    `${NUMERIC_ONLY.join(", ")} need "scorer": "numeric"`,
  );

const INSTRUCTIONS = {
  think: (answer: string) => `Reply with ${answer} and nothing else.`,
  xml: (answer: string) => `End your reply with ${answer} between <answer> and </answer>.`,
  boxed: (answer: string) => `End your reply with ${answer} in \\boxed{}.`,
  hash: (answer: string) => `End your reply with a line that has #### and then ${answer}.`,
};

export default function qa(args: z.output<typeof argsSchema>): EnvDefinition {
  const { dataset, columns, columnNames, encoding, scorer, parser: parserName, systemPrompt, ...numeric } = args;
  const parser = parsers[parserName]();
  const byRule = scorers[scorer === "judge" ? "exact" : scorer]({ parser, ...numeric });
  // Naming these has them recognised in any letter case.
  const named = scorer === "choice" ? { choices: z.unknown().optional(), options: z.unknown().optional() } : undefined;
  // An answer that cannot be scored is found with its file and line, before any model is paid.
  const schema = z.looseObject({ ...named }).superRefine(({ prompt, question, answer }, context) => {
    if (!prompt && !question)
      context.addIssue({ code: "custom", path: ["question"], message: "must not be missing or empty" });
    if (answer === undefined) return context.addIssue({ code: "custom", path: ["answer"], message: "must be given" });
    try {
      byRule({ text: "", answer });
    } catch (error) {
      context.addIssue((error instanceof Error ? error.message : String(error)).replace(/\.$/, ""));
    }
  });
  const instruction = INSTRUCTIONS[parserName](scorer === "choice" ? "the letter of the right option" : "the answer");
  return new SingleTurnEnv({
    dataset: () => readDataset(dataset, { schema, columns, columnNames, encoding }),
    systemPrompt: (systemPrompt ?? instruction) || undefined,
    models: scorer === "judge" ? ["judge"] : [],
    opening: scorer === "choice" ? ({ info }) => lettered(info.choices ?? info.options ?? inColumns(info)) : undefined,
    rubric: {
      correct: scorer === "judge" ? judge({ parser }) : byRule,
      answered: { weight: 0, score: ({ text }) => parser.parse(text) !== null },
    },
  });
}

/** A spreadsheet has a column for each option: A, B and so on. */
function inColumns(info: Record<string, unknown>): unknown[] | undefined {
  const cells = Array.from("ABCDEFGHIJ", (letter) => info[letter] ?? info[letter.toLowerCase()] ?? "");
  const options = cells.slice(0, cells.findLastIndex((cell) => cell !== "") + 1);
  return options.length > 1 && options[0] !== "" ? options : undefined;
}

function lettered(options: unknown): string | [] {
  if (typeof options === "string" && options !== "") return options;
  if (!Array.isArray(options)) return [];
  return options.map((option, at) => `${String.fromCharCode(65 + at)}. ${option}`).join("\n");
}
