import type { RubricWeights } from "../records/metadata.js";
import type { EnvSpec } from "./definition.js";
import { leavesOf } from "./sources.js";

/** What a run records of an environment's rubric, and of the rubric of each of its sources. */
export function rubricWeightsOf(spec: EnvSpec): RubricWeights {
  const merged = new Map<string, number | null>();
  for (const [name, weight] of leavesOf(spec).flatMap(weightsOf)) {
    merged.set(name, merged.has(name) && merged.get(name) !== weight ? null : weight);
  }
  const sources = Array.from(spec.sources ?? [], ([name, source]) => [name, Object.fromEntries(weightsOf(source))]);
  return { rubric: Object.fromEntries(merged), source_rubrics: Object.fromEntries(sources) };
}

/** An entry that stands for another framework's whole rubric gives way to that rubric's own weights, if it has any. */
function weightsOf({ rubric, reportedWeights }: EnvSpec): [name: string, weight: number][] {
  const own = rubric.map(({ name, weight }): [string, number] => [name, weight]);
  return reportedWeights ? [...Object.entries(reportedWeights), ...own.slice(1)] : own;
}
