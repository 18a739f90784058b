import { createContext, Script } from "node:vm";
import { z } from "zod";
import { failedBecause, messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { preview, validate, wholeNumber } from "../../core/validation.js";
import { NoValue, Undecided } from "./tree.js";

export interface MathEqualOptions {
  /** The longest that one comparison may hold the thread. 1 to 60,000; default 2,000. Loading is not counted. */
  timeoutMs?: number;
}

const optionsSchema = z.strictObject({ timeoutMs: wholeNumber(1, 60_000).default(2000) });

/** An answer with more characters than this matches only the very same text. */
const MAX_LENGTH = 5000;
/** An answer with no more characters than this cannot fill the stack, so an overflow on one is a bug. */
const SHALLOW_LENGTH = 300;

let runner: { script: Script; context: { work?: () => boolean } } | undefined;

/** Throws when time runs out. The timeout of node:vm is the one way to stop synchronous work on this thread. */
function runWithin(timeoutMs: number, work: () => boolean): boolean {
  runner ??= { script: new Script("work()"), context: createContext({}) };
  runner.context.work = work;
  return runner.script.runInContext(runner.context, { timeout: timeoutMs }) === true;
}

/** Whether a comparison threw because an answer is unreadable, has no value or is too costly, and not for a bug. */
function isFaultOfAnswer(thrown: unknown, longestLength: number): boolean {
  if (thrown instanceof Undecided || thrown instanceof NoValue) return true;
  if (textProperty(thrown, "code") === "ERR_SCRIPT_EXECUTION_TIMEOUT") return true;
  return longestLength > SHALLOW_LENGTH && messageOf(thrown).includes("Maximum call stack size exceeded");
}

/** The answer as text, which is empty if the answer is missing or is neither text nor a number. */
function textOf(answer: unknown): string {
  if (typeof answer === "string") return answer.trim();
  // With a small e, 2e-7 would be read as a product with Euler's number.
  return Number.isFinite(answer) ? String(answer).replace("e", "E") : "";
}

/**
 * Whether two answers in LaTeX are mathematically the same. It is false when `given` is missing, or cannot be shown
 * equal in time. It rejects when `expected` is not text or a number, or when the comparison itself fails, since
 * neither is a fault of the reply.
 */
export async function mathEqual(
  given: string | number | null | undefined,
  expected: unknown,
  options?: MathEqualOptions,
): Promise<boolean> {
  const { timeoutMs } = validate(optionsSchema, options ?? {}, "INVALID_OPTIONS", "The options of mathEqual");
  const reply = textOf(given);
  const answer = textOf(expected);
  if (answer === "") {
    const message = `The expected answer must be LaTeX text or a number (got ${preview(expected)}). Give the row an "answer".`;
    throw new RollpoolError("INVALID_OPTIONS", message);
  }
  if (reply === answer) return true;
  const longestLength = Math.max(reply.length, answer.length);
  if (reply === "" || longestLength > MAX_LENGTH) return false;
  const { sameAnswer } = await import("./same-answer.js");
  try {
    return runWithin(timeoutMs, () => sameAnswer(reply, answer));
  } catch (thrown) {
    if (isFaultOfAnswer(thrown, longestLength)) return false;
    throw failedBecause("INTERNAL", `mathEqual failed to compare ${preview(reply)} with ${preview(answer)}`, thrown);
  }
}
