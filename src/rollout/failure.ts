import { causeOf, messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { isOwnFrame } from "../core/own-frames.js";
import { redactText } from "../core/redact.js";
import type { StoredResult } from "../records/result.js";

const MAX_MESSAGE_LENGTH = 8000;
const MAX_REASON_LENGTH = 65_536;

/** Returns an error's message without secrets, and cut to a length that a record can hold. */
export function cleanMessage(thrown: unknown, secrets: readonly string[]): string {
  const message = redactText(messageOf(thrown), secrets);
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH)}…` : message;
}

/** Returns a score's reason without secrets. A long one keeps both ends, since a verdict often comes last. */
export function cleanReason(given: string, secrets: readonly string[]): string {
  const reason = redactText(given, secrets);
  const excess = reason.length - MAX_REASON_LENGTH;
  if (excess <= 0) return reason;
  const half = MAX_REASON_LENGTH / 2;
  return `${reason.slice(0, half)}\n[${excess} characters left out]\n${reason.slice(-half)}`;
}

/** Returns a rollout's `error`. Its stack ends where our code called the environment's, so it is the same on any back end. */
export function recordError(error: RollpoolError, secrets: readonly string[]): NonNullable<StoredResult["error"]> {
  const record = { code: error.code, message: cleanMessage(error, secrets) };
  const cause = causeOf(error);
  const traceback = textProperty(cause, "traceback");
  if (traceback) return { ...record, stack: redactText(traceback, secrets) };
  const frames = (textProperty(cause, "stack") ?? "").split("\n").filter((line) => /^\s+at /.test(line));
  const end = frames.findIndex(isOwnFrame);
  const beforeOurCode = end < 0 ? frames : frames.slice(0, end);
  const environmentFrames = beforeOurCode.filter((frame) => !frame.includes("node:internal"));
  if (environmentFrames.length === 0 || RollpoolError.is(cause)) return record;
  return { ...record, stack: redactText(environmentFrames.join("\n"), secrets) };
}
