import type { Comparison } from "../../analysis/compare/comparison.js";
import { corrected, pairedPValue } from "../../analysis/compare/significance.js";
import { figure } from "../../analysis/report/text.js";
import type { Verdict } from "../../store/gates.js";
import { verdictOf } from "./gates.js";

const GATE = "--fail-on-regression";

/** `comparison` is null for an entry that the baseline's matrix did not have yet. */
export function regressionVerdicts(comparison: Comparison | null): Verdict[] {
  if (!comparison)
    return [
      { gate: GATE, source: null, status: "skipped", message: `It is not in --baseline, so ${GATE} is not checked.` },
    ];
  const parts =
    Object.keys(comparison.sources).length > 0 ? Object.entries(comparison.sources) : [[null, comparison] as const];
  return corrected(parts.map(([source, change]) => ({ source, change, p_value: pairedPValue(change) }))).map(
    ({ source, change, clear, p_value }) =>
      verdictOf(
        GATE,
        source,
        p_value !== null && !(clear && (change.difference ?? 0) < 0),
        `${GATE}: ${source ?? "the reward"} went from ${figure(change.mean_a)} to ${figure(change.mean_b)}.`,
      ),
  );
}
