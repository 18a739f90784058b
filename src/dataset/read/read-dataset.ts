import { z } from "zod";
import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { isObject, type JsonObject } from "../../core/json.js";
import { explainIssues, validate, wholeNumber } from "../../core/validation.js";
import { hint, wordingOf, words } from "../../core/wording.js";
import { openBytes } from "./bytes.js";
import { ColumnNames, listColumns, NO_HEADER } from "./columns.js";
import type { Declared } from "./data-file.js";
import { ContentFault, SchemaThrew } from "./fault.js";
import { parseFile } from "./formats/detect.js";
import { type Located, locate } from "./locate.js";

export interface ReadDatasetOptions {
  /** Checks each row. Its output is the row, so a `z.object` drops the columns that it does not name. */
  schema?: z.ZodType;
  /** The file's column for each name that the row should have, as in `{ question: "Problem", answer: "key.text" }`. */
  columns?: Record<string, string>;
  /** The names of the columns, in order, for a CSV or TSV file that has no header. Other formats name their own. */
  columnNames?: readonly string[];
  /** The encoding of text with no byte order mark, such as `"shift_jis"`. Default: UTF-8, UTF-16 or Windows-1252. */
  encoding?: string;
  /** For `hf:`, unless the source says. Default: the dataset's default or only config. */
  config?: string;
  /** For `hf:`, unless the source says. Default: the only split. */
  split?: string;
  /** For `hf:`, unless the source says: a branch, tag or commit. Default `"main"`. */
  revision?: string;
  /** How long a cached URL or Hub branch is used before its server is asked again. 0 or more; default 600,000. */
  cacheMaxAgeMs?: number;
  /** The longest line or row of text, in characters. 1 to 268,435,456; default 67,108,864. */
  maxLineLength?: number;
}

const name = z.string("must be text").min(1, "must not be empty");
const optionsSchema = z.strictObject({
  schema: z.custom<z.ZodType>((value) => isObject(value) && "_zod" in value, "must be a zod 4 schema").optional(),
  columns: z.record(z.string(), name).default({}),
  columnNames: z
    .array(name.regex(/\S/, "must not be empty"), 'must be a list of names, such as ["question", "answer"]')
    .min(1, "must name a column")
    .refine((names) => new Set(names).size === names.length, "must not have a name twice")
    .optional(),
  encoding: name.refine(isEncoding, 'must name an encoding, such as "windows-1252" or "utf-16le"').optional(),
  config: name.optional(),
  split: name.optional(),
  revision: name.optional(),
  cacheMaxAgeMs: wholeNumber(0).default(600_000),
  maxLineLength: wholeNumber(1, 2 ** 28).default(2 ** 26),
});
type Settings = z.output<typeof optionsSchema>;

function isEncoding(label: string): boolean {
  try {
    new TextDecoder(label);
    return true;
  } catch {
    return false;
  }
}

/**
 * The rows of JSONL, JSON, CSV, TSV or Parquet, from a path, a glob, a URL or `hf:owner/name`. Nothing is opened until
 * they are iterated, and each iteration streams from the start.
 */
export function readDataset<R>(
  source: string | URL,
  options: ReadDatasetOptions & { schema: z.ZodType<R> },
): AsyncIterable<R>;
export function readDataset(
  source: string | URL,
  options?: ReadDatasetOptions & { schema?: undefined },
): AsyncIterable<JsonObject>;
export function readDataset(source: string | URL, options?: ReadDatasetOptions): AsyncIterable<unknown> {
  const settings = validate(optionsSchema, options ?? {}, "INVALID_OPTIONS", "The options of readDataset");
  const { config, split, revision, cacheMaxAgeMs } = settings;
  const located = locate(source, { config, split, revision }, cacheMaxAgeMs);
  return { [Symbol.asyncIterator]: () => readRows(located, settings) };
}

async function* readRows(source: Located, settings: Settings): AsyncGenerator<unknown> {
  const { schema, columns, columnNames, maxLineLength } = settings;
  // This is what a failure is blamed on: the file that is open, or else the source as a whole.
  let place = { name: source.name, unit: "line" };
  try {
    for await (const { name, path, declared = {} } of source.files()) {
      place = { name, unit: "line" };
      const names = new ColumnNames(columns, columnsOf(schema));
      const extension = /\.(\w+?)(\.gz)?$/.exec(name.toLowerCase())?.[1] ?? "";
      const encoding = settings.encoding ?? declaredEncoding(declared);
      const bytes = await openBytes(path);
      try {
        const format = { extension, encoding, maxLineLength, names, columnNames, declared };
        const { unit, batches, hasGuessedHeader } = await parseFile(path, bytes, format);
        const advice = hasGuessedHeader ? NO_HEADER : "";
        place.unit = unit;
        for await (const rows of batches) {
          for (const { line, value } of rows) {
            const row = names.rename(declared.columns ? keepColumns(value, declared.columns) : value, line, advice);
            yield schema ? applySchema(schema, line, row, advice) : row;
          }
        }
      } finally {
        await bytes.close();
      }
      place.name = source.name;
    }
  } catch (thrown) {
    throw failure(place.name, place.unit, thrown);
  }
}

function declaredEncoding({ encoding }: Declared): string | undefined {
  if (encoding === undefined || isEncoding(encoding)) return encoding;
  throw new Error(`its card names the unknown encoding ${JSON.stringify(encoding)}. Give the encoding option.`);
}

function keepColumns(row: Record<string, unknown>, kept: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(row).filter(([column]) => kept.includes(column)));
}

function columnsOf(schema: unknown): string[] {
  if (schema instanceof z.ZodPipe) return columnsOf(schema.in);
  return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
}

/** Parses a row with the schema. It gives a promise only if the schema has an async part, as that parse is slower. */
function applySchema(schema: z.ZodType, line: number, value: object, advice: string): unknown {
  const settle = (parsed: z.ZodSafeParseResult<unknown>): unknown => {
    if (parsed.success) return parsed.data;
    const { issues } = parsed.error;
    const lacksColumn = issues.some(({ path: [column] }) => column !== undefined && !(column in value));
    const wayOut = lacksColumn
      ? words` ${listColumns(Object.keys(value))} The columns option can rename them${hint("columns-example")}.${advice}`
      : "";
    throw new ContentFault(line, words`${explainIssues(schema, value, issues)}${wayOut}`, { cause: parsed.error });
  };
  let parsed: z.ZodSafeParseResult<unknown>;
  try {
    parsed = schema.safeParse(value);
  } catch {
    return schema.safeParseAsync(value).then(settle, (cause: unknown) => {
      throw new SchemaThrew(line, `its schema threw: ${messageOf(cause)}`, { cause });
    });
  }
  return settle(parsed);
}

const SYSTEM_CAUSES: Record<string, string> = {
  ENOENT: "there is no such file. A relative path starts from the working directory.",
  EISDIR: "it is a folder. Name a file in it, or several with a glob such as *.jsonl.",
  Z_BUF_ERROR: "its gzip data is cut off.",
  Z_DATA_ERROR: "its gzip data is damaged.",
};

function failure(file: string, unit: string, thrown: unknown): RollpoolError {
  if (thrown instanceof ContentFault) {
    // A cause's frames are shown as the place to mend. Those of a parser would only lead away from the file.
    if (thrown.cause instanceof Error && !(thrown instanceof SchemaThrew)) thrown.cause.stack = String(thrown.cause);
    const message = words`The dataset ${file}, ${unit} ${thrown.line}: ${wordingOf(thrown)}`;
    return new RollpoolError("DATASET_FAILED", message, thrown.cause ? { cause: thrown.cause } : undefined);
  }
  const why = SYSTEM_CAUSES[textProperty(thrown, "code") ?? ""] ?? messageOf(thrown);
  return new RollpoolError("DATASET_FAILED", `The dataset ${file} cannot be read: ${why}`, { cause: thrown });
}
