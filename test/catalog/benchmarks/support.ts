import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { loadEnvironment } from "rollpool";
import { onTestFinished } from "vitest";
import { startModel } from "../../support/model-server.js";
import { scratchDir } from "../../support/scratch.js";

/** A new folder that has these files, by their paths in it. */
export function folderOf(files: Record<string, string | Buffer>) {
  const folder = scratchDir();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export const fileOf = (name: string, content: string | Buffer) => join(folderOf({ [name]: content }), name);

export const jsonl = (rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

export function parquet(rows: Record<string, unknown>[]) {
  const columnData = Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) }));
  return Buffer.from(parquetWriteBuffer({ columnData }));
}

/** A config of a dataset's card, with its splits' files in a folder. */
export const config = (name: string, splits: string[], folder = name) => ({
  config_name: name,
  data_files: splits.map((split) => ({ split, path: `${folder}/${split}-*` })),
});

export async function load(name: string, args: object = {}) {
  const env = await loadEnvironment(name, { ...args });
  onTestFinished(() => env.close());
  return env;
}

export const rowsOf = async (name: string, args: object = {}) => (await load(name, args)).getDataset();

/** The first row's result, when the model gives this reply. */
export async function resultOf(name: string, args: object, reply: string, options: object = {}) {
  const env = await load(name, args);
  const model = await startModel(() => reply);
  return (await env.evaluate({ ...model.options, numExamples: 1, ...options })).rollouts[0];
}
