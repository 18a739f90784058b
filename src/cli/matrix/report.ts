// What a matrix ends with: the leaderboard, each entry's gates, and the exit status.
import { leaderboardOf } from "../../analysis/leaderboard/leaderboard.js";
import { renderLeaderboard } from "../../analysis/leaderboard/render.js";
import type { Leaderboard } from "../../analysis/leaderboard/shapes.js";
import { renderComparison } from "../../analysis/report/comparison.js";
import { oneLine, table } from "../../analysis/report/text.js";
import { RollpoolError } from "../../core/errors.js";
import type { Metadata } from "../../records/metadata.js";
import type { CommandFlags } from "../evaluate/evaluate.js";
import { gatesSummary } from "../evaluate/gates.js";
import { type Judgement, judgeRun, logVerdicts } from "../evaluate/judge-run.js";
import { viewAdvice } from "../evaluate/resume-command.js";
import type { Supervision } from "../evaluate/supervise.js";
import { causesIn, findExamples } from "../print/examples.js";
import { renderProblems, renderSummary } from "../print/summary.js";
import { renderSamples } from "../print/transcript.js";
import { log, print, printJson } from "../terminal.js";
import type { EndedEntry } from "./entries.js";
import type { MatrixFolder } from "./folder.js";
import { renderPassRates } from "./pass-rates.js";

interface EndedMatrix {
  folder: MatrixFolder;
  /** Whether the folder is still there, which it is not if no entry saved anything. */
  isSaved: boolean;
  ended: readonly EndedEntry[];
  baselines: ReadonlyMap<string, string>;
  flags: CommandFlags;
  explain: Supervision["explain"];
}

/** One entry, as --json prints it. */
interface Outcome {
  name: string;
  dir: string;
  /** A `failed` entry finished, and missed a gate. A `stopped` one has an `error`. */
  status: "passed" | "failed" | "stopped";
  error: { code: string; message: string } | null;
  gates: Judgement["verdicts"];
  comparison: Judgement["comparison"];
  metadata: Metadata | null;
}

/** Returns the exit status. */
export async function reportMatrix(matrix: EndedMatrix): Promise<number> {
  const { folder, isSaved, ended, flags, explain } = matrix;
  const outcomes: Outcome[] = [];
  for (const entry of ended) outcomes.push(await outcomeOf(entry, matrix));
  // An entry that stopped has only its first rows, so its mean would not rank fairly.
  const dirs = outcomes.flatMap(({ dir, metadata }) => (metadata ? dir : []));
  let breakdownFailure: unknown;
  let leaderboard: Leaderboard | null = null;
  if (dirs.length > 0) {
    leaderboard = await leaderboardOf(dirs, { by: flags.by }).catch((thrown: unknown) => {
      breakdownFailure = thrown;
      return leaderboardOf(dirs);
    });
  }
  if (flags.verbose) await logDetails(outcomes);
  if (flags.json) printJson({ dir: isSaved ? folder.dir : null, entries: outcomes, leaderboard });
  else print(await renderMatrix(outcomes, leaderboard, isSaved ? folder.dir : undefined));
  for (const { name, gates } of outcomes) logVerdicts(gates, `${oneLine(name)}: `);
  if (breakdownFailure !== undefined) log(`error: ${explain(breakdownFailure)}`);
  if (breakdownFailure !== undefined || outcomes.some(({ status }) => status === "stopped")) return 2;
  return outcomes.some(({ status }) => status === "failed") ? 1 : 0;
}

async function outcomeOf(entry: EndedEntry, { folder, baselines, explain }: EndedMatrix): Promise<Outcome> {
  const { name, flags } = entry;
  const dir = folder.entryDirs.get(name) ?? folder.dir;
  const stoppedBy = (thrown: unknown, metadata: Metadata | null): Outcome => {
    const code = RollpoolError.is(thrown) ? thrown.code : "INTERNAL";
    const error = { code, message: explain(thrown, flags) };
    return { name, dir, status: "stopped", error, gates: [], comparison: null, metadata };
  };
  if ("error" in entry) return stoppedBy(entry.error, null);
  const { metadata } = entry;
  try {
    const { verdicts, comparison } = await judgeRun(metadata, flags, baselines.get(name));
    const status = verdicts.some((verdict) => verdict.status === "failed") ? "failed" : "passed";
    return { name, dir, status, error: null, gates: verdicts, comparison, metadata };
  } catch (thrown) {
    log(`error: ${name}: ${explain(thrown)}`);
    return stoppedBy(thrown, metadata);
  }
}

async function logDetails(outcomes: readonly Outcome[]): Promise<void> {
  for (const { metadata } of outcomes) {
    if (!metadata) continue;
    log(renderSamples(await findExamples(metadata)));
    log(`${renderSummary(metadata, await causesIn(metadata))}\n`);
  }
}

async function renderMatrix(outcomes: readonly Outcome[], board: Leaderboard | null, dir?: string): Promise<string> {
  const blocks: string[] = [];
  for (const { name, metadata, comparison } of outcomes) {
    // The examples that moved would fill the screen. `rollpool compare` lists them.
    if (comparison)
      blocks.push(`${oneLine(name)}, against its baseline\n${renderComparison({ ...comparison, moved: [] })}`);
    if (!metadata) continue;
    const problems = renderProblems(metadata, await causesIn(metadata));
    if (problems.length > 0) blocks.push([oneLine(name), ...problems].join("\n"));
  }
  blocks.push(...renderPassRates(outcomes));
  if (board) blocks.push(renderLeaderboard(board));
  const rows = outcomes.map(({ name, error, gates }) => [
    oneLine(name),
    error ? `stopped by ${error.code}: ${oneLine(error.message, 120)}` : gatesSummary(gates),
  ]);
  blocks.push(table(rows).join("\n"));
  if (dir !== undefined) blocks.push(`Saved to ${dir}\n${viewAdvice(dir)}`);
  return blocks.join("\n\n");
}
