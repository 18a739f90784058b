import { counted, listOf } from "../report/text.js";
import type { ComparedRun, Comparison } from "./comparison.js";
import type { Pairing } from "./pairs.js";

interface Leftovers extends Omit<Pairing, "pairs"> {
  metricsOnlyIn: Record<"A" | "B", readonly string[]>;
}

/** Returns a sentence for each thing that the figures leave out or cannot say. */
export function pairingNotes(
  { a, b, num_pairs, stderr, difference }: Pick<Comparison, "a" | "b" | "num_pairs" | "stderr" | "difference">,
  { numCrossed, numAmbiguous, metricsOnlyIn }: Leftovers,
): string[] {
  const disjoint = a.num_examples > 0 && b.num_examples > 0 && a.num_unpaired === a.num_examples;
  return [
    a.run_id === b.run_id && "A and B are the same run.",
    disjoint &&
      numAmbiguous === 0 &&
      "No example is in both runs. Examples pair when their prompt, answer and info are equal, so run both on the same rows.",
    num_pairs === 1 && "One pair gives no standard error and no interval.",
    stderr === 0 &&
      difference !== 0 &&
      "Every pair moved by the same amount, so the interval has no width. With few pairs, that can be chance.",
    ...runNotes("A", a, metricsOnlyIn.A),
    ...runNotes("B", b, metricsOnlyIn.B),
    numCrossed > 0 && `The source differs between A and B in ${counted(numCrossed, "pair")}. B's is used.`,
    numAmbiguous > 0 &&
      `Both runs have ${counted(numAmbiguous, "example")} that could not be paired: one run has each in several sources, and the other in none of those. Give the sources the same names in both.`,
  ].filter((note) => note !== false);
}

function runNotes(name: string, run: ComparedRun, ownMetrics: readonly string[]): (string | false)[] {
  return [
    !run.finished && `${name} is not finished. It has saved ${counted(run.num_rollouts, "rollout")} so far.`,
    run.num_unpaired > 0 && `Left unpaired: ${counted(run.num_unpaired, "example")} that only ${name} has.`,
    run.num_errors > 0 && `Left out of the means: ${counted(run.num_errors, "rollout")} that failed in ${name}.`,
    run.num_unscored > 0 && `Left out of the pairs: ${counted(run.num_unscored, "example")} with no reward in ${name}.`,
    run.num_repeated > 0 &&
      `${name} repeats an earlier row's content in ${counted(run.num_repeated, "row")}. Equal rows count as one example.`,
    ownMetrics.length > 0 && `Metrics that only ${name} has: ${listOf(ownMetrics)}.`,
  ];
}
