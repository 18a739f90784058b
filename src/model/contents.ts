// Tells whether a value would give the same JSON as it did earlier, without making that JSON.

/** A value's keys and leaves in order. Strings are shared, not copied, so long ones cost no more than short ones. */
export type Contents = readonly unknown[];

const ARRAY = Symbol("array");
const OBJECT = Symbol("object");
const END = Symbol("end");
/** Stands for a value whose JSON cannot be told from its keys, such as a date. It matches nothing. */
const UNKNOWN = Symbol("unknown");
const NO_MATCH = -1;

export function contentsOf(value: unknown, contents: unknown[] = []): Contents {
  if (Array.isArray(value)) {
    contents.push(ARRAY);
    for (const item of value) contentsOf(item, contents);
    contents.push(END);
  } else if (isPlainObject(value)) {
    contents.push(OBJECT);
    for (const key in value) {
      contents.push(key);
      contentsOf(value[key], contents);
    }
    contents.push(END);
  } else {
    const isPrimitive = value === null || (typeof value !== "object" && typeof value !== "function");
    contents.push(isPrimitive ? value : UNKNOWN);
  }
  return contents;
}

export function stillHolds(value: unknown, contents: Contents): boolean {
  return match(value, contents, 0) !== NO_MATCH;
}

/** Returns where the value's part of `contents` ends, if that starts at `start`. */
function match(value: unknown, contents: Contents, start: number): number {
  const first = contents[start];
  let at = start + 1;
  if (typeof value !== "object" || value === null) return first === value ? at : NO_MATCH;
  if (first === ARRAY && Array.isArray(value)) {
    for (const item of value) {
      at = match(item, contents, at);
      if (at === NO_MATCH) return NO_MATCH;
    }
  } else if (first === OBJECT && isPlainObject(value)) {
    for (const key in value) {
      at = contents[at] === key ? match(value[key], contents, at + 1) : NO_MATCH;
      if (at === NO_MATCH) return NO_MATCH;
    }
  } else {
    return NO_MATCH;
  }
  return contents[at] === END ? at + 1 : NO_MATCH;
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
