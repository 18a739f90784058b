import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, cloneJson, toJson } from "../../dist/src/core/json.js";

const holds = (property: (value: unknown) => void) =>
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), (value) => void property(value)),
    { seed: 1, numRuns: 300 },
  );
const viaText = (value: unknown) => JSON.parse(JSON.stringify(value));

function reversed(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(reversed);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .map(([key, item]) => [key, reversed(item)])
      .reverse(),
  );
}

test("toJson gives what a trip through JSON text gives", () =>
  holds((value) => expect(toJson(value, "value")).toEqual(viaText(value))));

test("cloneJson keeps the data and its key order", () =>
  holds((value) => expect(JSON.stringify(cloneJson(value))).toBe(JSON.stringify(value))));

test("canonicalJson keeps the data and ignores key order", () =>
  holds((value) => {
    expect(JSON.parse(canonicalJson(value))).toEqual(viaText(value));
    expect(canonicalJson(reversed(value))).toBe(canonicalJson(value));
  }));

test.each([
  Number.POSITIVE_INFINITY,
  1n,
  Symbol("s"),
  () => 1,
  new Map(),
  /a/,
  new Error("e"),
  Promise.resolve(),
  new Date(Number.NaN),
])("%o is refused with its path", (bad) => {
  expect(() => toJson({ a: [bad] }, "row")).toThrow(/^row\.a\[0\] is /);
});

test("a cycle is refused, and a shared value is not", () => {
  const list: unknown[] = [];
  expect(toJson([list, list], "row")).toEqual([[], []]);
  list.push(list);
  expect(() => toJson(list, "row")).toThrow(/circular/);
});
