import type { DatasetRow } from "../../records/input.js";
import type { RolloutResult } from "../../records/result.js";
import { POLICY, POLICY_NOT_CALLED } from "../../records/summary.js";
import { STATE_METRIC } from "./probe.js";
import { checkIsolation, checkSeed } from "./repeats.js";
import { BASELINE, ODD_SCRIPTS, PLAUSIBLE, type Script } from "./scripts.js";
import { describeTrial, type Subject, type Trial } from "./subject.js";
import { checkUntouched } from "./untouched.js";
import { failed, passed, skipped, type Verdict } from "./verdict.js";

interface Outcome {
  trial: Trial;
  result: RolloutResult;
}

const MAX_SOURCES = 16;
const MAX_FAULTS_SHOWN = 3;

/** Yields each verdict as it is reached, so that those before a `Fatality` are kept. */
export async function* checkRollouts(first: Subject, second: Subject, all: DatasetRow[]): AsyncGenerator<Verdict> {
  const rows = pickRows(all);
  const trialsOf = (scripts: readonly Script[]): Trial[] =>
    scripts.flatMap((script) => rows.map((row) => ({ row, script })));
  const { has_baseline, models } = first.info;
  const own = has_baseline ? [BASELINE] : [];
  const { verdict, expected } = await checkSeed(first, second, trialsOf([PLAUSIBLE, ...own]));
  yield verdict;

  const outcomes: Outcome[] = [];
  // Groups of two, so that a `scoreGroup` has siblings to compare.
  for (const trial of trialsOf([...ODD_SCRIPTS, ...own]))
    for (const result of await first.run(trial, 2)) outcomes.push({ trial, result });
  const excused = outcomes.filter(({ result }) => faultsOf(result).length > 0 && calledStandIn(result));
  const judged = outcomes.filter((outcome) => !excused.includes(outcome));
  const odd = judged.filter(({ trial }) => trial.script !== BASELINE);
  const scripted = judged.filter(({ trial }) => trial.script === BASELINE);
  yield judge("replies", odd, `${odd.length} rollouts with empty and odd replies were scored.`);
  yield has_baseline ? judge("baseline", scripted, "It runs and is scored.") : skipped("baseline", "There is none.");
  yield checkState(outcomes);
  if (models.length > 0) {
    const lost = excused.length > 0 ? `, nor the ${excused.length} rollouts that failed after calling it` : "";
    yield skipped(
      "models",
      `A stand-in answered for ${models.join(", ")}. The use of real replies was not checked${lost}.`,
    );
  }
  yield await checkIsolation(first, expected);
  const untouched = await checkUntouched(first, all);
  if (untouched) yield untouched;
}

/** The first and last row of each source. */
function pickRows(rows: readonly DatasetRow[]): DatasetRow[] {
  const sources = [...new Set(rows.map(({ source }) => source))].slice(0, MAX_SOURCES);
  return sources.flatMap((source) => {
    const own = rows.filter((row) => row.source === source);
    return own.filter((_, at) => at === 0 || at === own.length - 1);
  });
}

function calledStandIn({ timing }: RolloutResult): boolean {
  return timing.spans.some(({ kind, name }) => kind === "model" && name !== POLICY);
}

function faultsOf({ error, warnings }: RolloutResult): string[] {
  // An agent may answer some rows without the policy, which is no fault of the environment.
  const lesser = warnings.filter(({ code, name }) => name !== STATE_METRIC && code !== POLICY_NOT_CALLED);
  // The message of a Python error names its place already.
  const place = /^\s+(at .*)/.exec(error?.stack ?? "")?.[1];
  return [
    ...(error ? [`${error.message}${place ? ` [${place}]` : ""}`] : []),
    ...lesser.map(({ name, message }) => `"${name}" failed: ${message}`),
  ];
}

function judge(name: "replies" | "baseline", outcomes: readonly Outcome[], success: string): Verdict {
  if (outcomes.length === 0) return skipped(name, "Every rollout needs a real reply from another model.");
  const faults = new Map<string, Trial>();
  for (const { trial, result } of outcomes)
    for (const fault of faultsOf(result)) faults.set(fault, faults.get(fault) ?? trial);
  if (faults.size === 0) return passed(name, success);
  const shown = [...faults].slice(0, MAX_FAULTS_SHOWN).map(([fault, trial]) => `On ${describeTrial(trial)}: ${fault}`);
  const more = faults.size - shown.length;
  return failed(name, [...shown, ...(more > 0 ? [`And ${more} more.`] : [])].join(" | "));
}

function checkState(outcomes: readonly Outcome[]): Verdict {
  const faults = outcomes.flatMap(({ result }) => result.warnings.filter(({ name }) => name === STATE_METRIC));
  const messages = [...new Set(faults.map(({ message }) => message))];
  if (messages.length > 0) return failed("state", messages.slice(0, MAX_FAULTS_SHOWN).join(" "));
  if (outcomes.every(({ result }) => result.error)) return skipped("state", "No rollout was scored.");
  return passed("state", "It can be saved as JSON.");
}
