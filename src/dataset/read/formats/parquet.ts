import { mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  type AsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type SchemaTree,
} from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { messageOf } from "../../../core/errors.js";
import type { OpenBytes } from "../bytes.js";
import { ContentFault } from "../fault.js";
import { PARSERS, recordToJson, withRawDecimals } from "./parquet-values.js";
import type { Batches, ParsedRow } from "./row.js";

/** The rows of a Parquet file, with one row group in memory at a time. */
export async function* parseParquet(path: string, bytes: OpenBytes): Batches {
  if (!bytes.gzipped) return yield* readRowGroups(path);
  // Parquet is read from its end, which a gzip stream cannot seek to.
  const folder = await mkdtemp(join(tmpdir(), "rollpool-parquet-"));
  try {
    await writeFile(join(folder, "rows"), bytes.all);
    yield* readRowGroups(join(folder, "rows"));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function* readRowGroups(path: string): Batches {
  const handle = await open(path);
  try {
    const { size } = await handle.stat();
    const file: AsyncBuffer = {
      byteLength: size,
      async slice(start, end = size) {
        if (start < 0 || end > size || start > end) throw new Error("it points outside the file");
        const part = new Uint8Array(end - start);
        await handle.read(part, 0, part.length, start);
        return part.buffer;
      },
    };
    const { metadata, schema } = await readFooter(file);
    const options = { file, metadata: withRawDecimals(metadata), compressors, parsers: PARSERS, utf8: false };
    let rowEnd = 0;
    for (const group of metadata.row_groups) {
      const rowStart = rowEnd;
      rowEnd += Number(group.num_rows);
      if (rowEnd === rowStart) continue;
      const records = await parquetReadObjects({ ...options, rowStart, rowEnd }).catch((cause: unknown) => {
        throw new ContentFault(rowStart + 1, `its row group cannot be read (${messageOf(cause)}).`, { cause });
      });
      yield toRows(records, rowStart + 1, schema);
    }
  } finally {
    await handle.close();
  }
}

async function readFooter(file: AsyncBuffer): Promise<{ metadata: FileMetaData; schema: SchemaTree }> {
  try {
    const metadata = await parquetMetadataAsync(file);
    return { metadata, schema: parquetSchema(metadata) };
  } catch (cause) {
    throw new Error(`it is a Parquet file that is cut off or damaged (${messageOf(cause)}).`, { cause });
  }
}

function* toRows(records: Record<string, unknown>[], firstRow: number, schema: SchemaTree): Generator<ParsedRow> {
  for (const [index, record] of records.entries()) {
    yield { line: firstRow + index, value: recordToJson(record, schema) };
  }
}
