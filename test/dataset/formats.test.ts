import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { readDataset } from "rollpool";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { all, failure, fileOf, jsonl, parquet, utf16 } from "./support.js";

const rows = [
  { question: "Café, “5 €”?", answer: "007" },
  { question: 'Say "a;b"\ntwice', answer: "" },
  { question: "c", answer: "1.50" },
];
const body = (d: string) => `"Café, “5 €”?"${d}007\n"Say ""a;b""\ntwice"${d}\nc${d}1.50\n`;
const table = (d: string) => `question${d}answer\n${body(d)}`;
const windows = (text: string) =>
  Buffer.from(text.replace("“", "\x93").replace("”", "\x94").replace("€", "\x80"), "latin1");
const read = (content: string | Uint8Array, name: string, options = {}) =>
  all(readDataset(fileOf(content, name), options));

describe.each([
  ["jsonl", jsonl(rows)],
  ["json", JSON.stringify(rows, null, 2)],
  ["csv", table(",")],
  ["tsv", table("\t")],
  ["parquet", parquet(rows)],
])("%s", (extension, content) => {
  test("is read under any name, gzipped or not", async () => {
    for (const name of [`a.${extension}`, "a", "a.json", "a.jsonl", "a.csv", "a.parquet", "a.TSV.gz"]) {
      expect(await read(content, name), name).toEqual(rows);
      expect(await read(gzipSync(content), name), name).toEqual(rows);
    }
  });

  test("is refused if its gzip is cut off", async () => {
    await expect(read(gzipSync(content).subarray(0, -12), "a.gz")).rejects.toMatchObject(failure("cut off"));
  });
});

test.each([
  ["jsonl", jsonl(rows)],
  ["json", JSON.stringify(rows, null, 2)],
  ["csv", table(",")],
])("%s is read in each encoding and with CRLF", async (extension, text) => {
  const saved = [`\ufeff${text}`, utf16(text), utf16(text).swap16(), windows(text), text.replaceAll("\n", "\r\n")];
  for (const content of saved) expect(await read(content, `a.${extension}`)).toEqual(rows);
  expect(await read(windows(text), `a.${extension}`, { encoding: "windows-1252" })).toEqual(rows);
  expect(await read(Buffer.from(text, "utf16le"), `a.${extension}`, { encoding: "utf-16le" })).toEqual(rows);
});

test.each([
  ["semicolons", table(";")],
  ["a space after each comma", table(", ")],
  ["bars", table("|")],
  ["carriage returns alone", table(",").replaceAll("\n", "\r")],
  ["a sep= line", `\ufeffsep=:\r\n${table(":")}`],
  ["a title", `Sums\n\n${table(",")}`],
  ["a padded title", `Sums;\nWeek 3, group B;\n;\n${table(";")}`],
  ["a title with a comma", `Sums, week 3\n${table(",")}`],
  ["a note that reads as a header", `Source,a book\n${table(",")}`],
  ["empty rows", `\n,\nquestion,answer\n\n , \n${body(",")},\n\n`],
  ["other case and spaces in the header", ` Question ,ANSWER\u00a0\n${body(",")}`],
  ["an empty last column", `question,answer,\n${body(",").replace("007", "007,")}`],
])("reads a table with %s", async (_name, content) => {
  expect(await read(content, "a.csv")).toEqual(rows);
});

test.each([
  ["one column", "question\nWhat is 1; 2?\nb\n", [{ question: "What is 1; 2?" }, { question: "b" }]],
  ["a title over unknown names", "Sums\na;b\n1,5;2\n", [{ a: "1,5", b: "2" }]],
  ["a cell that reads as a column name", "a,b\nx,answer\n", [{ a: "x", b: "answer" }]],
  ["a data frame's index", ",a\n0,task\n", [{ column_1: "0", a: "task" }]],
  ["stray quotes", 'a\tb\n5" nail\t"Hi" I said\n', [{ a: '5" nail', b: '"Hi" I said' }]],
  [
    "spaces before a quote",
    'a, b\n1, " 2, 3"\n\n, 4',
    [
      { a: "1", b: " 2, 3" },
      { a: "", b: "4" },
    ],
  ],
  ["spaces in cells", "a,b\n 1 , 2", [{ a: " 1 ", b: " 2" }]],
  ["only a header", "a,b\n", []],
])("reads a table with %s", async (_name, content, expected) => {
  expect(await read(content, "a.csv")).toEqual(expected);
});

test("gives back any cells, across the ends of its reads", async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'a é,;"\n\t😀'), maxLength: 30 });
  const property = fc.asyncProperty(fc.array(cell, { minLength: 1 }), async (cells) => {
    const written = cells.map((text) => ({ question: `q${text.repeat(700)}`, answer: text }));
    const lines = written.map((row) => Object.values(row).map((text) => `"${text.replaceAll('"', '""')}"`));
    expect(await read(`question,answer\n${lines.join("\n")}`, "a.csv")).toEqual(written);
    expect(await read(JSON.stringify(written), "a.json")).toEqual(written);
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test.each([
  ["on one line", JSON.stringify(rows)],
  ["inside an object", JSON.stringify({ version: 2, info: {}, data: rows })],
  ["as indented objects in turn", rows.map((row) => JSON.stringify(row, null, 2)).join("\n")],
])("reads JSON rows %s", async (_name, content) => {
  expect(await read(content, "a.json")).toEqual(rows);
});

test.each([
  { input: "a", target: "b", steps: [{ tool: "c" }] },
  { task: "a", checks: [{ run: "b" }], files: [{ path: "c" }] },
  { messages: [{ role: "user", content: "a" }] },
  { question: "a", data: [{ x: 1 }] },
])("keeps the lone row %j, whose lists are not rows", async (row) => {
  expect(await read(JSON.stringify(row), "a.json")).toEqual([row]);
});

const pair = [
  { question: "a", answer: 1 },
  { question: "b", answer: 2 },
];

test.each([
  { title: "Sums", authors: [{ name: "x" }], sums: pair },
  { question: { 0: "a", 1: "b" }, answer: { 0: 1, 1: 2 } },
  { 0: pair[0], 1: pair[1] },
])("finds the rows in %j", async (whole) => {
  expect(await read(JSON.stringify(whole), "a.json")).toEqual(pair);
});

test("keeps a lone row that has a list of messages", async () => {
  const row = { prompt: [{ role: "user", content: "a" }] };
  expect(await read(JSON.stringify(row), "a.json")).toEqual([row]);
});

test("gives an unsafe integer in JSON as text, and keeps a key named __proto__", async () => {
  const line = '{"a":[9007199254740991,-9007199254740993,1e20,0.5],"b":"\\" 9007199254740993","__proto__":{"c":1}}';
  const expected = line.replace("-9007199254740993", '"$&"').replace("1e20", String(1e20));
  expect(JSON.stringify(await read(line, "a.jsonl"))).toBe(`[${expected}]`);
  expect(JSON.stringify(await read(`[${line}]`, "a.json"))).toBe(`[${expected}]`);
});

test.each([
  ["a.csv", `${table(",")}d,1,2\n`, ", line 6: the header has 2 cells, and this row has 3"],
  ["a.csv", `${table(",")}\nd\n`.replaceAll("\n", "\r\n"), ", line 7: the header has 2 cells, and this row has 1"],
  ["a.csv", 'a,b\n1,2\n3,"4\n5,6\n', ", line 3: a cell opens with a quote that is not closed"],
  ["a.csv", 'a,b\n"1,2\n3 "x" 4,5\n', ", line 2: a cell opens with a quote that is not closed"],
  ["a.csv", "a,b, a\n1,2,3\n", ", line 1: its header has 'a' twice"],
  ["a.csv", "a,b\n1,2\na,b\n", ", line 3: it repeats the header"],
  ["a.csv", "a,b;c\n1,2;3\n", ', line 1: its cells could be separated by "," or ";"'],
  ["a.csv", "Answer,answer\n1,2\n", ", line 2: the columns 'Answer' and 'answer' could both be"],
  ["a.csv", "PK\x03\x04", " cannot be read: it is a zip archive or an Excel workbook"],
  ["a.json", '[\n{"a":1},\n{"a":2', ", line 3: the file ends before its JSON does"],
  ["a.json", '[\n{"a":1}\n{"a":2}]', ", line 3: it is not valid JSON"],
  ["a.json", '[\n{"a":NaN}]', ", line 2: it is not valid JSON"],
  ["a.json", '[\n{"a":1},\n7]', ", line 3: a row is 7, not an object"],
  ["a.json", '[{"a":1}]\n{"a":2}', ", line 2: more follows the end of the list"],
  ["a.json", '{"train":[{}],"test":[{}]}', ", line 1: it has several lists that could be the rows"],
  ["a.parquet", parquet(rows).subarray(0, -20), " cannot be read: it is a Parquet file that is cut off"],
])("refuses a broken %s (case %#) by file, line and cause", async (name, content, message) => {
  await expect(read(content, name)).rejects.toMatchObject(failure(name + message));
});

test("bounds a row of a table or a JSON list", async () => {
  const long = "x".repeat(200_000);
  for (const content of [`a,b\n1,"${long}`, `[{},\n{"a":"${long}`]) {
    await expect(read(content, "a", { maxLineLength: 1000 })).rejects.toMatchObject(
      failure("line 2: its row is longer"),
    );
  }
});

describe("columns", () => {
  test("a row's own and the schema's are found in any case, and the others keep theirs", async () => {
    const content = jsonl([{ "Example ID": 1, PROMPT: "a", " Level": 2, Topic: "b" }]);
    const schema = z.looseObject({ topic: z.string() });
    expect(await read(content, "a.jsonl", { schema })).toEqual([{ example_id: 1, prompt: "a", Level: 2, topic: "b" }]);
  });

  test("are mapped, and one that is displaced is kept", async () => {
    const columns = { question: "problem", answer: "Final" };
    expect(await read("Sums\nProblem,Answer,Final\na,b,c\n", "a.csv", { columns })).toEqual([
      { question: "a", original_answer: "b", answer: "c" },
    ]);
  });

  test("a mapping to a missing one lists those there are", async () => {
    await expect(read(parquet(rows), "a.parquet", { columns: { question: "text" } })).rejects.toMatchObject(
      failure(`a.parquet, row 1: it has no column 'text' to use as "question". Its columns: question, answer.`),
    );
  });
});
