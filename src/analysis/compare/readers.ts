import { closeSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import type { z } from "zod";
import { isFile } from "../../core/is-file.js";
import { tryParseJson } from "../../core/json.js";
import type { Message } from "../../records/messages.js";
import { isStoredResult } from "../../records/result.js";
import { INDEX, RESULTS, readAt, readLines } from "../../store/files.js";
import type { SavedRun } from "../../store/load-run.js";
import { indexEntrySchema } from "../../store/results.js";

const scoresSchema = indexEntrySchema.pick({
  id: true,
  row: true,
  example_id: true,
  source: true,
  input_hash: true,
  reward: true,
  metrics: true,
  error_code: true,
  is_truncated: true,
});
const entrySchema = scoresSchema.extend(indexEntrySchema.pick({ offset: true, bytes: true }).shape);

/** What a comparison needs of a rollout. */
export type Scores = z.infer<typeof scoresSchema>;
export type Found = Scores & { prompt: readonly Message[] | null };

/** Reads a run's rollouts. Each has a number, its `mark`, by which it can be found again. */
export interface Reader {
  /** Visits each rollout. Returns false if what it read turned out not to be the whole run. */
  scan(visit: (scores: Scores, mark: number) => void): Promise<boolean>;
  find(marks: ReadonlySet<number>): Promise<Map<number, Found>>;
}

/** Reads the index, and decodes only the results that it must find. A mark is an entry's offset in the index. */
export function indexReader(dir: string, { finished, metadata }: SavedRun): Reader {
  const index = join(dir, INDEX);
  const results = join(dir, RESULTS);
  const parseEntry = (line: Buffer) => entrySchema.safeParse(tryParseJson(line.toString())).data;
  return {
    async scan(visit) {
      if (!finished || !isFile(index)) return false;
      let count = 0;
      let end = 0;
      for await (const lines of readLines(index)) {
        for (const line of lines) {
          const entry = parseEntry(line.bytes);
          if (entry?.offset !== end || !entry.id.startsWith(metadata.run_id)) return false;
          count++;
          end += entry.bytes;
          visit(entry, line.offset);
        }
      }
      // If the results have another size, they were changed after the index was written.
      return count === metadata.num_rollouts && (!isFile(results) || statSync(results).size === end);
    },
    async find(marks) {
      const found = new Map<number, Found>();
      for await (const lines of readLines(index)) {
        for (const line of lines) {
          const entry = marks.has(line.offset) && parseEntry(line.bytes);
          if (entry) found.set(line.offset, { ...entry, prompt: promptAt(results, entry) });
        }
        if (found.size === marks.size) break;
      }
      return found;
    },
  };
}

function promptAt(results: string, { offset, bytes }: { offset: number; bytes: number }): Message[] | null {
  if (!isFile(results)) return null;
  const fd = openSync(results, "r");
  try {
    const result = tryParseJson(readAt(fd, offset, bytes).toString());
    return isStoredResult(result) ? result.prompt : null;
  } finally {
    closeSync(fd);
  }
}

/** Reads a run that has no index to trust. A mark is a row, which stays the same while a live run grows. */
export function resultReader(run: SavedRun): Reader {
  async function* rollouts(): AsyncGenerator<Found> {
    for await (const result of run) yield { ...result, error_code: result.error?.code ?? null };
  }
  return {
    async scan(visit) {
      for await (const rollout of rollouts()) visit(rollout, rollout.row);
      return true;
    },
    async find(marks) {
      const found = new Map<number, Found>();
      for await (const rollout of rollouts()) {
        if (marks.has(rollout.row) && !found.has(rollout.row)) found.set(rollout.row, rollout);
        if (found.size === marks.size) break;
      }
      return found;
    },
  };
}

/** Reads the group's number from an id, which is `<run_id>-<group>-<rollout_index>`. */
export function groupOf({ id }: Pick<Scores, "id">): number {
  return Number(id.split("-").at(-2));
}
