import type { Command } from "commander";
import { log, print, printJson } from "../terminal.js";
import { UsageError } from "../usage-error.js";

interface CompareFlags {
  json?: boolean;
  failOnRegression?: boolean;
}

export function addCompare(program: Command): void {
  program
    .command("compare")
    .summary("Say whether run B is better than run A.")
    .description("Say whether run B is better than run A, example by example. More runs give each metric's trend.")
    .argument("<a>", "the folder of the run to compare against")
    .argument("<b>", "the folder of the new run")
    .argument("[later...]", "further runs of the same environment, in order")
    .option("--fail-on-regression", "exit 1 if the whole 95% interval of B minus A is below zero")
    .option("--json", "print the figures as JSON")
    .addHelpText("after", "\nExit status: 0 compared; 1 a regression, with --fail-on-regression; 2 could not compare.")
    .action((a: string, b: string, later: string[], flags: CompareFlags) =>
      later.length === 0 ? comparePair(a, b, flags) : showTrends([a, b, ...later], flags),
    );
}

async function comparePair(a: string, b: string, { json, failOnRegression }: CompareFlags): Promise<void> {
  const { compareRuns } = await import("../../analysis/compare/compare.js");
  const { renderComparison } = await import("../../analysis/report/comparison.js");
  const comparison = await compareRuns(a, b);
  if (json) printJson(comparison);
  else print(renderComparison(comparison));
  const { interval, num_pairs, metrics } = comparison;
  if (num_pairs === 0 && Object.values(metrics).every((metric) => metric.num_pairs === 0))
    throw new UsageError("Nothing could be compared: no example has a score in both runs. Run both on the same rows.");
  if (!failOnRegression) return;
  if (!interval)
    throw new UsageError(
      `--fail-on-regression needs an interval, and so two or more examples with a reward in both runs (got ${num_pairs}).`,
    );
  if (interval.high >= 0) return;
  log("B is worse than A: the whole 95% interval is below zero, and --fail-on-regression is set.");
  process.exitCode = 1;
}

async function showTrends(dirs: readonly string[], { json, failOnRegression }: CompareFlags): Promise<void> {
  if (failOnRegression)
    throw new UsageError(`--fail-on-regression takes two runs (got ${dirs.length}). Give the old one, then the new.`);
  const { loadRun } = await import("../../store/load-run.js");
  const { trendsOf } = await import("../../analysis/compare/trends.js");
  const { renderTrends } = await import("../print/trends.js");
  const runs = [];
  for (const dir of dirs) runs.push(await loadRun(dir));
  const trends = trendsOf(runs.map((run) => run.metadata));
  for (const [at, run] of runs.entries()) if (!run.finished) trends.notes.push(`${dirs[at]} is not finished.`);
  if (json) printJson(trends);
  else print(renderTrends(trends, dirs));
}
