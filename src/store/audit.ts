import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { crc32 } from "node:zlib";
import type { z } from "zod";
import { messageOf } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import { preview } from "../core/validation.js";
import {
  type Metadata,
  metadataSchema,
  type RunHeader,
  runHeaderSchema,
  statisticsSchema,
} from "../records/metadata.js";
import type { StoredResult } from "../records/result.js";
import { type Summary, summarise, summarySchema } from "../records/summary.js";
import { GroupAudit } from "./audit-groups.js";
import { disagreements, Problems } from "./audit-problems.js";
import { auditBatches } from "./feed/audit-batches.js";
import { readCommit, savedBytes } from "./feed/commit.js";
import { tallyDiscarded } from "./feed/read.js";
import { INDEX, JOURNAL, METADATA, RESULTS, RUN_HEADER, readRecord } from "./files.js";
import { isAltered, LOST_IMAGE, readResults, type SavedLine } from "./results.js";
import { differences, requireRunHeader } from "./resume.js";
import type { Tally } from "./statistics/tally.js";

interface AuditOptions {
  noErrors?: boolean;
  noTimeouts?: boolean;
  /** Every reward that is not null must be one of these. */
  allowedRewards?: readonly number[];
}

interface AuditReport {
  /** How many results could be read. */
  rollouts: number;
  /** This is empty for a sound run. If there are too many problems to list, the last entry counts the rest. */
  problems: string[];
}

/** Checks a run directory against itself, and changes nothing. It holds only the summaries of incomplete groups. */
export async function auditRun(path: string, options: AuditOptions = {}): Promise<AuditReport> {
  const dir = resolve(path);
  const header = requireRunHeader(dir);
  if (header.method === "batches") return auditFeed(dir, header, options);
  const problems = new Problems();
  const has = (name: string): boolean => existsSync(join(dir, name));
  if (!has(METADATA) && (has(JOURNAL) || !has(RESULTS))) {
    return { rollouts: 0, problems: [`${METADATA} is missing: the run is not finished. Resume it.`] };
  }
  for (const name of [RUN_HEADER, RESULTS, INDEX, METADATA]) {
    if (!has(name)) problems.ofRun(`${name} is missing.`);
  }
  readOrReport(join(dir, RUN_HEADER), runHeaderSchema, problems);
  const metadata = readOrReport(join(dir, METADATA), metadataSchema, problems);
  let rollouts = 0;
  if (has(RESULTS)) {
    const groups = await GroupAudit.open(dir, header, problems);
    rollouts = await checkLines(dir, groups, options, problems);
    if (rollouts !== header.num_rollouts) {
      problems.ofRun(`${RESULTS} has ${rollouts} results, and the run asked for ${header.num_rollouts}.`);
    }
    const tally = groups.finish();
    if (metadata) checkMetadata(metadata, header, tally, problems);
  }
  return { rollouts, problems: problems.list() };
}

/** A feed has no end, so one that is running or was killed is sound if all that it has saved is. */
async function auditFeed(dir: string, started: RunHeader, options: AuditOptions): Promise<AuditReport> {
  const problems = new Problems();
  const metadata = readOrReport(join(dir, METADATA), metadataSchema, problems);
  const commit = readCommit(dir);
  const { saved } = commit;
  const missing = savedBytes(commit).filter(([name, bytes]) => bytes > 0 && !existsSync(join(dir, name)));
  if (missing.length > 0) return { rollouts: 0, problems: missing.map(([name]) => `${name} is missing.`) };
  const header = { ...started, num_examples: saved.groups, num_rollouts: saved.rollouts };
  const limit = metadata ? undefined : saved.rollouts;
  const groups = await GroupAudit.open(dir, header, problems, limit);
  const rollouts = await checkLines(dir, groups, options, problems, limit);
  if (rollouts !== saved.rollouts) {
    problems.ofRun(`${RESULTS} has ${rollouts} results, and the feed saved ${saved.rollouts}.`);
  }
  const tally = groups.finish();
  await tallyDiscarded(tally, dir, commit).catch((thrown) => problems.ofRun(messageOf(thrown)));
  if (metadata) checkMetadata(metadata, header, tally, problems);
  await auditBatches(dir, header, saved, problems);
  return { rollouts, problems: problems.list() };
}

function readOrReport<T>(path: string, schema: z.ZodType<T>, problems: Problems): T | undefined {
  try {
    return readRecord(path, schema);
  } catch (thrown) {
    problems.ofRun(messageOf(thrown));
    return undefined;
  }
}

/** Checks each line of the results, and returns how many of them are results. */
async function checkLines(
  dir: string,
  groups: GroupAudit,
  options: AuditOptions,
  problems: Problems,
  limit?: number,
): Promise<number> {
  const indexed = existsSync(join(dir, INDEX));
  const lines = readResults(dir, true, limit);
  let rollouts = 0;
  let shift = 0;
  for (;;) {
    const next = await lines.next();
    if (next.done) {
      if (next.value) problems.ofRun(`${INDEX} has more lines than ${RESULTS}.`);
      return rollouts;
    }
    const { written: result, number, entry, offset } = next.value;
    if (!result) {
      problems.ofLine(RESULTS, number, "is not a result");
      continue;
    }
    rollouts++;
    if (!next.value.result) problems.ofLine(RESULTS, number, LOST_IMAGE);
    const summary = summarise(result);
    for (const what of brokenRules(result, options)) problems.ofLine(RESULTS, number, what);
    groups.add(result, summary, number);
    if (indexed) checkEntry(next.value, summary, problems);
    // A line whose length has changed shifts all the later offsets, so each shift is reported only once.
    if (entry?.id !== result.id || entry.offset - offset === shift) continue;
    shift = entry.offset - offset;
    if (shift !== 0) problems.ofLine(INDEX, number, `has offset ${entry.offset}, but its result starts at ${offset}`);
  }
}

function checkEntry(line: SavedLine, summary: Summary, problems: Problems): void {
  const { entry, number, bytes } = line;
  const report = (what: string): void => problems.ofLine(INDEX, number, what);
  if (!entry) {
    report(entry === null ? "is not an index entry" : "is missing");
    return;
  }
  if (entry.id !== summary.id) {
    report(`is for ${preview(entry.id)}, but that result is ${preview(summary.id)}`);
    return;
  }
  if (crc32(bytes) !== entry.crc32) {
    const only = isAltered(line, entry.crc32) ? "" : " (only its spacing, escapes or line ending changed)";
    problems.ofLine(RESULTS, number, `does not match its checksum in ${INDEX}${only}`);
  } else if (bytes.length !== entry.bytes) {
    report(`has bytes ${entry.bytes}, but its result has ${bytes.length}`);
  }
  const saved = summarySchema.parse(entry);
  const actual = summarySchema.parse(summary);
  if (canonicalJson(saved) === canonicalJson(actual)) return;
  for (const { path, said, found } of disagreements(saved, actual)) {
    report(`has ${path} ${said}, but its result has ${found}`);
  }
}

function* brokenRules(result: StoredResult, { noErrors, noTimeouts, allowedRewards }: AuditOptions): Generator<string> {
  const { error, reward, stop_condition } = result;
  if (error && reward !== null) yield `has an error and the reward ${reward}, where a failure's reward is null`;
  if (noTimeouts && (stop_condition === "timeout" || error?.code === "TIMEOUT")) yield "timed out";
  else if (noErrors && error) yield `failed with ${preview(error.code)}: ${preview(error.message)}`;
  if (reward !== null && allowedRewards && !allowedRewards.includes(reward)) {
    yield `has the reward ${reward}, which is not one of ${allowedRewards.join(", ")}`;
  }
}

function checkMetadata(metadata: Metadata, header: RunHeader, tally: Tally, problems: Problems): void {
  for (const what of differences(header, metadata)) problems.ofRun(`${METADATA} differs from ${RUN_HEADER}: ${what}.`);
  if (metadata.run_id !== header.run_id) problems.ofRun(`${METADATA} has another run_id than ${RUN_HEADER}.`);
  const { total_ms, earlier_ms } = metadata.timing;
  const saved = { ...statisticsSchema.parse(metadata), timing: metadata.timing };
  const actual = {
    ...statisticsSchema.parse(tally.statistics()),
    timing: { ...tally.timeSpent(), total_ms, earlier_ms },
  };
  // Release 0.1.0 kept neither pass^k nor the examples behind each rate.
  if (Object.keys({ ...saved.pass_all_k, ...saved.pass_examples }).length === 0) {
    for (const figures of [actual, ...Object.values(actual.sources)]) {
      figures.pass_all_k = {};
      figures.pass_examples = {};
    }
  }
  for (const { path, said, found } of disagreements(saved, actual)) {
    problems.ofRun(`${METADATA} has ${path} ${said}, but the results give ${found}.`);
  }
}
