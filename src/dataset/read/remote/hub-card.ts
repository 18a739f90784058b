// How a dataset's card says that its files are parsed. The keys are those of CsvConfig, JsonConfig and ParquetConfig
// in the `datasets` library, which hands most of the first to pandas.read_csv.
import { z } from "zod";
import { preview } from "../../../core/validation.js";
import type { Declared, DeclaredTable } from "../data-file.js";

/** YAML reads a name such as 2024 as a number. */
export const label = z.union([z.string(), z.number().transform(String)]);
const count = z.number().int().min(0);
const character = z.string().length(1);
/** pandas reads a longer separator as a regular expression. The only common one is a backslash and a t. */
const separator = z.union([character, z.literal("\\t").transform(() => "\t")]);
/** Python's csv.QUOTE_NONE. */
const NO_QUOTING = 3;

/** Keys that only give types to cells are left out, since cells stay text. */
const settingsSchema = z.object({
  encoding: z.string().nullish(),
  field: label.nullish(),
  columns: z.array(label).nullish(),
  usecols: z.array(z.string()).nullish(),
  sep: separator.nullish(),
  delimiter: separator.nullish(),
  names: z.array(label).nullish(),
  column_names: z.array(label).nullish(),
  header: z.union([count, z.literal("infer")]).nullish(),
  skiprows: count.nullish(),
  quotechar: character.nullish(),
  quoting: count.nullish(),
  comment: character.nullish(),
  skipinitialspace: z.boolean().nullish(),
  // These would change the rows, and are not supported, so only a value that changes nothing is allowed.
  dialect: z.literal("excel").nullish(),
  doublequote: z.literal(true).nullish(),
  escapechar: z.null().optional(),
  filters: z.null().optional(),
  lineterminator: z.enum(["\n", "\r"]).nullish(),
  nrows: z.null().optional(),
  skipfooter: z.literal(0).nullish(),
});
type Settings = z.output<typeof settingsSchema>;

export function readCardSettings(config: Record<string, unknown>, repo: string): Declared {
  const parsed = settingsSchema.safeParse(config);
  if (!parsed.success) {
    const key = String(parsed.error.issues[0]?.path[0]);
    const wayOut = `Try hf:${repo}@refs/convert/parquet, or name its files to read them as they are: hf:${repo}/path.`;
    throw new Error(`its card sets ${key} to ${preview(config[key])}, which is not supported. ${wayOut}`);
  }
  const { encoding, field, columns, usecols } = parsed.data;
  return {
    encoding: encoding ? standardLabel(encoding) : undefined,
    field: field ?? undefined,
    columns: columns ?? usecols ?? undefined,
    table: tableOf(parsed.data),
  };
}

/** Gives undefined if the card says nothing of a table's layout, which is then found from the file. */
function tableOf(settings: Settings): DeclaredTable | undefined {
  const { header, skiprows, quotechar, quoting, comment, skipinitialspace } = settings;
  const delimiter = settings.delimiter ?? settings.sep ?? undefined;
  const names = settings.column_names ?? settings.names ?? undefined;
  const layout = [delimiter, names, skiprows, quotechar, quoting, comment, skipinitialspace];
  if (header === undefined && !layout.some(Boolean)) return undefined;
  // Unless the card says where the header is, a file has one only if the card does not name the columns.
  const inferredHeaderRow = names ? null : 0;
  return {
    delimiter,
    names,
    skippedRows: skiprows ?? 0,
    headerRow: header === undefined || header === "infer" ? inferredHeaderRow : header,
    quote: quoting === NO_QUOTING ? null : (quotechar ?? '"'),
    comment: comment ?? undefined,
    spaced: skipinitialspace ?? false,
  };
}

/** Python's spellings that the Encoding Standard does not have. */
const PYTHON_ENCODINGS = new Map([
  ["utf-8-sig", "utf-8"],
  ["utf-16-le", "utf-16le"],
  ["utf-16-be", "utf-16be"],
  ["latin-1", "latin1"],
  ["cp932", "shift_jis"],
  ["cp936", "gbk"],
  ["cp949", "euc-kr"],
]);

function standardLabel(pythonName: string): string {
  const name = pythonName.toLowerCase().replaceAll("_", "-");
  return PYTHON_ENCODINGS.get(name) ?? name;
}
