import { canonicalJson } from "../../core/json.js";
import type { RolloutResult } from "../../records/result.js";
import { firstDifference } from "./probe.js";
import { BASELINE } from "./scripts.js";
import { describeTrial, type Subject, type Trial } from "./subject.js";
import { failed, passed, skipped, type Verdict } from "./verdict.js";

/** Two workers that have run nothing yet get the same trials in the same order, so only chance can part them. */
export async function checkSeed(
  first: Subject,
  second: Subject,
  trials: readonly Trial[],
): Promise<{ verdict: Verdict; expected?: Map<Trial, RolloutResult[]> }> {
  const expected = new Map<Trial, RolloutResult[]>();
  for (const trial of trials) {
    const [one, other] = await Promise.all([first.run(trial), second.run(trial)]);
    const what = difference(trial, one, other);
    if (what)
      return { verdict: failed("seed", `With one seed, two workers differ on ${describeTrial(trial)}: ${what}.`) };
    expected.set(trial, one);
  }
  return { verdict: passed("seed", "One seed and the same replies give the same result on two workers."), expected };
}

/** A worker that has run other rollouts runs the trials again: backwards, twice each and all at once. */
export async function checkIsolation(
  used: Subject,
  expected: Map<Trial, RolloutResult[]> | undefined,
): Promise<Verdict> {
  if (!expected) return skipped("isolation", "It needs results that repeat for one seed.");
  const faults = await Promise.all(
    [...expected, ...expected].reverse().map(async ([trial, before]) => {
      const what = difference(trial, before, await used.run(trial));
      return what && `After and beside other rollouts, the result changes on ${describeTrial(trial)}: ${what}.`;
    }),
  );
  const fault = faults.find(Boolean);
  return fault ? failed("isolation", fault) : passed("isolation", "No result depends on a worker's other rollouts.");
}

function difference({ script }: Trial, [one]: RolloutResult[], [other]: RolloutResult[]): string | undefined {
  if (!one || !other) return undefined;
  if (firstDifference(one.prompt, other.prompt) !== undefined) return "the prompt is not the same";
  const at = firstDifference(one.completion, other.completion);
  if (at !== undefined) {
    // A policy may be random, and the environment then has every right to answer otherwise.
    const chose = script === BASELINE && [one, other].every(({ completion }) => completion[at]?.role === "assistant");
    return chose ? undefined : `message ${at} of the completion is not the same`;
  }
  const [before, after] = [figuresOf(one), figuresOf(other)];
  const name = Object.keys(before).find((key) => canonicalJson(before[key]) !== canonicalJson(after[key]));
  return name && `${name} is ${canonicalJson(before[name])}, then ${canonicalJson(after[name])}`;
}

function figuresOf({ metrics, reward, stop_condition }: RolloutResult): Record<string, unknown> {
  const named = Object.entries(metrics).map(([name, value]) => [`the score "${name}"`, value]);
  return { ...Object.fromEntries(named), "the reward": reward, "the stop condition": stop_condition };
}
