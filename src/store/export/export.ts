import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { RollpoolError } from "../../core/errors.js";
import type { RolloutResult } from "../../records/result.js";
import { type AtomicFile, METADATA, RESULTS, saveFailed, writeAtomically, writeRecord } from "../files.js";
import { loadRun } from "../load-run.js";
import { toConversations } from "./chat.js";
import { toClassicMetadata, toClassicResult } from "./verifiers.js";
import { ClassicFigures } from "./verifiers-figures.js";

export type Format = "parquet" | "csv" | "chat" | "verifiers" | "atif";

export interface Exported {
  /** How many rollouts were written, out of the `total` that the run has. */
  written: number;
  total: number;
  finished: boolean;
}

export function requireNew(outputs: readonly string[]): void {
  const taken = outputs.find((output) => existsSync(output));
  if (taken) throw new RollpoolError("RUN_EXISTS", `${taken} already exists. Remove it, or choose another name.`);
}

/** Streams a run into a new file or folder. Nothing is overwritten, and nothing half-written is left. */
export async function exportRun(dir: string, path: string, format: Format, minReward?: number): Promise<Exported> {
  const run = await loadRun(dir);
  const target = format === "verifiers" ? join(path, RESULTS) : path;
  const outputs = format === "verifiers" ? [target, join(path, METADATA)] : [target];
  requireNew(outputs);
  const counts = { written: 0, total: 0 };
  const earnsEnough = ({ reward }: { reward: number | null }): boolean =>
    minReward === undefined || (reward ?? Number.NEGATIVE_INFINITY) >= minReward;
  async function* selected(): AsyncGenerator<RolloutResult> {
    for await (const result of run) {
      counts.total++;
      // In self-play it is enough that one actor has the reward, since the rollout's own may always be 0.
      if (!(result.actors ? Object.values(result.actors).some(earnsEnough) : earnsEnough(result))) continue;
      counts.written++;
      yield result;
    }
  }
  const metadata = run.metadata;
  const rollouts = selected();
  const jsonLinesWriter = (convert: (result: RolloutResult) => object[]) => async (file: AtomicFile) => {
    for await (const result of rollouts) {
      const records = convert(result);
      if (records.length === 0) counts.written--;
      for (const record of records) file.write(Buffer.from(`${JSON.stringify(record)}\n`));
    }
  };
  const figures = new ClassicFigures(metadata.pass_threshold);
  const writers: Record<Exclude<Format, "atif">, (file: AtomicFile) => Promise<void>> = {
    parquet: async (file) => (await import("./parquet.js")).writeParquet({ metadata, rollouts }, file),
    csv: async (file) => (await import("./csv.js")).writeCsv({ metadata, rollouts }, file),
    chat: jsonLinesWriter((result) => toConversations(result, earnsEnough)),
    verifiers: jsonLinesWriter((result) => [toClassicResult(result, figures.add(result))]),
  };
  try {
    mkdirSync(dirname(target), { recursive: true });
    if (format === "atif") await (await import("./atif/write.js")).writeAtif({ metadata, rollouts }, target);
    else await writeAtomically(target, writers[format]);
    if (format === "verifiers") await writeRecord(join(path, METADATA), toClassicMetadata(metadata, figures, path));
  } catch (thrown) {
    throw saveFailed(thrown, path);
  }
  return { ...counts, finished: run.finished };
}
