import { compareByColumn } from "./by-column.js";
import type { ComparedRun, CompareOptions, Comparison, ComparisonBreakdown, MovedExample } from "./comparison.js";
import { Examples, Numbering } from "./examples.js";
import { gamingMessage } from "./gaming.js";
import { gateOf, smallFallNotes, uncheckedSources } from "./gate.js";
import { movesOf } from "./moved.js";
import { pairingNotes } from "./notes.js";
import { differenceOf, pairUp } from "./pairs.js";
import { settingNotes } from "./settings.js";
import { tested } from "./significance.js";

/** A comparison with no breakdown, and what more can be asked of its runs without pairing them again. */
interface ReadComparison {
  comparison: Comparison;
  breakdownBy(by: string): Promise<ComparisonBreakdown>;
  /** The `most` examples that got worse by the most, and as many that got better. */
  largestMoves(most: number): Promise<MovedExample[]>;
}

/** Compares two runs as B minus A, over the examples that both have. Either run may be unfinished. */
export async function compareRuns(dirA: string, dirB: string, options: CompareOptions = {}): Promise<Comparison> {
  const { comparison, breakdownBy } = await readComparison(dirA, dirB, options.moved);
  return options.by === undefined ? comparison : { ...comparison, breakdown: await breakdownBy(options.by) };
}

export async function readComparison(
  dirA: string,
  dirB: string,
  moved?: CompareOptions["moved"],
): Promise<ReadComparison> {
  const numbering = new Numbering();
  const a = await Examples.read(dirA, numbering);
  const b = await Examples.read(dirB, numbering);
  const headers = [a.run.metadata, b.run.metadata];
  const { pairs, ...bySource } = pairUp(numbering, a, b);
  const reward = differenceOf(pairs, a.rewards, b.rewards);
  const hidden = new Set(headers.flatMap((one) => one.hidden_metrics));
  const metrics = Array.from(new Set([...b.metrics.keys(), ...a.metrics.keys()]), (name) => {
    const difference = differenceOf(pairs, a.metrics.get(name), b.metrics.get(name));
    return [name, { ...difference, hidden: hidden.has(name) }] as const;
  });
  const sources = tested(
    pairs.flatMap((one) =>
      one.source === null ? [] : { name: one.source, ...differenceOf([one], a.rewards, b.rewards) },
    ),
  );
  const pairedInA = pairs.map((one) => one.a);
  const pairedInB = pairs.map((one) => one.b);
  const figures = {
    ...reward,
    a: describe(dirA, a, pairedInA),
    b: describe(dirB, b, pairedInB),
    sources: Object.fromEntries(sources.map(({ name, ...change }) => [name, change])),
    metrics: Object.fromEntries(metrics),
  };
  const findings = metrics.flatMap(([metric, change]) => {
    const message = change.hidden && gamingMessage(metric, reward, change);
    return message ? { metric, from: figures.a.run_id, to: figures.b.run_id, message } : [];
  });
  const metricsOnlyIn = { A: metricsMissingFrom(b, a), B: metricsMissingFrom(a, b) };
  const notes = [
    ...pairingNotes(figures, { ...bySource, metricsOnlyIn }),
    ...smallFallNotes(figures),
    ...settingNotes(headers),
  ];
  const gate = gateOf(figures, uncheckedSources(numbering, pairs, a, b));
  return {
    comparison: { ...figures, ...(await movesOf(pairs, a, b, moved)), breakdown: null, gate, findings, notes },
    breakdownBy: (by) => compareByColumn(by, numbering, pairs, { dir: dirA, examples: a }, { dir: dirB, examples: b }),
    largestMoves: async (most) => (await movesOf(pairs, a, b, most)).moved,
  };
}

function metricsMissingFrom(run: Examples, other: Examples): string[] {
  return [...other.metrics.keys()].filter((name) => !run.metrics.has(name));
}

function describe(dir: string, { run, counts, rewards }: Examples, paired: readonly number[][]): ComparedRun {
  let shared = 0;
  let unscored = 0;
  for (const examples of paired) {
    shared += examples.length;
    for (const example of examples) {
      if (rewards.get(example) === undefined) unscored++;
    }
  }
  return {
    dir,
    run_id: run.metadata.run_id,
    env_id: run.metadata.env_id,
    model: run.metadata.model,
    finished: run.finished,
    num_examples: counts.examples,
    num_rollouts: counts.rollouts,
    num_errors: counts.errors,
    num_unpaired: counts.examples - shared,
    num_unscored: unscored,
    num_repeated: Math.max(0, counts.groups - counts.examples),
  };
}
