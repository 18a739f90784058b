import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { RollpoolError } from "../../index.js";

/** A file starts with a canary and a rule, which are no part of the prompt. */
const CANARY = /^[^\n]*\n-{3,}\n/;
/** An example's reply, up to the next question. */
const WORKED_REPLY = /\nA: .*?(?=\n\nQ: |$)/gs;
/** The sentence that opens the examples' replies, and so the model's. */
const LEAD = /\nA: [^\n]*?\./;
const RESULT = /^.*answer is ([^\n]*?)\.?\s*$/s;

/** Reads a task's file of worked examples, and gives what puts a question after them as the paper did. */
export async function readFewShotPrompt(
  folder: string,
  task: string,
  chainOfThought: boolean,
): Promise<(input: string) => string> {
  const path = join(folder, `${task}.txt`);
  const refusal = (why: string, cause?: unknown): RollpoolError =>
    new RollpoolError("DATASET_FAILED", `cotPrompts must be the authors' cot-prompts folder, but ${path} ${why}.`, {
      cause,
    });
  const text = await readFile(path, "utf8").catch((cause: unknown) => {
    throw refusal("cannot be read", cause);
  });
  const worked = text.replaceAll("\r\n", "\n").replace(CANARY, "").trim();
  const lead = LEAD.exec(worked)?.[0];
  if (lead === undefined) throw refusal('has no example with a line that starts "A: "');
  if (chainOfThought) return (input) => `${worked}\n\nQ: ${input}${lead}`;

  const direct = worked.replace(WORKED_REPLY, (reply) => {
    const result = RESULT.exec(reply)?.[1];
    if (result === undefined) throw refusal('has an example that does not end with "answer is" and its answer');
    return `\nA: ${result}`;
  });
  return (input) => `${direct}\n\nQ: ${input}\nA:`;
}
