import { RollpoolError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { preview } from "../../core/validation.js";
import type { ModelHandle } from "../../records/context.js";
import { type Message, textOf } from "../../records/messages.js";
import { afterThinking } from "../thinking.js";
import type { Grade, Grading } from "./grading.js";
import { readVerdict } from "./verdict.js";

export interface Question {
  handle: ModelHandle;
  messages: Message[];
  samplingArgs: JsonObject | undefined;
  grading: Grading;
  /** All that the policy wrote or was told, in which it may have planted a verdict. */
  graded: string;
}

export interface Judgement extends Grade {
  reasoning: string;
}

/** An answer that is no longer than this has room for a verdict, and none for a reason. */
const MAX_BARE_VERDICT_LENGTH = 30;

/** Asks for a verdict, and once more if the first is unclear. */
export async function askJudge(question: Question): Promise<Judgement> {
  const { messages, grading, graded } = question;
  const first = await complete(question, messages);
  const said = visibleText(first);
  const grade = readVerdict(said, grading, graded);
  if (grade) return { ...grade, reasoning: reasoningOf(first) };

  const followUp: Message[] = [
    { role: "assistant", content: said },
    { role: "user", content: `Your verdict is unclear. Give it now, as one line and nothing else: ${grading.form}.` },
  ];
  // Some servers refuse an empty message, so a judge that said nothing gets the same request again.
  const second = await complete(question, said ? [...messages, ...followUp] : messages);
  const secondGrade = readVerdict(visibleText(second), grading, graded);
  if (secondGrade) return { ...secondGrade, reasoning: `${reasoningOf(first)}\n\n${reasoningOf(second)}`.trim() };
  const lastLine = preview(visibleText(second).split("\n").at(-1));
  const message = `The judge was asked twice, and its last line must be ${grading.form} (got ${lastLine}).`;
  throw new RollpoolError("REWARD_FAILED", message);
}

async function complete({ handle, samplingArgs }: Question, messages: Message[]): Promise<Message> {
  const [choice] = (await handle.client.chat.completions.create({ ...samplingArgs, messages })).choices;
  if (choice.finish_reason === "length") {
    throw new RollpoolError("REWARD_FAILED", "The judge was cut off by its length limit. Raise it in samplingArgs.");
  }
  return choice.message;
}

function visibleText(reply: Message): string {
  return afterThinking(textOf(reply)).trim();
}

/** A reasoning model may give all its reasons in its thinking. */
function reasoningOf(reply: Message): string {
  const said = visibleText(reply);
  if (said.length > MAX_BARE_VERDICT_LENGTH) return said;
  const parts = [reply.reasoning_content ?? reply.reasoning ?? "", ...textOf(reply).split(/<\/?think>/)];
  return parts.flatMap((part) => part.trim() || []).join("\n\n");
}
