import { readDataset } from "rollpool";
import { expect, test } from "vitest";
import { z } from "zod";
import { all, failure, fileOf, jsonl } from "./support.js";

const columnNames = ["question", "A", "B", "answer"];
const rows = [
  { question: "[{Pick}] one; or two", A: "answer", B: "pear", answer: "B" },
  { question: "Which?", A: "A", B: "B", answer: "A" },
];
const body = (delimiter: string) => rows.map((row) => `${Object.values(row).join(delimiter)}\n`).join("");
const read = (content: string, name = "a.csv", options: object = { columnNames }) =>
  all(readDataset(fileOf(content, name), options));

test.each([
  ["commas", body(","), "a.csv"],
  ["commas and spaces", body(", "), "a.csv"],
  ["tabs", body("\t"), "a.tsv"],
  ["tabs under another name", body("\t"), "a.csv"],
  ["a stated delimiter", `sep=|\n${body("|")}`, "a.csv"],
  ["empty rows and a byte order mark", `\ufeff\r\n,,,\r\n${body(",")}`, "a.csv"],
  ["those very names as a header", `Question,a,b,Answer\n${body(",")}`, "a.csv"],
  ["a format that names its own columns", jsonl(rows), "a.jsonl"],
])("columnNames reads every row of a file with %s", async (_, content, name) => {
  expect(await read(content, name)).toEqual(rows);
});

test("spaces after the commas are no part of a cell, also before a quoted one", async () => {
  expect((await read('One, a, b, A\nTwo, "2,5", b, B\n'))[1]).toEqual({
    question: "Two",
    A: "2,5",
    B: "b",
    answer: "B",
  });
});

test("a row that does not fit the names is refused with its line", async () => {
  await expect(read(`${body(",")}a,b,c\n`)).rejects.toMatchObject(
    failure("line 3: columnNames has 4 names, and this row has 3."),
  );
});

test.each([
  [
    "a schema",
    "Pick the fruit.,oak,pear,B\nPick the tree.,oak,tin,A\n",
    { schema: z.object({ question: z.string() }) },
  ],
  ["the columns option", "Pick the fruit.,oak,pear,B\nPick the tree.,oak,tin,A\n", { columns: { question: "Q" } }],
  ["a repeated cell", "Pick the letter.,A,B,B\nPick the tree.,oak,tin,A\n", {}],
])("the refusal of a file with no header, because of %s, names the option", async (_, content, options) => {
  await expect(read(content, "a.csv", options)).rejects.toMatchObject(failure("with the columnNames option"));
});

test.each([[[]], [["a", "a"]], [["a", " "]], ["a,b"]])("columnNames cannot be %j", (names) => {
  expect(() => readDataset("a.csv", { columnNames: names as string[] })).toThrow(/columnNames/);
});
