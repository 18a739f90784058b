// Which of a repository's files a pattern means. The rules follow those of the `datasets` library, in its data_files.py
// and load.py.
import { posix } from "node:path";
import picomatch from "picomatch";

/** These describe a dataset, so they are read only by a pattern that names them. */
const DESCRIPTIONS = new Set([
  "README.md",
  "config.json",
  "dataset_info.json",
  "dataset_infos.json",
  "dataset_dict.json",
  "dummy_data.zip",
]);
/** Arrow cannot be read. It is here so that it is refused, and the state.json beside it is not taken for the rows. */
const DATA_EXTENSION = /\.(parquet|geoparquet|gpq|arrow|jsonl?|ndjson|csv|tsv)(?=\.|$)/i;
const METADATA = /^metadata\.(csv|jsonl|parquet)$/;

export function matchFiles(files: string[], pattern: string): string[] {
  const matches = picomatch(pattern);
  const found = files.filter((file) => matches(file) && !isPassedOver(file, pattern));
  if (found.length === 0) throw new Error(`it has no file that matches ${JSON.stringify(pattern)}.`);
  const leavesFormatOpen = pattern.endsWith("*");
  return leavesFormatOpen ? dataAmong(found) : found;
}

function isPassedOver(file: string, pattern: string): boolean {
  const name = posix.basename(file);
  if (DESCRIPTIONS.has(name) && name !== posix.basename(pattern)) return true;
  return countSpecialFolders(file) > countSpecialFolders(pattern);
}

/** Counts folders such as __MACOSX and __pycache__. */
function countSpecialFolders(path: string): number {
  const folders = posix.dirname(path).split("/");
  return folders.filter((folder) => folder.startsWith("__")).length;
}

/**
 * Leaves out the notes, scripts, images and metadata that lie beside the data. Data in a second format stays, since its
 * rows would be lost in silence. If no name shows a format, all files stay, and their content decides.
 */
function dataAmong(files: string[]): string[] {
  const data = files.filter((file) => extensionOf(file) !== undefined);
  const extensions = new Set(data.filter((file) => !METADATA.test(posix.basename(file))).map(extensionOf));
  if (extensions.size > 0) return data.filter((file) => extensions.has(extensionOf(file)));
  return data.length > 0 ? data : files;
}

function extensionOf(file: string): string | undefined {
  return DATA_EXTENSION.exec(posix.basename(file))?.[1];
}
