// What a single run ends with: its summary, its gates and the exit status.
import { availableParallelism } from "node:os";
import type { Breakdown } from "../../analysis/breakdown/breakdown.js";
import type { Metadata } from "../../records/metadata.js";
import type { ModelFlags } from "../flags/model.js";
import type { PoolFlags } from "../flags/pool.js";
import { causesIn, findExamples } from "../print/examples.js";
import { renderSummary } from "../print/summary.js";
import { saturationAdvice } from "../print/time-spent.js";
import { renderSamples } from "../print/transcript.js";
import { log, print, printJson } from "../terminal.js";
import { type Gates, gatesSummary } from "./gates.js";
import { judgeRun, logVerdicts } from "./judge-run.js";
import { viewAdvice } from "./resume-command.js";

export interface ReportFlags {
  json?: boolean;
  verbose?: boolean;
  by?: string;
}

interface Circumstances {
  /** How busy each event loop that ran the environment was. */
  loops: number[];
  baselineDir: string | undefined;
}

export async function reportRun(
  metadata: Metadata,
  flags: ReportFlags & Gates & PoolFlags & Pick<ModelFlags, "cache">,
  { loops, baselineDir }: Circumstances,
): Promise<number> {
  const dir = metadata.path_to_save ?? "";
  if (flags.verbose) log(renderSamples(await findExamples(metadata)));
  if (!flags.json) print(renderSummary(metadata, await causesIn(metadata), flags.cache !== undefined));
  const advice = saturationAdvice(metadata, {
    loops,
    inProcess: flags.numWorkers === 0,
    cores: availableParallelism(),
  });
  if (advice !== undefined) (flags.json ? log : print)(advice);
  const { verdicts, comparison } = await judgeRun(metadata, flags, baselineDir);
  const { breakdown, failure } = await tryBreakdown(dir, flags.by);
  if (flags.json) {
    printJson({ ...metadata, ...(breakdown && { breakdown }), ...(comparison && { comparison }) });
  } else {
    if (breakdown) print(`\n${(await import("../../analysis/breakdown/render.js")).renderBreakdown(breakdown)}`);
    if (comparison) print(`\n${(await import("../../analysis/report/comparison.js")).renderComparison(comparison)}`);
    if (flags.planGates || flags.failOnRegression) print(`\n${gatesSummary(verdicts)}`);
    print(`\n${viewAdvice(dir)}`);
  }
  const hasFailed = logVerdicts(verdicts);
  if (failure !== undefined) throw failure;
  return hasFailed ? 1 : 0;
}

/** A misspelt column must not keep the rest of a finished run's report from being printed. */
async function tryBreakdown(dir: string, by?: string): Promise<{ breakdown?: Breakdown; failure?: unknown }> {
  if (by === undefined) return {};
  const { breakdownOf } = await import("../../analysis/breakdown/breakdown.js");
  try {
    return { breakdown: await breakdownOf(dir, by) };
  } catch (failure) {
    return { failure };
  }
}
