// Decides which column each group of each run belongs in.

import { canonicalJson } from "../../core/json.js";
import { hasLabelSources } from "../../store/statistics/label-sources.js";
import { labelsOf } from "./labels.js";
import type { ScoredRun } from "./scored-run.js";

/** Runs of one environment on one set of rows. */
interface Benchmark {
  first: ScoredRun;
  runs: ScoredRun[];
  hashes: Set<string>;
}

/**
 * Clears sources that are only labels, such as a citation for each row, so that they do not become columns.
 * A short run cannot show that its sources are labels, so it follows other runs of the same environment and arguments.
 */
export function dropLabelSources(runs: readonly ScoredRun[]): void {
  const kindOf = ({ metadata }: ScoredRun): string => canonicalJson([metadata.env_id, metadata.env_args]);
  const labelled = new Set(runs.filter((run) => hasLabelSources(run.metadata)).map(kindOf));
  for (const run of runs) {
    if (!labelled.has(kindOf(run))) continue;
    for (const group of run.groups) group.source = null;
  }
}

/**
 * Names the column of each run's rows that have no source. It is the environment's name. One environment, such as
 * `qa`, gets a column for each dataset: runs share a column if their arguments are equal, or if they share a row.
 */
export function environmentColumns(runs: readonly ScoredRun[]): Map<ScoredRun, string> {
  const benchmarks: Benchmark[] = [];
  for (const run of runs) {
    const hashes = run.groups.flatMap((group) => (group.source === null ? group.input_hash : []));
    if (hashes.length === 0) continue;
    const known = benchmarks.find((benchmark) => belongsTo(benchmark, run, hashes));
    const benchmark = known ?? { first: run, runs: [], hashes: new Set<string>() };
    if (!known) benchmarks.push(benchmark);
    benchmark.runs.push(run);
    for (const hash of hashes) benchmark.hashes.add(hash);
  }
  const labels = labelsOf(
    benchmarks.map(({ first: { metadata } }) => ({ name: metadata.env_id, settings: [metadata.env_args] })),
  );
  return new Map(benchmarks.flatMap((benchmark, at) => benchmark.runs.map((run) => [run, labels[at] ?? ""])));
}

function belongsTo(benchmark: Benchmark, { metadata }: ScoredRun, hashes: readonly string[]): boolean {
  const first = benchmark.first.metadata;
  const sameName = first.env_id === metadata.env_id;
  const sameArguments = canonicalJson(first.env_args) === canonicalJson(metadata.env_args);
  // Definitions that came from no file may have one name and nothing else in common.
  if (sameName && sameArguments && metadata.env_hash !== null) return true;
  // One file may be named by two paths.
  const sameFile = first.env_hash !== null && first.env_hash === metadata.env_hash;
  return (sameName || sameFile) && hashes.some((hash) => benchmark.hashes.has(hash));
}
