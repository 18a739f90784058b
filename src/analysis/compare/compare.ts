import type { ComparedRun, Comparison } from "./comparison.js";
import { Examples, Numbering } from "./examples.js";
import { gamingMessage } from "./gaming.js";
import { movesOf } from "./moved.js";
import { pairingNotes } from "./notes.js";
import { differenceOf, pairUp } from "./pairs.js";
import { settingNotes } from "./settings.js";

/** B minus A, over the examples that both runs have. Either may be unfinished. Rejects only if one cannot be read. */
export async function compareRuns(dirA: string, dirB: string): Promise<Comparison> {
  const numbering = new Numbering();
  const a = await Examples.read(dirA, numbering);
  const b = await Examples.read(dirB, numbering);
  const headers = [a.run.metadata, b.run.metadata];
  const { pairs, ...bySource } = pairUp(numbering, a, b);
  const reward = differenceOf(pairs, a.rewards, b.rewards);
  const hidden = new Set(headers.flatMap((one) => one.hidden_metrics));
  const metrics = Array.from(new Set([...b.metrics.keys(), ...a.metrics.keys()]), (name) => {
    return [
      name,
      { ...differenceOf(pairs, a.metrics.get(name), b.metrics.get(name)), hidden: hidden.has(name) },
    ] as const;
  });
  const sources = pairs.flatMap((one) =>
    one.source === null ? [] : [[one.source, differenceOf([one], a.rewards, b.rewards)] as const],
  );
  const figures = {
    ...reward,
    a: describe(
      dirA,
      a,
      pairs.map((one) => one.a),
    ),
    b: describe(
      dirB,
      b,
      pairs.map((one) => one.b),
    ),
    sources: Object.fromEntries(sources),
    metrics: Object.fromEntries(metrics),
  };
  const findings = metrics.flatMap(([metric, change]) => {
    const message = change.hidden && gamingMessage(metric, reward, change);
    return message ? { metric, from: figures.a.run_id, to: figures.b.run_id, message } : [];
  });
  const only = (own: Examples, other: Examples) => [...own.metrics.keys()].filter((name) => !other.metrics.has(name));
  const notes = [
    ...pairingNotes(figures, { ...bySource, metricsOnlyIn: { A: only(a, b), B: only(b, a) } }),
    ...settingNotes(headers),
  ];
  return { ...figures, ...(await movesOf(pairs, a, b)), findings, notes };
}

function describe(dir: string, { run, counts, rewards }: Examples, paired: readonly number[][]): ComparedRun {
  let [shared, unscored] = [0, 0];
  for (const examples of paired) {
    shared += examples.length;
    for (const example of examples) if (rewards.get(example) === undefined) unscored++;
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
