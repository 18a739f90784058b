// Stored runs depend on these values. If a test here fails, change the code, never the value.
import { expect, test } from "vitest";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { groupSeed, shuffledIndices } from "../../dist/src/records/identity.js";
import { checkRow } from "../../dist/src/records/input.js";

test("a group's seed is pinned", () => {
  expect([groupSeed(0, null, 0), groupSeed(0, null, "0"), groupSeed(7, "maths", 12)]).toEqual([
    606160563, 854779630, 59360182,
  ]);
});

test.each([
  { question: "2+2?", answer: "4", a: 1, b: [true, null] },
  { prompt: "2+2?", answer: "4", info: { b: [true, null], a: 1 }, example_id: 9, task: "t", source: "s" },
  { prompt: [{ role: "user", content: "2+2?" }], answer: "4", info: { a: 1 }, b: [true, null] },
])("input_hash is pinned, and covers only content (%#)", (row) => {
  expect(checkRow(row, 3, "row", limitsSchema.parse({})).hash).toBe("65ec7cd8c58c3b813d4f383a1cedad20");
});

test("the order of a shuffle is pinned, and a larger count extends a smaller one", () => {
  expect([...shuffledIndices(10, 10, 0)]).toEqual([6, 4, 5, 8, 2, 9, 1, 0, 7, 3]);
  expect([...shuffledIndices(10, 3, 0)]).toEqual([6, 4, 5]);
  expect([...shuffledIndices(1319, 5, 42)]).toEqual([814, 235, 450, 1039, 1143]);
});
