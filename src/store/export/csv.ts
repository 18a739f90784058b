import { stringify } from "csv-stringify/sync";
import type { AtomicFile } from "../files.js";
import { type Cell, columnsOf, type Selected } from "./table.js";

/** Matches text that a spreadsheet would run as a formula, even after white space or in full-width form. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

/** Numbers are never changed. All text is quoted, so a reader that splits on semicolons cannot start a cell within it. */
function csvLine(cells: readonly Cell[]): Buffer {
  const safe = cells.map((cell) => (typeof cell === "string" && FORMULA.test(cell) ? `'${cell}` : cell));
  return Buffer.from(
    stringify([safe], { quoted_string: true, record_delimiter: "windows", cast: { boolean: String } }),
  );
}

export async function writeCsv({ metadata, rollouts }: Selected, file: AtomicFile): Promise<void> {
  const columns = columnsOf(metadata);
  // Without a byte order mark, Excel reads UTF-8 as a legacy code page.
  file.write(Buffer.from("\ufeff"));
  file.write(csvLine(columns.map(({ name }) => name)));
  for await (const result of rollouts) file.write(csvLine(columns.map(({ read }) => read(result))));
}
