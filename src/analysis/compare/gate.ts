// Decides whether B may replace A. The command's --fail-on-regression and the library's `gate` are both this.

import { areLabels, hasLabelSources } from "../../store/statistics/label-sources.js";
import { counted, figure, listOf, oneLine } from "../report/text.js";
import type { Comparison, Gate } from "./comparison.js";
import type { Examples, Numbering } from "./examples.js";
import { eachPair, type Pairs } from "./pairs.js";

type Figures = Pick<Comparison, "interval" | "num_pairs" | "sources">;

/** A test needs two pairs. */
const LEAST_PAIRS = 2;

export function gateOf({ interval, num_pairs, sources }: Figures, unchecked: string[]): Gate {
  const fallen = Object.entries(sources).filter(([, one]) => one.clear && (one.difference ?? 0) < 0);
  const regressions = [
    ...(interval && interval.high < 0 ? ["B is worse than A: the whole 95% interval is below zero."] : []),
    ...fallen.map(
      ([name, one]) =>
        `B is worse than A in ${oneLine(name)}: from ${figure(one.mean_a)} to ${figure(one.mean_b)} over ${counted(one.num_pairs, "pair")}.`,
    ),
  ];
  const names = listOf(unchecked.map((name) => oneLine(name)));
  const doubts = [
    !interval &&
      `The gate needs an interval, and so two or more examples with a reward in both runs (got ${num_pairs}).`,
    unchecked.length > 0 &&
      `The gate cannot check ${names}: B lacks or failed the examples that A has rewards for. Run them in B, or use a baseline without them.`,
  ].filter((doubt) => doubt !== false);
  const otherwise = doubts.length > 0 ? "unchecked" : "passed";
  return {
    status: regressions.length > 0 ? "regressed" : otherwise,
    regressed_sources: fallen.map(([name]) => name),
    unchecked_sources: unchecked,
    reasons: [...regressions, ...doubts],
  };
}

/** The sources that A has rewards for, of which B has lost so many that no test is possible. */
export function uncheckedSources({ bySource }: Numbering, pairs: readonly Pairs[], a: Examples, b: Examples): string[] {
  if (bySource.size === 1 || hasLabelSources(a.run.metadata)) return [];
  const compared = new Set<number>();
  eachPair(pairs, (inA, inB) => {
    if (b.rewards.get(inB) !== undefined) compared.add(inA);
  });
  return [...bySource].flatMap(([source, numbers]) => {
    const scored = [...numbers.values()].filter((example) => a.rewards.get(example) !== undefined);
    const left = scored.filter((example) => compared.has(example)).length;
    return source !== null && left < Math.min(LEAST_PAIRS, scored.length) ? source : [];
  });
}

/** A source can fall in every example and still be too small to fail the gate, which must not pass in silence. */
export function smallFallNotes({ sources, num_pairs }: Figures): string[] {
  const all = Object.entries(sources);
  if (all.length < 2 || areLabels(all.length, num_pairs)) return [];
  const names = all.flatMap(([name, { clear, difference, stderr, num_pairs }]) =>
    !clear && (difference ?? 0) < 0 && !stderr ? `${name} (${counted(num_pairs, "pair")})` : [],
  );
  if (names.length === 0) return [];
  return [`Every example got worse in ${listOf(names)}, but so few can do that by chance. Run more of them.`];
}
