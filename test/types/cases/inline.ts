import { MultiTurnEnv, readDataset, SingleTurnEnv, ToolEnv } from "rollpool";
import { z } from "zod";
import { exactly } from "./exactly.js";

interface Sum {
  question: string;
  answer: number;
  level: "easy" | "hard";
  info: { topic: string };
}
declare const sums: Sum[];
async function* streamSums() {
  yield* sums;
}

export const fromArray = new SingleTurnEnv({ dataset: sums, rubric: { a: ({ answer }) => exactly<number>()(answer) } });

export const fromSyncBuilder = new SingleTurnEnv({
  dataset: () => [{ question: "1 + 1", answer: 2, unit: "m" }],
  rubric: {
    answer: ({ answer }) => exactly<number>()(answer),
    column: { weight: 0, score: ({ info }) => exactly<string>()(info.unit) },
    // @ts-expect-error There is no such column.
    misspelt: ({ info }) => info.units === "m",
  },
});

export const fromAsyncBuilder = new SingleTurnEnv({
  dataset: async () => sums,
  rubric: {
    column: ({ info }) => exactly<"easy" | "hard">()(info.level),
    info: async ({ info }) => exactly<string>()(info.topic),
    group: { scoreGroup: (contexts) => contexts.map(({ answer }) => exactly<number>()(answer)) },
  },
});

export const fromAsyncIterable = new SingleTurnEnv({
  evalDataset: streamSums,
  rubric: { answer: ({ answer }) => exactly<number>()(answer) },
});

export const fromInlineGenerator = new SingleTurnEnv({
  async *dataset() {
    yield { question: "?", answer: ["a"] };
  },
  rubric: { answer: ({ answer }) => exactly<string[]>()(answer) },
});

const schema = z.object({ question: z.string(), answer: z.string().transform(Number).optional() });
export const fromSchema = new SingleTurnEnv({
  dataset: () => readDataset("rows.jsonl", { schema }),
  rubric: { missingIsNull: ({ answer }) => exactly<number | null>()(answer) },
});

export const withoutSchema = new SingleTurnEnv({
  dataset: () => readDataset(new URL("file:///rows.jsonl")),
  rubric: {
    compared: ({ text, answer, info }) => text === answer && info.level === "easy",
    // @ts-expect-error Nothing says that the answer is text.
    assumed: ({ answer }) => answer.trim() === "",
  },
});
export const rawRows = readDataset("rows.jsonl");
// @ts-expect-error Only a schema can promise a row's type.
export const unchecked = readDataset<Sum>("rows.jsonl");

export const withoutDataset = new SingleTurnEnv({ rubric: { a: ({ answer }) => exactly<unknown>()(answer) } });

export const asyncSetup = new MultiTurnEnv({
  dataset: async () => sums,
  setup: async ({ answer }) => ({ target: answer, tries: 0 }),
  opening: ({ state }) => `${exactly<number>()(state.target)}`,
  respond: ({ state, stop, info }) => (++state.tries > 3 ? stop("Over.") : [{ role: "user", content: info.topic }]),
  cleanup: ({ state }) => exactly<{ target: number; tries: number }>()(state),
  rubric: {
    tries: ({ state }) => exactly<number>()(state.tries),
    // @ts-expect-error There is no such key in the state.
    misspelt: ({ state }) => state.trys,
  },
  baseline: ({ messages }) => `${messages.length}`,
});

export const inlineTools = new ToolEnv({
  dataset: streamSums,
  setup: () => ({ notes: new Map<string, number>() }),
  tools: {
    note: {
      description: "Keeps a number.",
      inputSchema: z.object({ key: z.string(), value: z.number().default(0) }),
      execute: (args, { state, answer }) => [
        exactly<{ key: string; value: number }>()(args),
        exactly<Map<string, number>>()(state.notes),
        exactly<number>()(answer),
      ],
    },
    finish: { description: "Ends.", execute: (_args, { state, stop }) => stop(exactly<number>()(state.notes.size)) },
    wrong: {
      description: "Reads an argument that it has not got.",
      inputSchema: z.object({ key: z.string() }),
      // @ts-expect-error The schema has no such key.
      execute: ({ value }) => value,
    },
  },
  rubric: { kept: ({ state }) => exactly<number>()(state.notes.size) },
});

export const onlyBareTools = new ToolEnv({ tools: { now: { description: "The time.", execute: () => Date.now() } } });

export const judged = new SingleTurnEnv({
  models: ["judge", "user"],
  rubric: {
    verdict: async ({ models, text, prompt }) => {
      const { client, model } = models.judge;
      const reply = await client.chat.completions.create({
        model,
        messages: [...prompt, { role: "user", content: text }],
        temperature: 0,
      });
      return exactly<string | null>()(reply.choices[0].message.content);
    },
    // @ts-expect-error The environment does not name this model.
    unnamed: ({ models }) => models.critic.model === "",
  },
});

export const mistakes = [
  // @ts-expect-error A score is a number, a boolean or null.
  new SingleTurnEnv({ rubric: { text: ({ text }) => text } }),
  // @ts-expect-error A score must be returned.
  new SingleTurnEnv({ rubric: { nothing: () => {} } }),
  // @ts-expect-error Without setup there is no state.
  new SingleTurnEnv({ rubric: { state: ({ state }) => state.count } }),
  // @ts-expect-error No models are named.
  new SingleTurnEnv({ rubric: { judge: ({ models }) => models.judge.model === "" } }),
  // @ts-expect-error There is no such option.
  new SingleTurnEnv({ system_prompt: "Hello." }),
  // @ts-expect-error A builder is needed, so that the rows are read on the worker.
  new SingleTurnEnv({ dataset: streamSums() }),
  // @ts-expect-error respond is required.
  new MultiTurnEnv({}),
  // @ts-expect-error respond must return something.
  new MultiTurnEnv({ respond: () => {} }),
  // @ts-expect-error An input schema is a schema, and not the name of a type.
  new ToolEnv({ tools: { a: { description: "", inputSchema: "object", execute: () => "" } } }),
];
