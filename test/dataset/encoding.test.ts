import { gzipSync } from "node:zlib";
import { createSinglebyteEncoder } from "@exodus/bytes/single-byte.js";
import { readDataset } from "rollpool";
import { describe, expect, test } from "vitest";
import { all, failure, fileOf, utf16 } from "./support.js";

const bytes = (text: string) => Buffer.from(text, "latin1");
const windows1252 = createSinglebyteEncoder("windows-1252");
const CAFE = "caf\xc3\xa9";
const CUT_EURO = "\xe2\x82";

describe.each([
  ["a.jsonl", (cell: string) => `{"question":"a"}\n{"question":"${cell}"}\n`],
  ["a.json", (cell: string) => `[{"question":"a"},\n{"question":"${cell}"}]\n`],
  ["a.csv", (cell: string) => `question,answer\n${cell},1\n`],
  ["a.tsv", (cell: string) => `question\tanswer\n${cell}\t1\n`],
])("%s", (name, fileWith) => {
  const read = (content: Uint8Array, options = {}) => all(readDataset(fileOf(content, name), options));

  test.each([`${CAFE} ${CUT_EURO}`, `${CUT_EURO} ${CAFE}`, `\xa9${CAFE}`])(
    "with a cut character in its first line that is not ASCII is refused by line (case %#)",
    async (cell) => {
      const content = bytes(fileWith(cell));
      for (const saved of [content, gzipSync(content)]) {
        await expect(read(saved)).rejects.toMatchObject(failure("line 2: it is not valid UTF-8"));
      }
    },
  );

  test.each([
    ["windows-1251", "\xcf\xf0\xe8\xe2\xe5\xf2", "Привет"],
    ["shift_jis", "\x93\xfa\x96\x7b\x81\x42", "日本。"],
  ])("in %s is refused with the option that then reads it", async (encoding, cell, question) => {
    const content = bytes(fileWith(cell));
    await expect(read(content)).rejects.toMatchObject(failure('"encoding": '));
    expect((await read(content, { encoding })).at(-1)).toMatchObject({ question });
  });

  test.each(["cafe", "café"])("in UTF-16 with no mark reads %s", async (question) => {
    const content = Buffer.from(fileWith(question), "utf16le");
    expect((await read(content)).at(-1)).toMatchObject({ question });
    expect((await read(content.swap16())).at(-1)).toMatchObject({ question });
  });

  test.each(["“café” €", "“CAFÉ”", "„groß“", "“café…”", "«\xa0été\xa0»", "“IRMÃ”", "”PÅ”", "½×½", "cafÃ"])(
    "in Windows-1252 reads %s with no option",
    async (question) => {
      expect((await read(windows1252(fileWith(question)))).at(-1)).toMatchObject({ question });
    },
  );

  test("with a lone cut character is refused when the option says UTF-8", async () => {
    const reading = read(bytes(fileWith("caf\xc3")), { encoding: "utf-8" });
    await expect(reading).rejects.toMatchObject(failure("line 2: it is not valid UTF-8"));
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

test.each(["są", "ACCIÓN", "à", "it’s", "Привет", "日本語", "😀"])(
  "%s beside a cut character is refused",
  async (word) => {
    const content = Buffer.concat([Buffer.from(`question,answer\n${word},`), bytes(`${CUT_EURO}\n`)]);
    await expect(all(readDataset(fileOf(content, "a.csv")))).rejects.toMatchObject(
      failure("line 2: it is not valid UTF-8"),
    );
  },
);

test("the first line that is not ASCII is judged whole, wherever a chunk ends", async () => {
  for (let padding = 65_510; padding < 65_530; padding++) {
    const before = `{"a":"${"x".repeat(padding)}"}\n`;
    const rows = await all(readDataset(fileOf(windows1252(`${before}{"a":"“CAFÉ”"}\n`))));
    expect(rows.at(-1)).toEqual({ a: "“CAFÉ”" });
    const damaged = fileOf(bytes(`${before}{"a":"${CUT_EURO} ${CAFE}"}\n`));
    await expect(all(readDataset(damaged))).rejects.toMatchObject(failure("line 2: it is not valid UTF-8"));
  }
});

test("a line of UTF-8 after a line of Windows-1252 is refused", async () => {
  const mixed = fileOf(bytes(`{"a":"caf\xe9"}\n{"a":"${CAFE}"}\n`));
  await expect(all(readDataset(mixed))).rejects.toMatchObject(failure("line 2: it is not valid Windows-1252"));
});
