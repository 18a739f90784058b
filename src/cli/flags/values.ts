// Readers of flag values. They use no zod, so that --help and a typing mistake cost no time.
import { Option } from "commander";
import type { JsonObject } from "../../core/json.js";
import { UsageError } from "../usage-error.js";
import { fullName } from "./names.js";

/** Returns the value, or calls `refuse` with the rest of a sentence that starts with the flag. */
export type Reader<T> = (text: string, refuse: (why: string) => never, previous: T | undefined) => T;

/** An option whose refusals name it, and repeat its value only where the reader does. */
export function flag<T>(flags: string, description: string, read: Reader<T>): Option {
  const option = new Option(flags, description);
  const refuse = (why: string): never => {
    throw new UsageError(`${fullName(option)} ${why}.`);
  };
  return option.argParser<T | undefined>((text, previous) => read(text, refuse, previous));
}

export const text: Reader<string> = (given, refuse) => (given.trim() === "" ? refuse("must not be empty") : given);

export function number(allowed: string, accepts: (value: number) => boolean = () => true): Reader<number> {
  return (given, refuse) => {
    const value = given.trim() === "" ? Number.NaN : Number(given);
    return Number.isFinite(value) && accepts(value) ? value : refuse(`must be ${allowed} (got "${given}")`);
  };
}

export function whole(min: number, max?: number): Reader<number> {
  return number(
    `a whole number ${max === undefined ? `of ${min} or more` : `from ${min} to ${max}`}`,
    (value) => Number.isSafeInteger(value) && value >= min && value <= (max ?? value),
  );
}

export const seed = number("a whole number", Number.isSafeInteger);

export const countOrAll = number(
  "a whole number of 1 or more, or -1 for all",
  (value) => value === -1 || (Number.isSafeInteger(value) && value >= 1),
);

/** Node's longest timer. */
const MAX_SECONDS = 2_147_483;
export const seconds = number(
  `a number of seconds above 0 and at most ${MAX_SECONDS}`,
  (value) => value > 0 && value <= MAX_SECONDS,
);

export function toMs(given: number | undefined): number | undefined {
  return given === undefined ? undefined : Math.max(1, Math.round(given * 1000));
}

export function oneOf(...choices: string[]): Reader<string> {
  return (given, refuse) =>
    choices.includes(given) ? given : refuse(`must be ${choices.join(" or ")} (got "${given}")`);
}

export const commaList: Reader<string[]> = (given, _refuse, previous = []) => [
  ...new Set([...previous, ...given.split(",").flatMap((item) => item.trim() || [])]),
];

export function jsonObject(example: string): Reader<JsonObject> {
  return (given, refuse) => {
    const wayOut = `Give an object in single quotes, such as '${example}'`;
    let value: JsonObject;
    try {
      value = JSON.parse(given);
    } catch (error) {
      // The parser's own message quotes the text, which may hold a key.
      const where = / at position \d+/.exec(String(error))?.[0] ?? "";
      return refuse(`is not valid JSON${where}. ${wayOut}`);
    }
    const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
    return isObject ? value : refuse(`is not a JSON object. ${wayOut}`);
  };
}
