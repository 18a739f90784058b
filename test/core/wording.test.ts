import { readdirSync, readFileSync } from "node:fs";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { flagOf } from "../../dist/src/cli/flags/names.js";
import { createProgram } from "../../dist/src/cli/program.js";
import { wordMessage } from "../../dist/src/cli/word-message.js";
import {
  errorRecordSchema,
  failedBecause,
  fromErrorRecord,
  RollpoolError,
  toErrorRecord,
} from "../../dist/src/core/errors.js";
import { redactError } from "../../dist/src/core/redact.js";
import { hint, option, words } from "../../dist/src/core/wording.js";

const program = createProgram();
const KEY = "sk-0123456789";
const errorOf = (message) => new RollpoolError("INVALID_OPTIONS", message);
const sent = (record) => fromErrorRecord(errorRecordSchema.parse(JSON.parse(JSON.stringify(record))));

test("an option is named for a program in the message, and as a flag by the command, after a trip too", () => {
  const cause = errorOf(words`It said maxConcurrent. Lower ${option("maxConcurrent")}.`);
  const error = sent(toErrorRecord(failedBecause("NO_WORKERS", "None is left", cause)));
  expect(error.message).toBe("None is left: It said maxConcurrent. Lower maxConcurrent.");
  expect(wordMessage(error)).toBe("None is left: It said maxConcurrent. Lower -c.");
});

test.each([
  ["no parts", undefined],
  ["an unknown hint", [{ text: "Try later.", hint: "constructor" }]],
  ["an option with no flag", [{ text: "Try later.", option: "signal" }]],
  ["parts that spell something else", [{ text: "Other.", option: "cache" }]],
])("a peer's error with %s is printed as its message", (_name, parts) => {
  expect(wordMessage(sent({ ...toErrorRecord(errorOf("Try later.")), parts }))).toBe("Try later.");
});

test("redaction reaches every part, and keeps the options", () => {
  const error = errorOf(words`Bad ${KEY} in ${option("apiKeyVar")}. ${hint("start-node", "Start one", KEY)}.`);
  redactError(error, [KEY]);
  expect(wordMessage(error)).toContain("Bad [redacted] in -k.");
  expect(inspect([error, toErrorRecord(error)], { showHidden: true, depth: null })).not.toContain(KEY);
});

test("a key that spans two parts is taken out", () => {
  const error = errorOf(words`Bad ${KEY.slice(0, 5)}${KEY.slice(5)} in ${option("apiKeyVar")}.`);
  redactError(error, [KEY]);
  expect(wordMessage(error)).toBe("Bad [redacted] in apiKeyVar.");
  expect(toErrorRecord(error)).not.toHaveProperty("parts");
});

test("parts are neither printed nor sent once the message has been replaced", () => {
  const error = errorOf(words`Bad ${KEY} in ${option("apiKeyVar")}.`);
  error.message = "Bad key.";
  expect(wordMessage(error)).toBe("Bad key.");
  expect(toErrorRecord(error)).not.toHaveProperty("parts");
});

const SOURCE = new URL("../../src/", import.meta.url);
const libraryLines = readdirSync(SOURCE, { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".ts") && !path.startsWith("cli/"))
  .flatMap((path) => readFileSync(new URL(path, SOURCE), "utf8").split("\n"))
  .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line));

test("every option that the library marks has a flag", () => {
  const names = libraryLines.flatMap((line) => [...line.matchAll(/\boption\("(\w+)"/g)].map((match) => match[1] ?? ""));
  expect(names).toContain("stallTimeoutMs");
  expect(names.filter((name) => flagOf(name) === undefined)).toEqual([]);
});

test("no sentence outside the command names one of its flags", () => {
  const flags = program.commands.flatMap((command) => command.options.flatMap((flag) => flag.long ?? []));
  const inSentence = new RegExp(`[a-z] (${flags.join("|")})(?![\\w-])`);
  // A line of shell, which quotes its variables, gives flags to another program.
  const prose = libraryLines.filter((line) => !/"\$\w/.test(line));
  expect(prose.filter((line) => inSentence.test(line))).toEqual([]);
});
