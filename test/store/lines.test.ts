import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { linesFrom, readLines } from "../../dist/src/store/files.js";
import { entriesFrom, entryHeaderOf } from "../../dist/src/store/journal.js";
import { scratchDir } from "../support/scratch.js";

const fileOf = (bytes: Buffer) => ({ path: "file", read: (offset, length) => bytes.subarray(offset, offset + length) });

test.for(["", "torn"])("gives each line once from any line's offset, whatever its length, up to the end %j", (end) => {
  const lengths = [2 ** 16, 1, 2 ** 16 - 1, 2 ** 16 + 1, 5, 2 ** 20, 2, 2 ** 18];
  const lines = [...lengths.map((length) => `${"x".repeat(length - 1)}\n`), end].filter(Boolean);
  const file = fileOf(Buffer.from(lines.join("")));
  const all = lines.map((line, at) => [lines.slice(0, at).join("").length, line.length]);
  for (const [at, [from]] of all.entries())
    expect([...linesFrom(file, from)].flat().map(({ offset, bytes }) => [offset, bytes.length])).toEqual(all.slice(at));
});

test("does not take the rest of a torn line for a line, when the file grows", async () => {
  const path = join(scratchDir(), "file");
  writeFileSync(path, "one\ntw");
  const read = [];
  for await (const lines of readLines(path)) {
    read.push(...lines.map(({ bytes }) => String(bytes)));
    if (read.length === 2) appendFileSync(path, "o\n");
  }
  expect(read).toEqual(["one\n", "tw"]);
});

test("finds a journal's whole entries from an offset, past damage and groups that the run does not have", () => {
  const entry = (group: number, text: string) => `${entryHeaderOf({ group, block: Buffer.from(text) })}${text}`;
  const long = `${"c".repeat(2 ** 17)}\nc\n`;
  const entries = [
    entry(0, "a\n"),
    entry(1, "z\n").replace("z", "?"),
    entry(9, "b\n"),
    entry(2, long),
    entry(1, "d\n"),
  ];
  const text = entries.join("").slice(0, -1);
  const from = (start: number) =>
    [...entriesFrom(fileOf(Buffer.from(text)), start, 3)].flat().map((one) => text.slice(one.offset, one.end));
  expect(from(0)).toEqual(["a\n", long]);
  expect(from(entries[0].length)).toEqual([long]);
});
