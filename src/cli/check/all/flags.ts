// The flags that only `check --all` takes. This file is loaded for --help, so it imports nothing heavy.
import { Option } from "commander";
import type { ModelChoice } from "../../../run/options.js";
import type { EnvironmentFlags } from "../../flags/environment.js";
import { modelsFlag } from "../../flags/model.js";
import { commaList, flag, number, oneOf, type Reader, seconds, seed, text, whole } from "../../flags/values.js";
import { TRIALS, type TrialName } from "./report.js";

export interface CheckAllFlags extends EnvironmentFlags {
  numExamples?: number;
  timeout?: number;
  startupTimeout?: number;
  json?: boolean;
  tasks?: string[];
  source?: string[];
  split?: "train" | "eval";
  shuffle?: boolean;
  shuffleSeed?: number;
  trials?: string[];
  passThreshold?: number;
  models?: Record<string, ModelChoice>;
  maxConcurrent?: number;
  numWorkers?: number;
  stallTimeout?: number;
  excludeFile?: string;
  excludeErrors?: boolean;
}

const TRIAL_NAMES = Object.keys(TRIALS).filter((name): name is TrialName => name in TRIALS);

const someNames: Reader<string[]> = (given, refuse, previous) => {
  const names = commaList(given, refuse, previous);
  return names.length > 0 ? names : refuse("must not be empty");
};

const trialNames: Reader<string[]> = (given, refuse, previous) => {
  const names = someNames(given, refuse, previous);
  const unknown = names.find((name) => !Object.hasOwn(TRIALS, name));
  return unknown === undefined ? names : refuse(`must be among ${TRIAL_NAMES.join(", ")} (got "${unknown}")`);
};

export function checkAllOptions(): Option[] {
  return [
    flag("--tasks <a,b>", "only the tasks with these ids", someNames),
    flag("--source <a,b>", "only these sources of a plan or a group", someNames),
    flag("--split <name>", "only train or only eval (default: both)", oneOf("train", "eval")),
    new Option("--shuffle", "shuffle before -n rows are taken"),
    flag("--shuffle-seed <n>", "implies --shuffle (default: 0)", seed),
    flag("--trials <a,b>", `some of ${TRIAL_NAMES.join(", ")} (default: all)`, trialNames),
    flag("--pass-threshold <reward>", "the least reward that passes (default: 0.5)", number("a number")),
    modelsFlag(),
    flag("-c, --max-concurrent <n>", "rollouts in flight (default: 8)", whole(1)),
    flag("-w, --num-workers <n>", "the most workers (default: the cores, up to 4)", whole(1, 1024)),
    flag("--stall-timeout <seconds>", "how long a worker may block its event loop (default: 60)", seconds),
    flag("--exclude-file <path>", "also write the exclude list to this file", text),
    new Option("--exclude-errors", "put the tasks that had errors in the exclude list too"),
  ];
}

/** The trials that were named, and those that they build on: a cheat on doing nothing, and a repeat on the baseline. */
export function chooseTrials(named: readonly string[] = TRIAL_NAMES): TrialName[] {
  const needed = named.map((name) => (name === "baseline" || name === "repeat" ? "baseline" : "nothing"));
  return TRIAL_NAMES.filter((name) => named.includes(name) || needed.some((one) => one === name));
}
