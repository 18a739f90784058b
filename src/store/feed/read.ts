import { join } from "node:path";
import type { z } from "zod";
import { tryParseJson } from "../../core/json.js";
import { type SavedBatch, savedBatchSchema } from "../../records/batch.js";
import type { RunHeader } from "../../records/metadata.js";
import { type Spending, type Summary, spendingSchema } from "../../records/summary.js";
import { BATCHES, DISCARDED, INDEX, readLines, unreadable } from "../files.js";
import { indexEntrySchema } from "../results.js";
import { Tally } from "../statistics/tally.js";
import type { Commit, Saved } from "./commit.js";

/** Yields the records in a file's first `bytes` bytes, each with the end of its line. */
async function* recordsIn<T>(path: string, bytes: number, schema: z.ZodType<T>): AsyncGenerator<[T, end: number]> {
  if (bytes === 0) return;
  let number = 0;
  for await (const lines of readLines(path)) {
    for (const line of lines) {
      number++;
      const record = schema.safeParse(tryParseJson(line.bytes.toString())).data;
      if (record === undefined) throw unreadable(path, `is damaged on line ${number}.`);
      const end = line.offset + line.bytes.length;
      yield [record, end];
      if (end >= bytes) return;
    }
  }
  throw unreadable(path, `ends after line ${number}, and the feed saved more.`);
}

/** Yields each saved batch, with what had been saved once it was. */
export async function* savedBatches(dir: string, { batches_bytes }: Saved): AsyncGenerator<[SavedBatch, Saved]> {
  for await (const [batch, end] of recordsIn(join(dir, BATCHES), batches_bytes, savedBatchSchema)) {
    yield [batch, { ...batch.end, batches_bytes: end }];
  }
}

/** Whether a rollout is the first of its group. */
export function startsGroup({ id }: Summary): boolean {
  return id.endsWith("-0");
}

/** Counts all that a feed has saved, from its index, and what it paid for beside that. */
export async function tallyFeed(dir: string, header: RunHeader, commit: Commit): Promise<Tally> {
  const tally = new Tally(header);
  let group: Summary[] = [];
  for await (const [entry] of recordsIn(join(dir, INDEX), commit.saved.index_bytes, indexEntrySchema)) {
    if (startsGroup(entry) && group.length > 0) {
      tally.add(group);
      group = [];
    }
    group.push(entry);
  }
  if (group.length > 0) tally.add(group);
  await tallyDiscarded(tally, dir, commit);
  return tally;
}

export async function tallyDiscarded(tally: Tally, dir: string, { discarded_bytes }: Commit): Promise<void> {
  for await (const [spending] of recordsIn(join(dir, DISCARDED), discarded_bytes, spendingSchema)) {
    tally.addDiscarded(spending);
  }
}

/** Yields what each rollout cost that was saved after `earlier`. */
export async function* spendingSince(dir: string, earlier: Saved, saved: Saved): AsyncGenerator<Spending> {
  for await (const [spending, end] of recordsIn(join(dir, INDEX), saved.index_bytes, spendingSchema)) {
    if (end > earlier.index_bytes) yield spending;
  }
}
