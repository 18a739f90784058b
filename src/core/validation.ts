import { inspect } from "node:util";
import { z } from "zod";
import { type ErrorCode, RollpoolError } from "./errors.js";
import { formatPath } from "./json.js";
import { isSecretName } from "./redact.js";
import { type MessageText, option, words } from "./wording.js";

/** Parses outside input, or throws one error that names each wrong part, what it allows and what it got. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, subject: MessageText): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new RollpoolError(code, words`${subject}: ${explainIssues(schema, value, parsed.error.issues)}`);
}

/**
 * Like `validate`, for options that the command's flags also set. When every fault lies in one option, the error
 * carries that option, and the command names its flag in place of `subject`.
 */
export function validateOptions<T>(schema: z.ZodType<T>, options: unknown, subject: string): T {
  const parsed = schema.safeParse(options);
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  const [name, ...others] = new Set(issues.map((issue) => issue.path[0]));
  const lead = typeof name === "string" && others.length === 0 ? option(name, subject) : subject;
  throw new RollpoolError("INVALID_OPTIONS", words`${lead}: ${explainIssues(schema, options, issues)}`);
}

export const MAX_ISSUES = 5;

/** Writes a sentence for each of the first few issues that zod found. */
export function explainIssues(schema: z.ZodType, value: unknown, issues: readonly z.core.$ZodIssue[]): string {
  return issues
    .slice(0, MAX_ISSUES)
    .map((issue) => explainIssue(schema, value, issue))
    .join(" ");
}

function explainIssue(schema: z.ZodType, value: unknown, issue: z.core.$ZodIssue): string {
  if (issue.code === "unrecognized_keys") {
    const known = keysAt(schema, issue.path);
    return issue.keys.map((key) => `Unknown "${formatPath([...issue.path, key])}".${suggest(key, known)}`).join(" ");
  }
  const where = formatPath(issue.path);
  const given = issue.path.reduce<unknown>((parent, key) => Reflect.get(Object(parent), key), value);
  const isSecret = issue.path.some((key) => key === "headers" || isSecretName(String(key)));
  const canShow = !isSecret && typeof given !== "object" && given !== undefined;
  const got = canShow ? ` (got ${preview(given)})` : "";
  const message = issue.message.replace(/^Invalid input: /, "");
  if (where === "") return `${message}${got}.`;
  const continuesSentence = /^(must|is) /.test(message);
  return `${where}${continuesSentence ? " " : ": "}${message}${got}.`;
}

/** Shows any value on one short line, for a message. */
export function preview(value: unknown): string {
  return inspect(value, { depth: 1, maxStringLength: 60, maxArrayLength: 5, breakLength: Number.POSITIVE_INFINITY });
}

/** The keys that the object at `path` may have, or none if the schema has no object there. */
function keysAt(root: z.ZodType, path: readonly PropertyKey[]): string[] {
  let schema = unwrap(root);
  for (const key of path) {
    if (schema instanceof z.ZodRecord) schema = unwrap(schema.valueType);
    else if (schema instanceof z.ZodArray) schema = unwrap(schema.element);
    else if (schema instanceof z.ZodObject) schema = unwrap(schema.shape[String(key)]);
    else return [];
  }
  return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
}

/** Looks through the wrappers that make a schema optional, give it a default or prepare its input. */
function unwrap(schema: unknown): unknown {
  if (schema instanceof z.ZodPipe) return unwrap(schema.out);
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return unwrap(schema.unwrap());
  }
  return schema;
}

/** A sentence that offers the nearest known name, or else all of them. It starts with a space. */
export function suggest(given: string, known: readonly string[]): string {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");
  const ranked = known.map((name) => ({ name, distance: editDistance(plain(given.slice(0, 80)), plain(name)) }));
  const [nearest] = ranked.sort((a, b) => a.distance - b.distance);
  if (nearest === undefined) return "";
  const isNear = nearest.distance <= Math.min(2, given.length / 2);
  return isNear ? ` Did you mean "${nearest.name}"?` : ` Known: ${known.join(", ")}.`;
}

function editDistance(a: string, b: string): number {
  let previous = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let row = 0; row < a.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < b.length; column++) {
      const replaced = (previous[column] ?? 0) + (a[row] === b[column] ? 0 : 1);
      current.push(Math.min(replaced, (previous[column + 1] ?? 0) + 1, (current[column] ?? 0) + 1));
    }
    previous = current;
  }
  return previous[b.length] ?? 0;
}

export function wholeNumber(min: number, max?: number): z.ZodNumber {
  const error = `must be a whole number ${max === undefined ? `of ${min} or more` : `from ${min} to ${max}`}`;
  return z.number({ error }).refine((n) => Number.isSafeInteger(n) && n >= min && n <= (max ?? n), { error });
}

/** Node fires a timer at once if its delay is longer than this. */
const MAX_TIMER_MS = 2 ** 31 - 1;
const durationError = `must be above 0 and at most ${MAX_TIMER_MS} milliseconds`;
export const durationMs = z
  .number({ error: durationError })
  .refine((ms) => ms > 0 && ms <= MAX_TIMER_MS, durationError);

export function functionOf<T>(): z.ZodType<T> {
  return z.custom<T>((value) => typeof value === "function", "must be a function");
}
