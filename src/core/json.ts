import { types } from "node:util";
import { z } from "zod";
import { RollpoolError } from "./errors.js";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// These schemas look only at the top level: their input comes from JSON.parse or toJson, so all of it is JSON already.
export const jsonSchema = z.custom<Json>((value) => value !== undefined, "expected a JSON value");
export const jsonObjectSchema = z.custom<JsonObject>(isObject, "expected an object");

export function isObject(value: Json | undefined): value is JsonObject;
export function isObject(value: unknown): value is Record<string, unknown>;
export function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function parseJson(text: string): Json {
  return JSON.parse(text);
}

export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Sets an own property, also for the key `__proto__`. */
export function setOwn<T>(target: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

export const DEFAULT_MAX_DEPTH = 200;

/**
 * Copies a value as JSON data. It converts as `JSON.stringify` does where that keeps the meaning (`toJSON`,
 * `undefined`, class instances), turns typed arrays into arrays, and refuses what would change silently.
 */
export function toJson(value: unknown, name: string, maxDepth = DEFAULT_MAX_DEPTH): Json {
  const path: (string | number)[] = [];
  const ancestors: object[] = [];
  const refuse = (what: string): RollpoolError =>
    new RollpoolError("NOT_JSON", `${formatPath([name, ...path])} is ${what}, which JSON cannot hold.`);

  function convert(given: unknown): Json {
    const item = hasToJson(given) ? given.toJSON() : given;
    if (typeof item === "string" || typeof item === "boolean") return item;
    if (item === null && types.isDate(given)) throw refuse("an invalid date");
    if (item === null || item === undefined) return null;
    if (typeof item === "number") {
      if (!Number.isFinite(item)) throw refuse(String(item));
      // JSON has no negative zero, so -0 becomes 0.
      return item === 0 ? 0 : item;
    }
    if (typeof item !== "object") throw refuse(`a ${typeof item}`);
    if (ancestors.includes(item)) throw refuse("a circular reference");
    if (path.length >= maxDepth) {
      throw new RollpoolError("LIMIT_EXCEEDED", `${name} is nested deeper than ${maxDepth} levels (limits.maxDepth).`);
    }
    ancestors.push(item);
    const copy = isList(item) ? Array.from(item, convertChild) : convertObject(item);
    ancestors.pop();
    return copy;
  }

  function convertChild(item: unknown, key: string | number): Json {
    path.push(key);
    const copy = convert(item);
    path.pop();
    return copy;
  }

  function convertObject(item: object): JsonObject {
    const tag = Object.prototype.toString.call(item);
    if (tag !== "[object Object]" && tag !== "[object Module]") throw refuse(`a value of type ${tag.slice(8, -1)}`);
    const copy: JsonObject = {};
    for (const [key, entry] of Object.entries(item)) {
      if (entry !== undefined) setOwn(copy, key, convertChild(entry, key));
    }
    return copy;
  }

  return convert(value);
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof value === "object" && value !== null && "toJSON" in value && typeof value.toJSON === "function";
}

function isList(value: object): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
}

/** Writes a path as code would, such as `info.tags[2]`. */
export function formatPath(path: readonly PropertyKey[]): string {
  const segments = path.map((key, index) => {
    if (typeof key === "number") return `[${key}]`;
    return index === 0 ? String(key) : `.${String(key)}`;
  });
  return segments.join("");
}

/** Makes a deep copy of JSON data. It is several times quicker than `structuredClone` on small values. */
export function cloneJson<T>(value: T): T;
export function cloneJson(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(cloneJson);
  if (!isObject(value)) return value;
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value)) setOwn(copy, key, cloneJson(value[key]));
  return copy;
}

/** Whether `copy` is still what `cloneJson` made of `value`. It is several times quicker than `isDeepStrictEqual`. */
export function isCloneOf(copy: unknown, value: unknown): boolean {
  if (Array.isArray(value)) {
    if (!Array.isArray(copy) || copy.length !== value.length) return false;
    return value.every((item, index) => isCloneOf(copy[index], item));
  }
  if (!isObject(value)) return copy === value;
  if (!isObject(copy) || Object.getPrototypeOf(copy) !== Object.prototype) return false;
  const keys = Object.keys(value);
  return keys.length === Object.keys(copy).length && keys.every((key) => isCloneOf(copy[key], value[key]));
}

/** JSON text with sorted keys, so that equal data gives equal text. Stored hashes depend on it. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  const members = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(",")}}`;
}

/** Follows own keys into nested objects and lists. Returns undefined if one of them is not there. */
export function valueAt(root: unknown, path: readonly string[]): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = Reflect.get(value, key);
  }
  return value;
}
