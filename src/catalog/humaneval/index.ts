import { z } from "zod";
import { type EnvDefinition, SingleTurnEnv } from "../../index.js";
import { commonArgs, textColumn } from "../benchmarks/args.js";
import { DATA_FILE, readRows } from "../benchmarks/files.js";
import { referenceBaseline } from "../benchmarks/reference-baseline.js";
import { solutionOf } from "./code.js";
import { TestRunner } from "./test-runner.js";

export const argsSchema = z.strictObject({
  ...commonArgs,
  timeoutMs: z.int("must be a whole number").min(1, "must be 1 or more").default(10_000),
  python: z.string().min(1, "must name a program in the sandbox").default("python3"),
  image: z.string().min(1, "must name an image that has Python").optional(),
});

const LAYOUT = {
  hub: { name: "openai/openai_humaneval", split: "test" },
  inFolder: [`**/HumanEval.${DATA_FILE}`, `**/test*.${DATA_FILE}`],
  schema: z.object({
    task_id: z.union([z.string(), z.number()]).nullish(),
    prompt: textColumn,
    canonical_solution: z.string().nullish(),
    test: textColumn,
    entry_point: z.string("must be text").regex(/^[\p{ID_Start}_]\p{ID_Continue}*$/u, "must be the name of a function"),
  }),
};

const INSTRUCTION = "Complete this Python function. Reply with the whole function, and its imports, in one code block.";

export default function humaneval(args: z.output<typeof argsSchema>): EnvDefinition {
  const runner = new TestRunner(args);
  return new SingleTurnEnv({
    dataset: async () =>
      (await readRows(LAYOUT, args)).map(({ task_id, prompt, test, entry_point }) => ({
        example_id: task_id,
        task: "humaneval",
        question: prompt,
        info: { stub: prompt, test, entry_point },
      })),
    systemPrompt: (args.systemPrompt ?? INSTRUCTION) || undefined,
    // No model call is paid for if its reply could not be run.
    setup: () => runner.assertWorks(),
    rubric: {
      correct: ({ text, info, signal }) => runner.run(info, solutionOf(text, info.entry_point), signal),
    },
    baseline: referenceBaseline(async () =>
      (await readRows(LAYOUT, args)).map(({ prompt, canonical_solution: body }) => ({
        question: prompt,
        solution: body ? `\`\`\`python\n${prompt}${body}\n\`\`\`` : undefined,
      })),
    ),
  });
}
