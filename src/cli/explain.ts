import { causeOf, messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { isOwnFrame } from "../core/own-frames.js";
import { UsageError } from "./usage-error.js";
import { wordMessage } from "./word-message.js";

const THROWN_BY_ENVIRONMENT = new Set(["ENV_LOAD_FAILED", "DATASET_FAILED"]);
const PYTHON_TRACEBACK = /Traceback \(most recent call last\):\n.*/s;
const RUNTIME_FRAME = /\bnode:|node_modules[\\/]jiti[\\/]|\((<anonymous>|index \d+)\)/;

/** One message for a failure. Where the environment's code threw, it ends with that code's frames. */
export function explain(error: unknown, verbose: boolean): string {
  if (error instanceof UsageError) return error.message;
  if (!RollpoolError.is(error)) return textProperty(error, "stack") ?? messageOf(error);
  const code = verbose ? ` (${error.code})` : "";
  return [`${wordMessage(error)}${code}`, ...framesToShow(error, verbose)].join("\n");
}

function framesToShow(error: RollpoolError, verbose: boolean): string[] {
  const stack = error.stack?.includes("\nCaused by: ") ? error.stack : textProperty(causeOf(error), "stack");
  const traceback = PYTHON_TRACEBACK.exec(stack ?? "")?.[0];
  if (traceback && (verbose || THROWN_BY_ENVIRONMENT.has(error.code))) return [traceback];
  const frames = (stack ?? error.stack ?? "").split("\n").filter((line) => /^\s+at /.test(line));
  if (verbose || error.code === "INTERNAL") return frames;
  if (!THROWN_BY_ENVIRONMENT.has(error.code)) return [];
  return frames.filter((frame) => !isOwnFrame(frame) && !RUNTIME_FRAME.test(frame));
}
