import { gzipSync } from "node:zlib";
import { readDataset } from "rollpool";
import { describe, expect, test } from "vitest";
import { all, failure, fileOf, utf16 } from "./support.js";

const bytes = (text: string) => Buffer.from(text, "latin1");
const CAFE = "caf\xc3\xa9";
const CUT_EURO = "\xe2\x82";

describe.each([
  ["a.jsonl", (cell: string) => `{"question":"a"}\n{"question":"${cell}"}\n`],
  ["a.json", (cell: string) => `[{"question":"a"},\n{"question":"${cell}"}]\n`],
  ["a.csv", (cell: string) => `question,answer\n${cell},1\n`],
  ["a.tsv", (cell: string) => `question\tanswer\n${cell}\t1\n`],
])("%s", (name, fileWith) => {
  const read = (content: Uint8Array, options = {}) => all(readDataset(fileOf(content, name), options));

  test.each([`${CAFE} ${CUT_EURO}`, `${CUT_EURO} ${CAFE}`, "caf\xc3", `\xa9${CAFE}`])(
    "with a cut character in its first line that is not ASCII is refused by line (case %#)",
    async (cell) => {
      const content = bytes(fileWith(cell));
      for (const saved of [content, gzipSync(content)]) {
        await expect(read(saved)).rejects.toMatchObject(failure("line 2: it is not valid UTF-8"));
      }
    },
  );

  test.each([
    ["windows-1252", "\x93caf\xe9\x94 \x80", "“café” €"],
    ["windows-1251", "\xcf\xf0\xe8\xe2\xe5\xf2", "Привет"],
    ["shift_jis", "\x93\xfa\x96\x7b", "日本"],
  ])("in %s is refused with the option that then reads it", async (encoding, cell, question) => {
    const content = bytes(fileWith(cell));
    await expect(read(content)).rejects.toMatchObject(failure('"encoding": '));
    expect((await read(content, { encoding })).at(-1)).toMatchObject({ question });
  });

  test.each(["cafe", "café"])("in UTF-16 with no mark is refused with the option that then reads %s", async (cell) => {
    const content = Buffer.from(fileWith(cell), "utf16le");
    await expect(read(content)).rejects.toMatchObject(failure('"utf-16le"'));
    expect((await read(content, { encoding: "utf-16le" })).at(-1)).toMatchObject({ question: cell });
  });

  test("is read as its byte order mark says, whatever the option", async () => {
    for (const content of [Buffer.from(`\ufeff${fileWith("café")}`), utf16(fileWith("café"))]) {
      expect((await read(content, { encoding: "windows-1252" })).at(-1)).toMatchObject({ question: "café" });
    }
  });
});

test("an unknown encoding is refused before anything is read", () => {
  expect(() => readDataset("rows.csv", { encoding: "ansi" })).toThrow("must name an encoding");
});
