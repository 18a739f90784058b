// What crosses to and from a Python process, as lines of JSON. workers/python/rollpool_worker/channel.py is the other end.
import { RollpoolError } from "../../core/errors.js";
import { redactText, secretVariables } from "../../core/redact.js";

export type ToPython =
  | { op: "call"; id: number; method: string; args: object }
  | { op: "cancel"; id: number }
  // These two settle a question.
  | { op: "answer"; id: number; value: unknown }
  | { op: "refusal"; id: number; code: string; message: string };

export type FromPython =
  | { op: "result"; id: number; value: unknown }
  | { op: "error"; id: number; error: PythonFault }
  | { op: "ask"; id: number; call: number; value: unknown };

/** A refusal has one of our codes, and any other exception has a traceback. */
export interface PythonFault {
  code: string | null;
  message: string;
  traceback: string | null;
}

/** An exception of the environment's Python code. */
class PythonError extends Error {
  override readonly name = "PythonError";
  /** A result records this as its error's stack. */
  readonly traceback: string;

  constructor(message: string, traceback: string) {
    super(message);
    this.traceback = traceback;
    this.stack = traceback;
  }
}

/** Python code reads its keys from variables, and may put them in a message. */
export function toError({ code, message, traceback }: PythonFault): Error {
  const secrets = secretVariables();
  const text = redactText(message, secrets);
  return code === null ? new PythonError(text, redactText(traceback ?? "", secrets)) : new RollpoolError(code, text);
}
