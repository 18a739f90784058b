// Applies every gate to a finished run, and saves the verdicts with it.
import type { Comparison } from "../../analysis/compare/comparison.js";
import type { Metadata } from "../../records/metadata.js";
import { saveVerdicts, type Verdict } from "../../store/gates.js";
import { log } from "../terminal.js";
import { errorRateVerdict, type Gates, minRewardVerdict } from "./gates.js";

export interface Judgement {
  verdicts: Verdict[];
  /** The run minus its baseline, if it has one. */
  comparison: Comparison | null;
}

export async function judgeRun(metadata: Metadata, gates: Gates, baselineDir: string | undefined): Promise<Judgement> {
  const { minReward, maxErrorRate, planGates, failOnRegression } = gates;
  const dir = metadata.path_to_save ?? "";
  const verdicts: Verdict[] = [];
  if (planGates) {
    const { planVerdicts } = await import("./plan-gates.js");
    verdicts.push(...planVerdicts(metadata, planGates, gates, await truncatedBySource(dir, metadata)));
  } else {
    verdicts.push(errorRateVerdict(metadata, maxErrorRate));
  }
  if (minReward !== undefined) verdicts.push(minRewardVerdict(metadata, minReward));
  let comparison: Comparison | null = null;
  if (baselineDir !== undefined) {
    const { compareRuns } = await import("../../analysis/compare/compare.js");
    comparison = await compareRuns(baselineDir, dir);
  }
  if (failOnRegression) {
    const { regressionVerdicts } = await import("./regression-gate.js");
    verdicts.push(...regressionVerdicts(comparison, metadata));
  }
  const hasGates = (planGates ?? minReward ?? maxErrorRate ?? failOnRegression) !== undefined;
  await saveVerdicts(dir, metadata.run_id, hasGates ? verdicts : []);
  return { verdicts, comparison };
}

async function truncatedBySource(dir: string, { num_truncated }: Metadata): Promise<Map<string | null, number>> {
  const counts = new Map<string | null, number>();
  if (num_truncated === 0) return counts;
  const { readScoredRun } = await import("../../analysis/leaderboard/scored-run.js");
  for (const { source, truncated } of (await readScoredRun(dir)).groups) {
    counts.set(source, (counts.get(source) ?? 0) + truncated);
  }
  return counts;
}

/** Names each gate that did not pass, after `lead`. Returns whether any failed. */
export function logVerdicts(verdicts: readonly Verdict[], lead = ""): boolean {
  for (const { status, message } of verdicts) {
    if (status !== "passed") log(`${status === "failed" ? "failed" : "note"}: ${lead}${message}`);
  }
  return verdicts.some(({ status }) => status === "failed");
}
