// How a finished run did against its gates. The verdicts are saved beside its results, for `export`.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { FORMAT_VERSION } from "../records/metadata.js";
import { readRecord, saveFailed, writeRecord } from "./files.js";

const GATES = "gates.json";

const verdictSchema = z.object({
  /** The flag or the key of the plan that sets the gate, such as `gates.sources.math.min_reward`. */
  gate: z.string(),
  /** Null for a gate on the whole run. */
  source: z.string().nullable(),
  /** A gate is skipped if the run was not asked to include what it is about. */
  status: z.enum(["passed", "failed", "skipped"]),
  message: z.string(),
});
export type Verdict = z.infer<typeof verdictSchema>;

const savedSchema = z.object({ format_version: z.number(), run_id: z.string(), verdicts: z.array(verdictSchema) });

/** With no verdicts, it removes those of an earlier command, which may be about other results. */
export async function saveVerdicts(dir: string, runId: string, verdicts: readonly Verdict[]): Promise<void> {
  const path = join(dir, GATES);
  try {
    if (verdicts.length === 0) rmSync(path, { force: true });
    else await writeRecord(path, { format_version: FORMAT_VERSION, run_id: runId, verdicts });
  } catch (thrown) {
    throw saveFailed(thrown, dir);
  }
}

export function readVerdicts(dir: string, runId: string): Verdict[] {
  const saved = readRecord(join(dir, GATES), savedSchema);
  return saved?.run_id === runId ? saved.verdicts : [];
}
