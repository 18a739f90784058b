import { stringify } from "csv-stringify/sync";
import type { AtomicFile } from "../files.js";
import { type Cell, columnsOf, type Selected } from "./table.js";

/** What a spreadsheet would run, also behind white space and in full-width forms. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

/** Numbers are never changed. All text is quoted, so a reader that splits on semicolons cannot start a cell within it. */
function line(cells: readonly Cell[]): Buffer {
  const safe = cells.map((cell) => (typeof cell === "string" && FORMULA.test(cell) ? `'${cell}` : cell));
  return Buffer.from(
    stringify([safe], { quoted_string: true, record_delimiter: "windows", cast: { boolean: String } }),
  );
}

export async function writeCsv({ metadata, rollouts }: Selected, file: AtomicFile): Promise<void> {
  const columns = columnsOf(metadata);
  // Without the mark, Excel reads UTF-8 as a legacy code page.
  file.write(Buffer.from("\ufeff"));
  file.write(line(columns.map(({ name }) => name)));
  for await (const result of rollouts) file.write(line(columns.map(({ read }) => read(result))));
}
