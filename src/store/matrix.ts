// The folder of a matrix. It holds an ordinary run for each entry, and a list of them.
import { basename, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { FORMAT_VERSION } from "../records/metadata.js";
import { readRecord, saveFailed, writeRecord } from "./files.js";
import { readRunHeader } from "./resume.js";

/** Any folder above a run is looked in for this, so the name is one that no other program uses. */
export const MATRIX = "rollpool-matrix.json";

const matrixSchema = z.object({
  format_version: z.number(),
  created_at: z.string(),
  env_id: z.string(),
  /** Every entry that has been started here. Its folder is missing if it failed before it had anything to save. */
  entries: z.array(z.object({ name: z.string(), folder: z.string().regex(/^\w[\w.-]*$/, "must be a folder's name") })),
});
export type MatrixRecord = z.infer<typeof matrixSchema>;

/** Returns undefined if the folder holds no matrix. */
export function readMatrix(dir: string): MatrixRecord | undefined {
  return readRecord(join(dir, MATRIX), matrixSchema);
}

export async function writeMatrix(dir: string, record: MatrixRecord): Promise<void> {
  try {
    await writeRecord(join(dir, MATRIX), record);
  } catch (thrown) {
    throw saveFailed(thrown, dir);
  }
}

export function emptyMatrix(envId: string): MatrixRecord {
  return { format_version: FORMAT_VERSION, created_at: new Date().toISOString(), env_id: envId, entries: [] };
}

/** The run directory of each entry, by its name. */
export function entryDirs(dir: string, { entries }: MatrixRecord): Map<string, string> {
  return new Map(entries.map(({ name, folder }) => [name, join(dir, folder)]));
}

/** The names of the entries that have saved nothing, if `dir` is a matrix's folder. */
export function unstartedEntries(dir: string): string[] {
  const entries = readMatrix(dir)?.entries ?? [];
  return entries.flatMap(({ name, folder }) => (readRunHeader(join(dir, folder)) ? [] : name));
}

/** The name of the entry whose run is in `dir`, if the folder above it is a matrix's. */
export function entryNameOf(dir: string): string | undefined {
  const absolute = resolve(dir);
  return readMatrix(dirname(absolute))?.entries.find(({ folder }) => folder === basename(absolute))?.name;
}

/** Gives each new name a folder. Those that are there keep theirs, whatever the order of `names`. */
export function withEntries(record: MatrixRecord, names: readonly string[]): MatrixRecord {
  const entries = [...record.entries];
  // Some file systems do not tell capitals from small letters.
  const isTaken = (folder: string): boolean =>
    [MATRIX, ...entries.map((entry) => entry.folder)].some((taken) => taken.toLowerCase() === folder.toLowerCase());
  for (const name of names) {
    if (entries.some((entry) => entry.name === name)) continue;
    const stem = slug(name) || "model";
    let folder = stem;
    for (let turn = 2; isTaken(folder); turn++) folder = `${stem}-${turn}`;
    entries.push({ name, folder });
  }
  return { ...record, entries };
}

/** Safe as part of a file name on any system, and in a shell. */
export function slug(name: string): string {
  return name
    .replace(/[^\w.]+/g, "-")
    .slice(-48)
    .replace(/^[-.]+|[-.]+$/g, "");
}
