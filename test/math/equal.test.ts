import { execFileSync } from "node:child_process";
import { Decimal } from "decimal.js";
import fc from "fast-check";
import { Fraction } from "fraction.js";
import { mathEqual } from "rollpool";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { pairs } from "./pairs.js";

// Far more than any pair needs, so that a busy machine changes no verdict.
const patient = { timeoutMs: 60_000 };

test.for(pairs)("$given $verdict $expected, either way round", async ({ given, verdict, expected }) => {
  expect(["==", "!=", "~~"]).toContain(verdict);
  expect(await mathEqual(given, expected, patient)).toBe(verdict === "==");
  expect(await mathEqual(expected, given, patient)).toBe(verdict === "==");
});

test("letters commute only where they are a product", async () => {
  expect(await mathEqual("5 not", "5 ton")).toBe(false);
  expect(await mathEqual("f(2)", "2f")).toBe(false);
  expect(await mathEqual("f(1+1)", "f(2)", patient)).toBe(true);
  expect(await mathEqual("2abc", "2cba", patient)).toBe(true);
});

test("fractions of any size are equal exactly when their cross products are", async () => {
  const whole = fc.bigInt(1n, 10n ** 40n);
  const property = fc.asyncProperty(whole, whole, whole, fc.bigInt(0n, 1n), async (top, bottom, scale, error) => {
    const given = `\\frac{${top * scale + error}}{${bottom * scale}}`;
    expect(await mathEqual(given, `${top}/${bottom}`, patient)).toBe(error === 0n);
  });
  await fc.assert(property, { seed: 1 });
});

test("no rounding of a square root passes for it", async () => {
  for (let places = 1; places < 400; places += 13) {
    const square = 2n * 10n ** BigInt(2 * places);
    let root = square;
    while (root * root > square) root = (root + square / root) / 2n;
    expect(await mathEqual(`1.${String(root).slice(1)}`, "\\sqrt2", patient)).toBe(false);
  }
});

describe("an answer too costly to work out is wrong, and the next is judged as usual", () => {
  test.for([
    ["a tower of powers", "9^{9^{9^9}}"],
    ["a tower of irrational powers", "e^{e^{e^{e^e}}}"],
    ["a huge factorial", "1000000!"],
    ["a huge binomial", "\\binom{10^{9}}{10^{8}}"],
    ["a huge exponent", "1E999999999"],
    ["a huge angle", "\\sin(10^{9999})"],
    ["deep brackets", `${"(".repeat(2000)}7${")".repeat(2000)}`],
    ["a run of signs", `${"-".repeat(4001)}7`],
    ["megabytes of text", "1+".repeat(3_000_000)],
    ["many large steps", Array.from({ length: 200 }, (_, at) => `\\frac{9999!}{7^{30000}+${at}}`).join("+")],
  ])("%s", async ([, given]) => {
    expect(await mathEqual(given, "7", { timeoutMs: 300 })).toBe(false);
    expect(await mathEqual("\\ln 8", "3\\ln 2", patient)).toBe(true);
  });
});

test("a right answer that runs out of time is wrong", async () => {
  const given = `7${"+\\sin(\\sqrt3)-\\sin(\\sqrt3)".repeat(12)}`;
  expect(await mathEqual(given, "7", { timeoutMs: 1 })).toBe(false);
  expect(await mathEqual(given, "7", patient)).toBe(true);
});

test.for([
  ["9^{9^9}+x", "x+9^{9^9}", true],
  ["2(9^{9^9}+x)", "2x+2\\cdot9^{9^9}", true],
  ["-(x-10^{10^{10}})", "10^{10^{10}}-x", true],
  ["9^{9^9}+x", "x-9^{9^9}", false],
  ["9^{9^9}+1", "9^{9^9}", false],
  ["(9^{9^9}-9^{9^9})\\cdot\\frac10", "x-x", false],
] as const)("%s and %s, too large to work out, are compared as polynomials", async ([given, expected, verdict]) => {
  expect(await mathEqual(given, expected, patient)).toBe(verdict);
});

test.for(["\\frac10", "0^{-1}", "\\ln0", "\\tan\\frac\\pi2", "\\arcsin2", "\\frac{1}{", "\\oint"])(
  "%s, which has no value or cannot be read, is wrong and no error",
  async (given) => {
    expect(await mathEqual(given, "7", patient)).toBe(false);
    expect(await mathEqual(given, "7\\%", patient)).toBe(false);
  },
);

describe.each([new TypeError("a bug"), new RangeError("Maximum call stack size exceeded")])("%s", (bug) => {
  test.for([
    ["exact arithmetic", () => vi.spyOn(Fraction.prototype, "add"), "1+1"],
    ["precise arithmetic", () => vi.spyOn(Decimal.prototype, "sqrt"), "\\sqrt4"],
  ] as const)("in %s is an error, and never a wrong answer", async ([, spyOn, given]) => {
    const spy = spyOn().mockImplementation(() => {
      throw bug;
    });
    onTestFinished(() => spy.mockRestore());
    await expect(mathEqual(given, "2", patient)).rejects.toMatchObject({ code: "INTERNAL", cause: bug });
  });
});

test("numbers are read as they print", async () => {
  expect(await mathEqual("\\frac12", 0.5)).toBe(true);
  expect(await mathEqual("2\\cdot10^{-7}", 2e-7)).toBe(true);
  expect(await mathEqual(0, "0")).toBe(true);
});

test.for([null, undefined, "", " "])("a missing reply (%j) is wrong", async (given) => {
  expect(await mathEqual(given, "0")).toBe(false);
});

test.for([[null], [undefined], [" "], [Number.NaN], [{}]])("a missing answer (%j) is an error", async ([expected]) => {
  await expect(mathEqual("", expected)).rejects.toThrow("The expected answer must be LaTeX text or a number");
});

test("a bad option is refused by name", async () => {
  await expect(mathEqual("1", "1", { timeoutMs: 0 })).rejects.toThrow("timeoutMs");
});

test("the maths library is loaded by the first comparison, and not by the import", () => {
  const program = `
    import { Session } from "node:inspector";
    const { mathEqual } = await import("rollpool");
    const session = new Session();
    session.connect();
    const loaded = () => {
      const urls = [];
      session.on("Debugger.scriptParsed", ({ params }) => urls.push(params.url));
      session.post("Debugger.enable");
      session.post("Debugger.disable");
      return ["decimal.js"].filter((name) => urls.some((url) => url.includes("/" + name + "/")));
    };
    const before = loaded();
    await mathEqual("1+1", "2");
    await mathEqual("9^{9^{9^9}}", "2");
    console.log(JSON.stringify([before, loaded()]));`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", program], { encoding: "utf8" });
  expect(JSON.parse(printed)).toEqual([[], ["decimal.js"]]);
});
