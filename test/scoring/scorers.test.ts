import { parsers, scorers } from "rollpool";
import { expect, test } from "vitest";

test.each([
  [" PARIS. ", "Paris", 1],
  ['**"Paris"!**', "paris", 1],
  ["(Paris)", "Paris", 1],
  ["cafe\u0301", "Café", 1],
  ["NYC", ["New York", "NYC"], 1],
  ["New\u00a0York", "New York", 1],
  ["New  York\u200b", "New\u202fYork", 1],
  ["Jean\u2011Paul", "Jean-Paul", 1],
  ["ＮＹＣ", "NYC", 1],
  ["x²", "x2", 0],
  ["NewYork", "New York", 0],
  ["7", 7, 1],
  ["0", 0, 1],
  ["False", false, 1],
  ["?", "?", 1],
  ["!", "?", 0],
  ["It is Paris", "Paris", 0],
  ["<think>Paris", "Paris", 0],
  ["", "Paris", 0],
  ["7", "007", 0],
  ["-5", "5", 0],
  [".5", "5", 0],
  ["314", "3.14", 0],
  ["C", "C#", 0],
  ["A", "A*", 0],
  ["(0, 1)", "[0, 1]", 0],
])("exact: %j for %j scores %d", (text, answer, score) => {
  expect(scorers.exact()({ text, answer })).toBe(score);
});

test.each([
  ["It is new\nYork, I think.", "New York", 1],
  ["It is 7.", "7", 1],
  ["It is -7", "-7", 1],
  ["Use C++.", "C++", 1],
  ["首都是北京。", "北京", 1],
  ["Use C++.", "C", 0],
  ["A Parisian", "Paris", 0],
  ["17, 7.5, -7, 0.7 or 7,000", "7", 0],
  ["axb", "a.b", 0],
])("contains: %j for %j scores %d", (text, answer, score) => {
  expect(scorers.contains()({ text, answer })).toBe(score);
});

test.each(["exact", "contains", "f1"] as const)("%s takes no quadratic time over a million combining marks", (name) => {
  // Sorting these in one run would outlast the test's time limit many times over.
  const text = `a${"\u0301".repeat(500_000)}${"\u0316".repeat(500_000)}`;
  expect(scorers[name]()({ text, answer: "b" })).toBe(0);
});

test("parsers.number and parsers.choice give what those scorers find in a reply", () => {
  expect(parsers.number().parse("So $1,200.00.")).toBe("1200");
  expect(parsers.number({ parser: parsers.boxed(), decimalMark: "," }).parse("\\boxed{1,5} of 8")).toBe("1.5");
  expect(parsers.choice({ letters: "JKL" }).parse("Answer: l")).toBe("L");
  expect(parsers.choice().format({ text: "Who knows?", completion: [] })).toBe(0);
});

test("strict makes case and punctuation count", () => {
  for (const scorer of [scorers.exact, scorers.contains, scorers.regex]) {
    expect(["No", "no"].map((text) => scorer({ strict: true })({ text, answer: "No" }))).toEqual([1, 0]);
  }
});

test("regex takes answers as patterns, or finds the answer with its own, and keeps no state", () => {
  expect(["Grey", "green"].map((text) => scorers.regex()({ text, answer: "^gr[ae]y$" }))).toEqual([1, 0]);
  const score = scorers.regex({ pattern: /city: (\w+)/gy });
  const replies = ["city: Cusco, city: Lima", "so city: lima", "Lima"];
  expect(replies.map((text) => score({ text, answer: "Lima" }))).toEqual([1, 1, 0]);
});

test.each([
  ["So $1,200.00.", 1200, {}, 1],
  ["1 200", "1,200", {}, 1],
  ["1,00,000", 100000, {}, 1],
  ["1.200,5", "1200,5", { decimalMark: "," }, 1],
  ["1,125", 1.125, { decimalMark: "," }, 1],
  ["−$2", "-2", {}, 1],
  ["3-5", 5, {}, 1],
  ["18 cm^2", 18, {}, 1],
  ["18 yd^2", 18, {}, 1],
  ["18 m2", 18, {}, 1],
  [String.raw`18 \text{ m s}^{-1}`, 18, {}, 1],
  ["It is 18\nin m^2", 18, {}, 1],
  ["１８", 18, {}, 1],
  ["১৮", "18", {}, 1],
  ["18", "١٨", {}, 1],
  ["𝟙𝟠", 18, {}, 1],
  ["－１，２００．５", -1200.5, {}, 1],
  ["١٢٫٥", 12.5, {}, 1],
  ["共18，200个", 200, {}, 1],
  ["1,234,56", 56, {}, 0],
  ["9".repeat(310), "9".repeat(310), {}, 1],
  ["1", "9".repeat(310), { relativeTolerance: 0.1 }, 0],
  ["3/4", 0.75, {}, 1],
  ["It takes 2 1/2 hours.", 2.5, {}, 1],
  ["2 1/2", 0.5, {}, 0],
  ["2.5", "2 1/2", {}, 1],
  ["-2 1/4", -2.25, {}, 1],
  ["33 1/3%", "100/3", {}, 1],
  ["1 15/16", "1,9375", { decimalMark: "," }, 1],
  [String.raw`$\boxed{2\frac{1}{2}}$`, 2.5, {}, 1],
  [String.raw`12\,\dfrac{3}{4}`, 12.75, {}, 1],
  [String.raw`x\approx2\frac{1}{2}`, 2.5, {}, 1],
  [String.raw`3\frac{125}{250}`, 3.5, {}, 1],
  [String.raw`2\frac{3}{2}`, 11.5, {}, 0],
  [String.raw`1.5\frac{1}{2}`, 0.755, {}, 0],
  [String.raw`2 \frac{300}{200}`, 11.5, {}, 0],
  ["P_1 1/2", 0.5, {}, 1],
  ["12:30 1/2", 0.5, {}, 1],
  ["2 3/2", 1.5, {}, 1],
  ["2 + 1/2", 0.5, {}, 1],
  ["2\n1/2", 0.5, {}, 1],
  ["1/2 1/4", 0.25, {}, 1],
  ["0.2 1/4", 0.25, {}, 1],
  ["Q2 1/4", 0.25, {}, 1],
  ["1 200/300", 4, {}, 1],
  ["2 1/2.5", 0.4, {}, 1],
  ["2 1/2 times 4 is 10", 10, {}, 1],
  ["50%", "50%", {}, 1],
  ["0.0000001", 1e-7, {}, 1],
  [String.raw`1.5 \times 10^{3}`, 1500, {}, 1],
  [String.raw`\boxed{\frac{1}{2}} of 8`, ".5", { parser: parsers.boxed() }, 1],
  ["1.1", 1, { tolerance: 0.1 }, 1],
  ["1.11", 1, { tolerance: 0.1 }, 0],
  ["-101", -100, { relativeTolerance: 0.01 }, 1],
  ["-102", -100, { relativeTolerance: 0.01 }, 0],
  ["9007199254740993", "9007199254740992", {}, 0],
  ["1,5", [5, 15, 1.5], {}, 0],
  ["1/0", 0, {}, 0],
  [String.raw`\sqrt{2}`, 2, {}, 0],
  [String.raw`\frac{x}{2}`, 2, {}, 0],
  [String.raw`\sqrt 2`, 2, {}, 0],
  ["2^3", 3, {}, 0],
  ["none", 0, {}, 0],
] as const)("numeric: %j for %j with %j scores %d", (text, answer, options, score) => {
  expect(scorers.numeric(options)({ text, answer })).toBe(score);
});

test.each([
  ["The Eiffel Tower!", "eiffel tower", 1],
  ["tower tower tower", "eiffel tower", 0.4],
  ["red fox", ["dog", "red hen"], 0.5],
  ["A", "a", 1],
  ["北京市", "北京", 0.8],
  ["314", "3.14", 0],
  ["-5", "5", 0],
  ["...", "fox", 0],
])("f1: %j for %j scores %d", (text, answer, score) => {
  expect(scorers.f1()({ text, answer })).toBe(score);
});

test.each(Object.entries(scorers))("%s refuses a row with no usable answer, even for an empty reply", (_, scorer) => {
  for (const answer of [null, undefined, "", " ", [], [null], [["1"]], {}, Number.NaN]) {
    expect(() => scorer()({ text: "", answer })).toThrow(/row's answer must be/);
  }
});

test.each([
  ["numeric", "about 5"],
  ["numeric", "1,5"],
  ["choice", "Paris"],
  ["choice", 2],
  ["regex", "("],
  ["f1", "?"],
] as const)("%s refuses the answer %j", (name, answer) => {
  expect(() => scorers[name]()({ text: "", answer })).toThrow(/row's answer must be/);
});

test("mistakes in options are named", () => {
  expect(() => scorers.numeric({ tolerence: 1 } as never)).toThrow(/Did you mean "tolerance"/);
  expect(() => scorers.exact({ parser: parsers.boxed } as never)).toThrow(/such as parsers.boxed\(\)/);
  expect(() => scorers.exact({ text: "", completion: [] } as never)).toThrow(/write scorers.exact\(\)/);
});

test.each([
  ["18 ft.^2", "18"],
  ["18 m**2.", "18"],
  ["18 m<sup>2</sup>", "18"],
  ["It falls to –18", "-18"],
  ["Pages 3–18", "18"],
])("the last number of %j is %s", (text, number) => {
  expect(parsers.number().parse(text)).toBe(number);
});
