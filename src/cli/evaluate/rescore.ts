import { resolve } from "node:path";
import { resolveInterpreter } from "../../env/python/interpreter.js";
import { resolveEnv } from "../../env/resolve.js";
import { readPlan } from "../../plan/read.js";
import { isAlwaysReplayed, openForRescoring } from "../../run/rescore-source.js";
import { entryNameOf } from "../../store/matrix.js";
import { retryOptions } from "../flags/model.js";
import { runOptions } from "../flags/run.js";
import { asFlags } from "../plan/flags.js";
import { type CommandFlags, runCommand } from "./evaluate.js";
import type { TypedFlag } from "./resume-command.js";
import { OUTPUT_DIR } from "./run-directory.js";
import { argumentsOf, homeOf } from "./saved-environment.js";

export interface RescoreFlags extends CommandFlags {
  env?: string;
  replay?: boolean;
}

/** Runs `rollpool rescore`, and returns its exit status. */
export async function rescore(path: string, given: RescoreFlags, typed: readonly TypedFlag[]): Promise<number> {
  const { dir, metadata } = openForRescoring(path, [given.runDir, given.resume]);
  const envArgs = argumentsOf(metadata, given.envArgs);
  const entryName = entryNameOf(dir) ?? metadata.model ?? undefined;
  const flags = { ...given, ...absolutePaths(given), envArgs, entryName };
  if (given.env === undefined) process.chdir(await homeOf(dir, metadata));
  const id = given.env ?? metadata.env_id;
  const { plan } = await resolveEnv(id);
  const planned = plan === undefined ? {} : asFlags(readPlan(plan).plan);
  const { timeout, requestsPerMinute, maxCost } = planned;
  const options = {
    ...runOptions({ timeout, requestsPerMinute, maxCost, ...flags }),
    passThreshold: flags.passThreshold ?? metadata.pass_threshold,
    stateColumns: metadata.state_columns,
    models: { ...planned.models, ...flags.models },
    ...retryOptions(flags),
    cache: flags.cache,
  };
  const source = { dir, metadata, replay: flags.replay === true || isAlwaysReplayed(id) };
  return runCommand({ name: "rescore", argument: path, typed }, id, flags, (env, live, locate) =>
    env.rescoreToDisk(source, { ...options, ...live }, locate),
  );
}

/** Where the flags point from here, since the environment may be loaded from another folder. */
function absolutePaths(flags: RescoreFlags): Partial<RescoreFlags> {
  const { outputDir = OUTPUT_DIR, runDir, resume, cache, python, baseline } = flags;
  const absolute = <T>(path: string | T): string | T => (typeof path === "string" ? resolve(path) : path);
  return {
    outputDir: resolve(outputDir),
    runDir: absolute(runDir),
    resume: absolute(resume),
    cache: absolute(cache),
    baseline: absolute(baseline),
    python: python && resolveInterpreter(python),
  };
}
