import type { Message } from "../../index.js";

interface Solved {
  question: string;
  solution: string | undefined;
}

/** A baseline that replies with the dataset's own solution. A baseline is not given the row, so it finds it by its question. */
export function referenceBaseline(read: () => Promise<Solved[]>): (turn: { messages: Message[] }) => Promise<string> {
  let solutions: Map<unknown, string | undefined> | undefined;
  let reading: Promise<Solved[]> | undefined;
  return async ({ messages }) => {
    reading ??= read().catch((thrown: unknown) => {
      reading = undefined;
      throw thrown;
    });
    const rows = await reading;
    solutions ??= new Map(rows.map(({ question, solution }) => [question, solution]));
    const solution = solutions.get(messages.at(-1)?.content);
    if (solution === undefined) throw new Error("The dataset has no solution to this problem.");
    return solution;
  };
}
