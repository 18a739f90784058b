// How long a run's earlier calls took. run.json carries the sum from call to call, so that it outlives a kill.

import { join } from "node:path";
import { z } from "zod";
import { resultsOf } from "../records/group-block.js";
import { metadataSchema } from "../records/metadata.js";
import { METADATA, RUN_HEADER, readRecord } from "./files.js";
import type { Journal } from "./journal.js";

const resumptionSchema = z.object({
  /** When the latest call began (ISO 8601). */
  at: z.string(),
  /** The wall time of the calls before it. */
  earlier_ms: z.number(),
});
export type Resumption = z.infer<typeof resumptionSchema>;

const startsSchema = z.object({ created_at: z.string(), resumed: resumptionSchema.optional() });

/** What a directory says of its last call, read before a resume replaces it. */
export type LastCall = { earlierMs: number } & ({ totalMs: number } | { startedAt: number });

export function readLastCall(dir: string): LastCall | undefined {
  const timing = readIfSound(join(dir, METADATA), metadataSchema.pick({ timing: true }))?.timing;
  if (timing) return { earlierMs: timing.earlier_ms, totalMs: timing.total_ms };
  const starts = readIfSound(join(dir, RUN_HEADER), startsSchema);
  if (!starts) return undefined;
  const { created_at, resumed } = starts;
  return { earlierMs: resumed?.earlier_ms ?? 0, startedAt: Date.parse(resumed?.at ?? created_at) };
}

/** A resume mends a damaged file, so one must not stop it. */
function readIfSound<T>(path: string, schema: z.ZodType<T>): T | undefined {
  try {
    return readRecord(path, schema);
  } catch {
    return undefined;
  }
}

export function resumptionAfter(last: LastCall, journal: Journal): Resumption {
  const lastMs = "totalMs" in last ? last.totalMs : timeToLastGroup(last.startedAt, journal);
  return { at: new Date().toISOString(), earlier_ms: Math.round(last.earlierMs + lastMs) };
}

/** A call that was stopped did not record when. It counts up to the end of the last group that it saved. */
function timeToLastGroup(startedAt: number, journal: Journal): number {
  const block = journal.readLast();
  const times = (block ? resultsOf(block) : []).map(({ timing }) => timing.started_at + timing.total_ms - startedAt);
  return times.reduce((longest, time) => Math.max(longest, time), 0) || 0;
}
