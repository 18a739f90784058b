import { createContext, Script } from "node:vm";
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { preview, validate, wholeNumber } from "../../core/validation.js";
import { loadAlgebra, NEEDS_ALGEBRA } from "./symbolic.js";

export interface MathEqualOptions {
  /** The longest that one comparison may hold the thread. 1 to 60,000; default 2,000. Loading is not counted. */
  timeoutMs?: number;
}

const optionsSchema = z.strictObject({ timeoutMs: wholeNumber(1, 60_000).default(2000) });

/** In characters. A longer answer matches only the very same text. */
const MAX_LENGTH = 5000;

let runner: { script: Script; context: { work?: () => boolean } } | undefined;

/** The timeout of node:vm is the one way to stop synchronous work on this thread. */
function within(timeoutMs: number, work: () => boolean): boolean | "needs algebra" {
  runner ??= { script: new Script("work()"), context: createContext({}) };
  runner.context.work = work;
  try {
    return runner.script.runInContext(runner.context, { timeout: timeoutMs }) === true;
  } catch (thrown) {
    if (thrown === NEEDS_ALGEBRA) return "needs algebra";
    // Out of time, unreadable, or without a value: none of these shows the two to be equal.
    return false;
  }
}

const textOf = (answer: unknown): string =>
  typeof answer === "string" ? answer.trim() : Number.isFinite(answer) ? String(answer).replace("e", "E") : "";

/**
 * Whether two answers in LaTeX are mathematically the same. It is false when `given` is missing, or cannot be shown
 * equal in time. It rejects when `expected` is not text or a number, since that is no fault of the reply.
 */
export async function mathEqual(
  given: string | number | null | undefined,
  expected: unknown,
  options?: MathEqualOptions,
): Promise<boolean> {
  const { timeoutMs } = validate(optionsSchema, options ?? {}, "INVALID_OPTIONS", "The options of mathEqual");
  const [reply, answer] = [textOf(given), textOf(expected)];
  if (answer === "") {
    const message = `The expected answer must be LaTeX text or a number (got ${preview(expected)}). Give the row an "answer".`;
    throw new RollpoolError("INVALID_OPTIONS", message);
  }
  if (reply === answer) return true;
  if (reply === "" || reply.length > MAX_LENGTH || answer.length > MAX_LENGTH) return false;
  const { sameAnswer } = await import("./same-answer.js");
  const compare = (): boolean => sameAnswer(reply, answer);
  const started = performance.now();
  const verdict = within(timeoutMs, compare);
  if (verdict !== "needs algebra") return verdict;
  const leftMs = Math.max(1, Math.floor(timeoutMs - (performance.now() - started)));
  await loadAlgebra();
  return within(leftMs, compare) === true;
}
