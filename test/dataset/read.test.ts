import { existsSync, readdirSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { readDataset } from "rollpool";
import { expect, test } from "vitest";
import { z } from "zod";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { all, failure, fileOf, utf16 } from "./support.js";

const rows = [{ question: "Café 😀 \u2028\u2029\u0085 \u010a\u0a0a \ufffd" }, { question: "b", n: [1.5, null] }];
const [first, second] = rows.map((row) => JSON.stringify(row));
const plain = `${first}\n${second}\n`;

test.each([
  ["plain UTF-8", plain],
  ["a byte order mark", `\ufeff${plain}`],
  ["the marks of joined files", `\ufeff${first}\n\ufeff${second}\n`],
  ["CRLF", `${first}\r\n${second}\r\n`],
  ["blank lines", `\n${first}\n \t\r\n\n${second}\n\n`],
  ["no last newline", `${first}\n${second}`],
  ["UTF-16LE", utf16(plain)],
  ["UTF-16 with no mark", Buffer.from(plain, "utf16le")],
  ["UTF-16BE", utf16(plain).swap16()],
])("reads a file with %s", async (_name, content) => {
  expect(await all(readDataset(fileOf(content)))).toEqual(rows);
});

test("reads characters that straddle its reads, in each encoding", async () => {
  const path = fileOf("");
  const encodings = [(text: string) => Buffer.from(text), utf16, (text: string) => utf16(text).swap16()];
  const row = fc.tuple(fc.string({ unit: "binary", minLength: 1 }), fc.nat(5000));
  const property = fc.asyncProperty(fc.array(row), fc.constantFrom(...encodings), async (parts, encode) => {
    const written = parts.map(([text, times]) => ({ text: text.repeat(times) }));
    writeFileSync(path, encode(written.map((one) => JSON.stringify(one)).join("\n")));
    expect(await all(readDataset(path))).toEqual(written);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("opens nothing until it is iterated, and starts again each time", async () => {
  const path = join(scratchDir(), "later #1.jsonl");
  const datasets = [path, pathToFileURL(path), pathToFileURL(path).href].map((name) => readDataset(name));
  writeFileSync(path, plain);
  for (const dataset of datasets) expect(await Promise.all([all(dataset), all(dataset)])).toEqual([rows, rows]);
});

test("gives the output of a schema, synchronous or not", async () => {
  const path = fileOf('{"n":"1"}\n{"n":"2"}');
  for (const convert of [Number, async (text: string) => Number(text)]) {
    const schema = z.object({ n: z.string().transform((text) => convert(text)) });
    expect(await all(readDataset(path, { schema }))).toEqual([{ n: 1 }, { n: 2 }]);
  }
});

test("names the line and column that a schema refuses, or throws on", async () => {
  const path = fileOf('{"n":"1"}\n\n{"n":2}');
  await expect(all(readDataset(path, { schema: z.object({ n: z.string() }) }))).rejects.toMatchObject(
    failure(`${path}, line 3: n: expected string, received number (got 2).`),
  );
  const schema = z.object({}).transform(() => new URL("nowhere"));
  await expect(all(readDataset(path, { schema }))).rejects.toMatchObject(failure("line 1: its schema threw"));
  const error = await all(readDataset(path, { schema })).catch((thrown) => thrown);
  expect(error.cause.stack).toContain("read.test.ts");
});

test.each([
  ["a cut-off row", `${plain}{"question": "c`, "line 3: it is not valid JSON"],
  ["a row that is no object", `${plain}null`, "line 3: it is null, not an object"],
  ["Python's NaN", '{"n": NaN}', "line 1: JSON has no NaN"],
  ["carriage returns alone", `${first}\r${second}\r`, "line 1: its rows end with a carriage return"],
  ["a Git LFS pointer", "version https://git-lfs.github.com/spec/v1\n", "line 1: it is a Git LFS pointer"],
  ["a cut-off character", Buffer.from('{"é":1}\n{}€').subarray(0, -1), "line 2: it is not valid UTF-8"],
  [
    "two encodings",
    Buffer.from(`{"a":"\xc3\xa9"}\n${"{}\n".repeat(30_000)}{"a":"é"}\n{}`, "latin1"),
    "line 30002: it is not valid UTF-8",
  ],
  ["Windows-1251", Buffer.from('{}\n{"a":"\xcf\xf0\xe8\xe2\xe5\xf2"}', "latin1"), "line 2: it is not UTF-8, UTF-16 or"],
  ["a web page", "<!DOCTYPE html>\n<html>", "line 1: it is a web page"],
  ["a lone surrogate", utf16('{}\n{}\n{"a":"\ud800"}\n'), "line 3: it is not valid UTF-16LE"],
])("refuses %s by file, line and cause", async (_name, content, message) => {
  const path = fileOf(content);
  await expect(all(readDataset(path))).rejects.toMatchObject(failure(`${path}, ${message}`));
});

test("bounds a line, and names the setting", async () => {
  const path = fileOf(`{}\n{"a":"${"x".repeat(200_000)}"}`);
  await expect(all(readDataset(path, { maxLineLength: 200_007 }))).rejects.toMatchObject(
    failure("line 2: it is longer than 200007 characters. Put each row on a line of its own, or raise maxLineLength."),
  );
  expect(await all(readDataset(path, { maxLineLength: 200_008 }))).toHaveLength(2);
});

test("explains a missing file, a folder, a bad address and an unknown option", async () => {
  const dir = scratchDir();
  await expect(all(readDataset(join(dir, "none.jsonl")))).rejects.toMatchObject(failure("there is no such file"));
  await expect(all(readDataset(dir))).rejects.toMatchObject(failure("it is a folder"));
  expect(() => readDataset("ftp://127.0.0.1/rows.jsonl")).toThrow("needs a path");
  expect(() => readDataset("")).toThrow("needs a path");
  expect(() => readDataset("rows.csv", { split: "test" })).toThrow("only for hf:");
  // @ts-expect-error The option is misspelt.
  expect(() => readDataset(dir, { shema: z.object({}) })).toThrow('Did you mean "schema"?');
});

test("gives the rows before a fault to a reader who stops short of it", async () => {
  for (const fault of ["{\n", "\xff\n"]) {
    const reader = readDataset(fileOf(Buffer.from(`{"n":1}\n${fault}`, "latin1")))[Symbol.asyncIterator]();
    expect((await reader.next()).value).toEqual({ n: 1 });
    await expect(reader.next()).rejects.toMatchObject(failure("line 2"));
  }
});

test("closes the file on an early exit and on a fault", async ({ skip }) => {
  skip(!existsSync("/proc/self/fd"), "only Linux lists a process's open files");
  const path = fileOf(`${plain.repeat(5000)}{\n${plain.repeat(5000)}`);
  const isOpen = () =>
    readdirSync("/proc/self/fd")
      .map((fd) => `/proc/self/fd/${fd}`)
      .some((link) => existsSync(link) && readlinkSync(link) === path);
  for await (const _row of readDataset(path)) {
    expect(isOpen()).toBe(true);
    break;
  }
  expect(isOpen()).toBe(false);
  await expect(all(readDataset(path))).rejects.toMatchObject(failure("line 10001"));
  expect(isOpen()).toBe(false);
});

test("reads a glob in one order, a name that looks like a glob as itself, and names the file at fault", async () => {
  const dir = scratchDir();
  writeFiles(dir, { "b/2.csv": "n\n3", "b/10.jsonl": '{"n":"2"}', "Z.json": '[{"n":"1"}]', "c/[x].tsv": "n\n4" });
  expect(await all(readDataset(join(dir, "**/*")))).toEqual(["1", "2", "3", "4"].map((n) => ({ n })));
  expect(await all(readDataset(join(dir, "c/[x].tsv")))).toEqual([{ n: "4" }]);
  await expect(all(readDataset(join(dir, "*.csv")))).rejects.toMatchObject(failure("no file matches it"));
  writeFiles(dir, { "b/3.jsonl": "{}\n{" });
  await expect(all(readDataset(join(dir, "b/*")))).rejects.toMatchObject(failure("3.jsonl, line 2"));
});
