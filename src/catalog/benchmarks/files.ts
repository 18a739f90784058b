import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { z } from "zod";
import { RollpoolError, readDataset } from "../../index.js";

/** Where one split of a benchmark is published. */
export interface Layout<Row> {
  /** The Hub's dataset. Its config and split also apply to a copy that `dataset` names, unless that has its own. */
  hub: { name: string; config?: string; split: string };
  /** Globs for the split's files in a folder. The first that matches anything is used. */
  inFolder: readonly string[];
  schema: z.ZodType<Row>;
  /** Gives the columns of a file that has no header. */
  columnNames?: (file: string, args: FileArgs) => Promise<string[] | undefined>;
}

export interface FileArgs {
  dataset?: string;
  columns?: Record<string, string>;
  columnNames?: string[];
  encoding?: string;
}

export interface FileRows<Row> {
  /** A path, a URL or an hf: name. */
  file: string;
  rows: Row[];
}

/** Ends a glob, so that it passes over notes, scripts and archives. */
export const DATA_FILE = "{parquet,jsonl,json,csv,tsv}{,.gz}";

export const isOnHub = (dataset: string): boolean => /^hf:/i.test(dataset);

export const isFolder = (dataset: string): boolean => statOf(dataset)?.isDirectory() ?? false;

const pathOf = (dataset: string): string => (/^file:\/\//i.test(dataset) ? fileURLToPath(dataset) : dataset);

function statOf(dataset: string): ReturnType<typeof statSync> {
  try {
    return statSync(pathOf(dataset));
  } catch {
    // readDataset says what is wrong with a path.
    return undefined;
  }
}

/** Reads each file apart, because some benchmarks give a row's subject only in the name of its file. */
export async function readFiles<Row>(layout: Layout<Row>, args: FileArgs): Promise<FileRows<Row>[]> {
  const { dataset = `hf:${layout.hub.name}`, columns, encoding } = args;
  const { schema, hub } = layout;
  const choice = isOnHub(dataset) ? { config: hub.config, split: hub.split } : {};
  const read: FileRows<Row>[] = [];
  for (const file of await findFiles(dataset, layout.inFolder)) {
    const columnNames = args.columnNames ?? (await layout.columnNames?.(file, args));
    const rows: Row[] = [];
    for await (const row of readDataset(file, { schema, columns, columnNames, encoding, ...choice })) rows.push(row);
    if (rows.length === 0) throw new RollpoolError("DATASET_EMPTY", `The dataset ${nameOf(file)} has no rows.`);
    read.push({ file, rows });
  }
  return read;
}

export async function readRows<Row>(layout: Layout<Row>, args: FileArgs): Promise<Row[]> {
  return (await readFiles(layout, args)).flatMap(({ rows }) => rows);
}

async function findFiles(dataset: string, inFolder: readonly string[]): Promise<string[]> {
  if (/^(?:hf|https?):/i.test(dataset)) return [dataset];
  const stat = statOf(dataset);
  if (!stat) {
    const matches = await match(dataset, process.cwd());
    return matches.length > 0 ? matches : [dataset];
  }
  if (!stat.isDirectory()) return [pathOf(dataset)];
  for (const pattern of inFolder) {
    const matches = await match(pattern, pathOf(dataset));
    if (matches.length > 0) return matches;
  }
  const patterns = inFolder.map((pattern) => pattern.replace(DATA_FILE, "*")).join(", ");
  throw new RollpoolError("DATASET_FAILED", `The folder ${dataset} has no data file that matches any of ${patterns}.`);
}

async function match(pattern: string, cwd: string): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const slashed = process.platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  return (await glob(slashed, { cwd, absolute: true, expandDirectories: false })).sort();
}

/** A file as messages call it. A URL loses its credentials and its query, which may be secret. */
export function nameOf(file: string): string {
  if (!/^https?:\/\//i.test(file)) return file;
  const { origin, pathname } = new URL(file);
  return origin + pathname;
}
