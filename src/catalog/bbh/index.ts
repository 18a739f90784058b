import { z } from "zod";
import { type EnvDefinition, parsers, SingleTurnEnv } from "../../index.js";
import { commonArgs, subjectsArg } from "../benchmarks/args.js";
import { groupBySubject, mixSubjects } from "../benchmarks/subjects.js";
import { grade, readAnswer } from "./answer.js";
import { readFewShotPrompt } from "./few-shot.js";
import { readExamples } from "./tasks.js";

const promptsError = "must be the path of the authors' cot-prompts folder";

export const argsSchema = z.strictObject({
  ...commonArgs,
  subjects: subjectsArg,
  cotPrompts: z.string(promptsError).min(1, promptsError).optional(),
  chainOfThought: z.boolean().default(true),
});
type Args = z.output<typeof argsSchema>;

const FORM = "If there are lettered options, give the letter in brackets. Separate the items of a list with spaces.";
const ASK_DIRECTLY = `Reply with the answer and nothing else. ${FORM}`;
const ASK_FOR_STEPS = `Reason step by step, and end with a line that has "Answer: " and only the answer. ${FORM}`;

const afterThinking = parsers.think();

async function rows(args: Args) {
  const { cotPrompts, chainOfThought } = args;
  const examples = await readExamples(args);
  const prompts = new Map<string | undefined, (input: string) => string>();
  if (cotPrompts !== undefined) {
    for (const task of groupBySubject(examples).keys()) {
      prompts.set(task, await readFewShotPrompt(cotPrompts, String(task), chainOfThought));
    }
  }
  return mixSubjects(examples).map(({ example_id, task, input, target }) => ({
    example_id,
    task,
    question: prompts.get(task)?.(input) ?? input,
    answer: target,
    // A few questions are asked twice, and the paper counts both. This tells their rows apart.
    info: { id: example_id },
  }));
}

export default function bbh(args: Args): EnvDefinition {
  const isFewShot = args.cotPrompts !== undefined;
  const instruction = args.chainOfThought ? ASK_FOR_STEPS : ASK_DIRECTLY;
  // After examples, a model may go on to make up a question of its own, and to answer that.
  const ownPart = (text: string): string => {
    const reply = afterThinking.parse(text) ?? "";
    return isFewShot ? reply.replace(/\n\nQ: .*/s, "") : reply;
  };
  return new SingleTurnEnv({
    dataset: () => rows(args),
    systemPrompt: (args.systemPrompt ?? (isFewShot ? "" : instruction)) || undefined,
    rubric: {
      correct: ({ text, answer }) => grade(ownPart(text), answer),
      answered: { weight: 0, score: ({ text }) => readAnswer(ownPart(text)) !== null },
    },
  });
}
