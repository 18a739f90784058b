import { expect, test } from "vitest";
import { CauseTally, causeKey } from "../../dist/src/analysis/view/portable/causes.js";

const keyOf = (message: string): string => causeKey({ code: "ENV_ERROR", message });

test.for([
  ["Row 3 took 1.5 s", "Row 1,412 took 20 s"],
  ["No order req_9fA3kkLm02 in /tmp/run-abcdef/x", "No order req_ZZtopqrstu in /tmp/run-ghijkl/x"],
  ["Job 550e8400-e29b-41d4-a716-446655440000 died", "Job f47ac10b-58cc-4372-a567-0e02b2c3d479 died"],
  ["No file for item-1 (q7)", "No file for item-22 (q108)"],
])("%s has the cause of %s", ([one = "", other = ""]) => {
  expect(keyOf(one)).toBe(keyOf(other));
});

test.for([
  ["The server answered 429", "The server answered 500"],
  ["HTTP 400", "HTTP 404"],
  ["It exited with code 1", "It exited with code 137"],
  ["Cannot read 'price'", "Cannot read 'name'"],
])("%s has another cause than %s", ([one = "", other = ""]) => {
  expect(keyOf(one)).not.toBe(keyOf(other));
});

test("causes that differ only deep in a long message show that difference", () => {
  const tally = new CauseTally<number>();
  const reasons = ["disk full", "disk full", "disk full", "no such table", "no such table", "bad token"];
  for (let row = 0; row < 72; row++) {
    const message = `Row ${row}: ${"the grader said this. ".repeat(30)}${reasons[row % 6]} ${"and that. ".repeat(40)}`;
    tally.add({ code: "REWARD_ERROR", message }, row);
  }
  expect(tally.causes()).toMatchObject([
    { count: 36, first: 0, text: expect.stringContaining("disk full") },
    { count: 24, first: 3, text: expect.stringContaining("no such table") },
    { count: 12, first: 5, text: expect.stringContaining("bad token") },
  ]);
  expect(Math.max(...tally.causes().map(({ text }) => text.length))).toBeLessThan(310);
});
