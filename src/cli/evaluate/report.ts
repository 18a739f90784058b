// What a single run ends with: its summary, its gates and the exit status.
import { availableParallelism } from "node:os";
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

export async function reportRun(
  metadata: Metadata,
  flags: ReportFlags & Gates & PoolFlags & Pick<ModelFlags, "cache">,
  { loops, baselineDir }: { loops: number[]; baselineDir: string | undefined },
): Promise<number> {
  if (flags.verbose) log(renderSamples(await findExamples(metadata)));
  const advice = saturationAdvice(metadata, {
    loops,
    inProcess: flags.numWorkers === 0,
    cores: availableParallelism(),
  });
  const tell = flags.json ? log : print;
  if (flags.json) printJson(metadata);
  else print(renderSummary(metadata, await causesIn(metadata), flags.cache !== undefined));
  if (advice !== undefined) tell(advice);
  const { verdicts, comparison } = await judgeRun(metadata, flags, baselineDir);
  if (comparison) {
    const { renderComparison } = await import("../../analysis/report/comparison.js");
    tell(`\n${renderComparison(comparison)}`);
  }
  if (flags.planGates || flags.failOnRegression) tell(`\n${gatesSummary(verdicts)}`);
  if (!flags.json && metadata.path_to_save !== null) print(`\n${viewAdvice(metadata.path_to_save)}`);
  return logVerdicts(verdicts) ? 1 : 0;
}
