// Words a comparison's gate as one verdict for the whole run, and one for each source.
import type { Comparison, Difference } from "../../analysis/compare/comparison.js";
import { counted, figure } from "../../analysis/report/text.js";
import type { Metadata } from "../../records/metadata.js";
import type { Verdict } from "../../store/gates.js";
import { hasLabelSources } from "../../store/statistics/label-sources.js";
import { verdictOf } from "./gates.js";

const GATE = "--fail-on-regression";

/** `comparison` is null for an entry that the baseline's matrix did not have yet. */
export function regressionVerdicts(comparison: Comparison | null, metadata: Metadata): Verdict[] {
  if (!comparison) return [skipped(null, "It is not in --baseline")];
  const { regressed_sources, unchecked_sources } = comparison.gate;
  const compared = Object.entries(comparison.sources).flatMap(([source, change]) => {
    const hasRegressed = regressed_sources.includes(source);
    if (unchecked_sources.includes(source) || (!hasRegressed && hasLabelSources(metadata))) return [];
    return changeVerdict(source, change, hasRegressed);
  });
  const unchecked = unchecked_sources.map((source) =>
    wasLeftOut(source, metadata) ? skipped(source, `No row of "${source}" was run`) : tooFewPairs(source),
  );
  const { interval } = comparison;
  return [interval ? changeVerdict(null, comparison, interval.high < 0) : tooFewPairs(null), ...compared, ...unchecked];
}

/** A source that is missing for any other reason, such as an edit to the plan, must not escape the gate. */
function wasLeftOut(source: string, { sources, plan, env_args, shard }: Metadata): boolean {
  const isPartial = shard !== null || (plan !== null && Object.keys(env_args).length > 0);
  return isPartial && !Object.hasOwn(sources, source);
}

function where(source: string | null): string {
  return source === null ? "Overall" : `In "${source}"`;
}

function changeVerdict(
  source: string | null,
  { mean_a, mean_b, num_pairs }: Difference,
  hasRegressed: boolean,
): Verdict {
  const change = `the reward went from ${figure(mean_a)} to ${figure(mean_b)} over ${counted(num_pairs, "pair")}`;
  const verdict = hasRegressed ? `That is clearly worse, and ${GATE} is set.` : "That is no clear regression.";
  return verdictOf(GATE, source, !hasRegressed, `${where(source)}, ${change}. ${verdict}`);
}

function tooFewPairs(source: string | null): Verdict {
  const message = `${where(source)}, too few examples have a reward both here and in --baseline, so ${GATE} cannot pass. Run both on the same rows.`;
  return verdictOf(GATE, source, false, message);
}

function skipped(source: string | null, why: string): Verdict {
  return { gate: GATE, source, status: "skipped", message: `${why}, so ${GATE} is not checked.` };
}
