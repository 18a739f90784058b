// The flags under "Run:" and "Saving:" in --help, and the library options that they set.
import { type Command, Option } from "commander";
import type { EvaluateOptions } from "../../run/options.js";
import { commaList, countOrAll, flag, number, oneOf, type Reader, seconds, seed, text, toMs, whole } from "./values.js";

export interface RunFlags {
  numExamples?: number;
  rolloutsPerExample?: number;
  maxConcurrent?: number;
  minInflight?: number;
  initialInflight?: number;
  maxInflight?: number;
  requestsPerMinute?: number;
  split?: "eval" | "train";
  shuffle?: boolean;
  shuffleSeed?: number;
  ids?: string[];
  wrongIn?: string;
  envSeed?: number;
  timeout?: number;
  deadline?: number;
  maxCost?: number;
  maxTotalTokens?: number;
  passThreshold?: number;
  shard?: { index: number; count: number };
  modelRevision?: string;
  outputDir?: string;
  runDir?: string;
  resume?: string | true;
  acceptChanges?: boolean;
  stateColumns?: string[];
  returnTokens?: boolean;
}

/** What a plan says for each source. */
const SELECTION = ["num-examples", "rollouts-per-example", "split", "shuffle", "shuffle-seed", "ids", "wrong-in"];
/** What a saved run has settled. */
const SAMPLING = ["env-seed", "max-total-tokens", "shard", "model-revision", "state-columns", "return-tokens"];
const LEFT_OUT = { "no selection": SELECTION, "only scoring": [...SELECTION, ...SAMPLING, "save-results"] };

const shard: Reader<{ index: number; count: number }> = (given, refuse) => {
  const [index = 0, count = 0] = /^(\d{1,9})\/(\d{1,9})$/.exec(given)?.slice(1).map(Number) ?? [];
  return index >= 1 && index <= count
    ? { index, count }
    : refuse(`must be I/N with I from 1 to N, such as 1/4 (got "${given}")`);
};

/** A backslash keeps the comma after it in the id. */
const ids: Reader<string[]> = (given, refuse, previous = []) => {
  const listed = given.split(/(?<!\\),/).flatMap((id) => id.trim().replaceAll("\\,", ",") || []);
  return listed.length > 0 ? [...previous, ...listed] : refuse("must name at least one id");
};

export function addRunFlags(command: Command, part?: keyof typeof LEFT_OUT): void {
  const leftOut = part ? LEFT_OUT[part] : [];
  const passThreshold = part === "only scoring" ? "the run's" : 0.5;
  command.optionsGroup("Run:");
  for (const option of [
    flag("-n, --num-examples <n>", "how many rows; -1 is all (default: all)", countOrAll),
    flag("-r, --rollouts-per-example <n>", "rollouts of each row, which form a group (default: 1)", whole(1, 65_536)),
    flag("-c, --max-concurrent <n>", "rollouts in flight; -1 is no limit (default: 128)", countOrAll),
    flag("--min-inflight <n>", "lets concurrency adapt to the server, from this (default: 1)", whole(1)),
    flag("--initial-inflight <n>", "lets it adapt, starting here (default: 32)", whole(1)),
    flag("--max-inflight <n>", "lets it adapt, up to this (default: -c, or 1024)", whole(1)),
    flag(
      "--requests-per-minute <n>",
      "model calls, over all workers",
      number("a number of 0.01 or more", (n) => n >= 0.01),
    ),
    flag("--split <name>", "eval, which falls back to train, or train (default: eval)", oneOf("eval", "train")),
    new Option("--shuffle", "shuffle before -n rows are taken"),
    flag("--shuffle-seed <n>", "implies --shuffle (default: 0)", seed),
    flag("--ids <a,b>", "run only the rows with these example ids; SOURCE/ID in a mix", ids),
    flag("--wrong-in <dir>", "run only the rows that this run got wrong", text),
    flag("--env-seed <n>", "changes the seed of every group (default: 0)", seed),
    flag("--timeout <seconds>", "for one rollout and its scoring (default: 3600)", seconds),
    flag("--deadline <seconds>", "stop the whole run, resumably, after this long", seconds),
    flag(
      "--max-cost <dollars>",
      "stop the whole run, resumably, once it has cost this much",
      number("a number of dollars above 0", (n) => n > 0),
    ),
    flag("--max-total-tokens <n>", "end a rollout once it has used this many tokens", whole(1)),
    flag(
      "--pass-threshold <reward>",
      `the least reward that passes, for pass@k (default: ${passThreshold})`,
      number("a number"),
    ),
    flag("--shard <i/n>", "run only every nth row from the ith, counted from 1", shard),
    flag("--model-revision <name>", "recorded, and compared on resuming and merging", text),
  ])
    if (!leftOut.includes(option.name())) command.addOption(option);
  command.optionsGroup("Saving:");
  for (const option of [
    flag("-o, --output-dir <dir>", "each run gets a new folder in here (default: outputs)", text),
    flag("--run-dir <dir>", "the exact folder for this run", text),
    flag("-R, --resume [dir]", "continue that run, or the newest unfinished one that matches", text),
    new Option("--accept-changes", "with -R, go on after the code or a hidden argument changed, and record that"),
    flag("-C, --state-columns <a,b>", "keys of the state to record", commaList),
    new Option("--return-tokens", "record token ids and logprobs"),
    new Option("-s, --save-results", "accepted; every run is saved"),
  ])
    if (!leftOut.includes(option.name())) command.addOption(option);
}

export function runOptions(flags: RunFlags): EvaluateOptions {
  return {
    numExamples: flags.numExamples === -1 ? undefined : flags.numExamples,
    rolloutsPerExample: flags.rolloutsPerExample,
    maxConcurrent: flags.maxConcurrent === -1 ? Number.MAX_SAFE_INTEGER : flags.maxConcurrent,
    minInflight: flags.minInflight,
    initialInflight: flags.initialInflight,
    maxInflight: flags.maxInflight,
    requestsPerMinute: flags.requestsPerMinute,
    split: flags.split,
    shuffle: flags.shuffle,
    shuffleSeed: flags.shuffleSeed,
    ids: flags.ids,
    wrongIn: flags.wrongIn,
    envSeed: flags.envSeed,
    timeoutMs: toMs(flags.timeout),
    deadlineMs: toMs(flags.deadline),
    maxCostUsd: flags.maxCost,
    maxTotalTokens: flags.maxTotalTokens,
    passThreshold: flags.passThreshold,
    shard: flags.shard,
    modelRevision: flags.modelRevision,
    stateColumns: flags.stateColumns,
    returnTokens: flags.returnTokens,
    resume: flags.resume !== undefined,
    acceptChanges: flags.acceptChanges,
  };
}
