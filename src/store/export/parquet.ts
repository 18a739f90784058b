import { ByteWriter, ParquetWriter, schemaFromColumnData } from "hyparquet-writer";
import type { AtomicFile } from "../files.js";
import { type Cell, columnsOf, type Selected } from "./table.js";

/** A row group is written once its cells come to about this many bytes. */
const ROW_GROUP_LENGTH = 2 ** 24;

/** Only one row group is held in memory at a time. */
export async function writeParquet({ metadata, rollouts }: Selected, file: AtomicFile): Promise<void> {
  const columnData = columnsOf(metadata).map((column) => ({ ...column, data: [] as Cell[], nullable: true }));
  const bytes = new ByteWriter();
  const kvMetadata = [{ key: "rollpool", value: JSON.stringify(metadata) }];
  const writer = new ParquetWriter({ writer: bytes, schema: schemaFromColumnData({ columnData }), kvMetadata });
  const drain = (): void => {
    file.write(Buffer.from(bytes.buffer, 0, bytes.index));
    // This empties the buffer. The writer's `offset` is separate, and goes on counting the whole file.
    bytes.index = 0;
  };
  const writeGroup = async (): Promise<void> => {
    const rowGroupSize = columnData[0]?.data.length ?? 0;
    if (rowGroupSize > 0) await writer.write({ columnData, rowGroupSize });
    for (const column of columnData) column.data = [];
    drain();
  };
  let length = 0;
  for await (const result of rollouts) {
    for (const { data, read } of columnData) {
      const cell = read(result);
      data.push(cell);
      length += typeof cell === "string" ? cell.length : 8;
    }
    if (length < ROW_GROUP_LENGTH) continue;
    length = 0;
    await writeGroup();
  }
  await writeGroup();
  await writer.finish();
  drain();
}
