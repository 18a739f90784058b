import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { image } from "../../index.js";
import { isBlank, isRecord, parseLiteral } from "./options.js";
import type { QaRow } from "./rows.js";

/** Such as `image`, `Images`, `image_url`, `image_path` or `image_2`. */
const IMAGE_COLUMN = /^images?(?:[ _-]?(?:urls?|paths?|files?|\d+))?$/i;
const MAX_PATH_LENGTH = 1000;

/** The folder of a file, or the one that a glob starts in. */
export function folderOf(dataset: string): string {
  const path = dataset.startsWith("file:") ? fileURLToPath(dataset) : dataset;
  return dirname(existsSync(path) ? path : path.replace(/[*?[{].*/s, "x"));
}

/** Turns a row's image columns into the `images` that the model is sent. */
export function withImages(row: QaRow, folder: string): QaRow {
  const columns = Object.keys(row).filter((name) => IMAGE_COLUMN.test(name));
  const filled = columns.filter((name) => sourcesIn(row[name]).length > 0);
  if (filled.length === 0) return row;
  // Beside the picture itself, a set may note its path or address, which is the same picture again.
  const pictures = filled.filter((name) => !/url|path|file/i.test(name));
  const sent = pictures.length > 0 ? pictures : filled.slice(0, 1);
  const images = sent.flatMap((name) => sourcesIn(row[name])).map((source) => imageFrom(source, folder));
  return { ...Object.fromEntries(Object.entries(row).filter(([name]) => !sent.includes(name))), images };
}

/** A cell of a CSV file has a list as text. */
function sourcesIn(cell: unknown): unknown[] {
  const value = typeof cell === "string" && cell.startsWith("[") ? (parseLiteral(cell) ?? cell) : cell;
  return [value].flat().filter((source) => !isBlank(source));
}

function imageFrom(given: unknown, folder: string): ReturnType<typeof image> {
  const source = isRecord(given) ? (given.url ?? given) : given;
  const path = isRecord(source) ? source.path : source;
  const isBeside = typeof path === "string" && path.length < MAX_PATH_LENGTH && existsSync(resolve(folder, path));
  // image() checks its source itself, and a bad one fails only its own row.
  return image(source as Parameters<typeof image>[0], { folder: isBeside ? folder : "." });
}
