import { inspect } from "node:util";
import { z } from "zod";
import { type MessageText, Wording, withMessage, wordingOf, words } from "./wording.js";

export type ErrorCode =
  | "INVALID_OPTIONS"
  | "INVALID_INPUT"
  | "INVALID_ENV"
  | "ENV_NOT_FOUND"
  | "ENV_LOAD_FAILED"
  | "DATASET_FAILED"
  | "DATASET_EMPTY"
  | "DATASET_MISMATCH"
  | "MODEL_AUTH"
  | "MODEL_QUOTA"
  | "MODEL_NOT_FOUND"
  | "MODEL_UNAVAILABLE"
  | "MODEL_ERROR"
  | "CONTEXT_OVERFLOW"
  | "ENV_ERROR"
  | "AGENT_FAILED"
  | "TOOL_FAILED"
  | "SANDBOX_FAILED"
  | "SANDBOX_DESTROYED"
  | "SANDBOX_FILE_FAILED"
  | "INVALID_TASK"
  | "UNSUPPORTED_TASK"
  | "BUILD_FAILED"
  | "NO_BASELINE"
  | "REWARD_FAILED"
  | "NOT_JSON"
  | "LIMIT_EXCEEDED"
  | "TIMEOUT"
  | "WORKER_CRASHED"
  | "WORKER_STALLED"
  | "STARTUP_TIMEOUT"
  | "NO_WORKERS"
  | "PROTOCOL_ERROR"
  | "HOST_UNAVAILABLE"
  | "HOST_REFUSED"
  | "HOST_CHANGED"
  | "NO_NODES"
  | "NODE_MISMATCH"
  | "MISSING_PACKAGE"
  | "INVALID_PLAN"
  | "PLAN_DRIFT"
  | "CAPACITY_REACHED"
  | "SESSION_LOST"
  | "NO_EPISODE"
  | "ACTION_REFUSED"
  | "NO_USABLE_GROUPS"
  | "CANCELLED"
  | "DEADLINE_EXCEEDED"
  | "COST_LIMIT_REACHED"
  | "COST_UNKNOWN"
  | "CLOSED"
  | "RUN_EXISTS"
  | "RUN_LOCKED"
  | "RUN_MISMATCH"
  | "RUN_UNREADABLE"
  | "SAVE_FAILED"
  | "STATE_NOT_SAVED"
  | "REPLAY_DIVERGED"
  | "INTERNAL";

const MARKER = Symbol.for("rollpool.error");

/** The error of every rejected call. Tell errors apart by `code`, never by their text. */
export class RollpoolError extends Error {
  /** Later releases add codes, so handle one that you do not know. */
  readonly code: ErrorCode | (string & {});
  /** Where the finished part of an interrupted run was saved. */
  declare runDir?: string;

  constructor(code: ErrorCode | (string & {}), message: string, options?: { cause?: unknown });
  /** @internal A message that names an option is given in parts, so that the command can word it. */
  constructor(code: ErrorCode | (string & {}), message: MessageText, options?: { cause?: unknown });
  constructor(code: ErrorCode | (string & {}), message: MessageText, options?: { cause?: unknown }) {
    super(String(message), options);
    if (message instanceof Wording) withMessage(this, message);
    this.name = code === "CANCELLED" ? "AbortError" : "RollpoolError";
    this.code = code;
    Object.defineProperty(this, MARKER, { value: true });
  }

  /** Unlike `instanceof`, this also knows the errors of another installed copy. */
  static is(value: unknown): value is RollpoolError {
    return typeof value === "object" && value !== null && MARKER in value;
  }
}

const partSchema = z.object({
  text: z.string(),
  option: z.string().optional(),
  hint: z.string().optional(),
  value: z.string().optional(),
});

export const errorRecordSchema = z.object({
  name: z.string(),
  code: z.string().nullable(),
  message: z.string(),
  /** `message` in parts, if it names an option or has a hint. An earlier release neither sends nor reads this. */
  parts: z.array(partSchema).optional(),
  stack: z.string().nullable(),
  get cause() {
    return errorRecordSchema.nullable();
  },
});
/** An error as it is sent from a worker, a host or a node. */
export type ErrorRecord = z.infer<typeof errorRecordSchema>;

const MAX_CAUSES = 8;

/** Reads one property of whatever was thrown. Returns null unless the property is a string. */
export function textProperty(value: unknown, key: string): string | null {
  const found: unknown = typeof value === "object" && value !== null ? Reflect.get(value, key) : undefined;
  return typeof found === "string" ? found : null;
}

export function causeOf(value: unknown): unknown {
  return typeof value === "object" && value !== null && "cause" in value ? value.cause : undefined;
}

/** A message that is never empty, for any thrown value other than an empty string. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown === "string") return thrown;
  const message = textProperty(thrown, "message");
  if (message === null) return inspect(thrown, { breakLength: Number.POSITIVE_INFINITY });
  return message || textProperty(thrown, "code") || textProperty(thrown, "name") || "Error";
}

/** Like `messageOf`, but one of our own errors keeps its parts. */
function messageTextOf(thrown: unknown): MessageText {
  return RollpoolError.is(thrown) && thrown.message ? wordingOf(thrown) : messageOf(thrown);
}

/** Returns a `RollpoolError` unchanged. Anything else becomes the cause of a new error with this code and lead-in. */
export function wrapError(thrown: unknown, code: ErrorCode, leadIn: string): RollpoolError {
  if (RollpoolError.is(thrown)) return thrown;
  return new RollpoolError(code, `${leadIn}: ${messageOf(thrown)}`, { cause: thrown });
}

export function toErrorRecord(thrown: unknown, depth = 0): ErrorRecord {
  const cause = causeOf(thrown);
  const message = messageTextOf(thrown);
  return {
    name: textProperty(thrown, "name") ?? "Error",
    code: textProperty(thrown, "code"),
    message: String(message),
    ...(message instanceof Wording && !message.isPlain && { parts: [...message.parts] }),
    stack: textProperty(thrown, "stack"),
    cause: cause === undefined || depth >= MAX_CAUSES ? null : toErrorRecord(cause, depth + 1),
  };
}

export function fromErrorRecord(record: ErrorRecord): RollpoolError {
  const wording = new Wording(record.parts ?? []);
  const message = String(wording) === record.message ? wording : record.message;
  const error = new RollpoolError(record.code ?? "INTERNAL", message, causeOption(record));
  if (record.stack !== null) error.stack = record.stack;
  return error;
}

/** Rebuilds the chain of causes, as the `options` argument of an error's constructor. */
function causeOption({ cause }: ErrorRecord): { cause: Error } | undefined {
  if (cause === null) return undefined;
  const { name, code, stack } = cause;
  const error = new Error(cause.message, causeOption(cause));
  error.name = name;
  if (code !== null) Object.assign(error, { code });
  error.stack = stack ?? `${name}: ${cause.message}`;
  return { cause: error };
}

/** Makes an error whose own stack leads to the code that threw, and not only to the place that caught it. */
export function failedBecause(code: ErrorCode, leadIn: string, cause: unknown): RollpoolError {
  const error = new RollpoolError(code, words`${leadIn}: ${messageTextOf(cause)}`, { cause });
  const stack = textProperty(cause, "stack");
  if (stack !== null) error.stack = `${error.name}: ${error.message}\nCaused by: ${stack}`;
  return error;
}

export function cancelled(reason?: unknown): RollpoolError {
  if (reason === undefined) return new RollpoolError("CANCELLED", "The call was cancelled.");
  return new RollpoolError("CANCELLED", `The call was cancelled: ${messageOf(reason)}`, { cause: reason });
}

export function closed(): RollpoolError {
  return new RollpoolError("CLOSED", "The environment is closed. Load it again to run more.");
}

/** The error for a dataset whose rows changed between two builds. */
export function readDifferently(): RollpoolError {
  return new RollpoolError(
    "DATASET_MISMATCH",
    "The dataset gave other rows when it was built again. Its builder must give the same rows in the same order each time: seed whatever is random, return a new iterable on each call, and leave its files alone during a run.",
  );
}
