import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { readPlan } from "../../dist/src/plan/read.js";
import { scratchDir } from "../support/scratch.js";

function saved(text: string, name = "plan.toml") {
  const path = join(scratchDir(), name);
  writeFileSync(path, text);
  return path;
}

/** The given line is line 3, and follows a comment in which such characters are allowed. */
const planWith = (line: string) => saved(`# Bob\u2019s\u00a0plan\n[sources.a]\n${line}\n`);

test.each([
  ['env\u00a0= "wordle"', 4, "a no-break space (U+00A0)"],
  ['env =\u00a0"wordle"', 6, "a no-break space (U+00A0)"],
  ['\u00a0env = "wordle"', 1, "a no-break space (U+00A0)"],
  ['env = "wordle"\u202f', 15, "a no-break space (U+202F)"],
  ['env\u200b = "wordle"', 4, "a zero-width space (U+200B)"],
  ['\ufeffenv = "wordle"', 1, "a byte order mark (U+FEFF)"],
  ['env = \u200e"wordle"', 7, "an invisible character (U+200E)"],
  ["env = \u201cwordle\u201d", 7, "a curly quote (U+201C)"],
  ['env = "wordle\u201d', 14, "a curly quote (U+201D)"],
  ["env = \u2018wordle\u2019", 7, "a curly quote (U+2018)"],
  ['env \uff1d "wordle"', 5, "a full-width character (U+FF1D)"],
  ['env\u3000= "wordle"', 4, "a full-width space (U+3000)"],
  ["ratio = \uff13", 9, "a full-width character (U+FF13)"],
  ["\uff3bsources.b\uff3d", 1, "a full-width character (U+FF3B)"],
  ["select = { seed = \u22121 }", 19, "a typographic dash (U+2212)"],
  ['args = { a = "\u201c#\u201d"\uff0cb = 1 }', 19, "a full-width character (U+FF0C)"],
  ['\u0435nv = "wordle"', 1, "a character that is not ASCII (U+0435)"],
  ['"env\u200b" = "wordle"', 5, "a zero-width space (U+200B)"],
  ['env = "wordle"\rratio = 1', 15, "a carriage return without a line feed (U+000D)"],
  ["```", 1, "a backtick (U+0060)"],
  ['split = "train\u00a0"', 15, "a no-break space (U+00A0)"],
  ['env = "wordle\u200b"', 14, "a zero-width space (U+200B)"],
])("the character in %j is named, with its line", async (line, column, name) => {
  await expect(loadEnvironment(planWith(line))).rejects.toThrow(`line 3, column ${column}: there is ${name}.`);
});

test("such characters are kept in a string", () => {
  const path = planWith('env = "wordle"\nargs = { a = "\u201cx\u00a0y\u201d", b = """\n\uff1d""" }');
  expect(readPlan(path).plan.sources.a?.args).toEqual({ a: "\u201cx\u00a0y\u201d", b: "\uff1d" });
});

test.each(['env = "caf\u00e9', 'env = "a\u00a0b" x', "env = \nratio\u00a0= 1"])(
  "they are not blamed for the other mistake in %j",
  (line) => {
    expect(() => readPlan(planWith(line))).toThrow(/line 3, column \d+: (?!there is)/);
  },
);

test("one in a manifest is named too", () => {
  const manifest = readFileSync(new URL("../release/03e6d3d/project/own.frozen.json", import.meta.url), "utf8");
  const path = saved(manifest.replace('"manifest_version": ', '"manifest_version":\u00a0'), "plan.frozen.json");
  expect(() => readPlan(path)).toThrow("line 2, column 22: there is a no-break space (U+00A0).");
});

test("a manifest's version in quotes is not taken for a later release", () => {
  const path = saved('{ "manifest_version": "1" }', "plan.frozen.json");
  expect(() => readPlan(path)).toThrow("manifest_version must be a number");
});
