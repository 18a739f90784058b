import { availableParallelism } from "node:os";
import type { BackendEnvironment } from "../../client/backend-environment.js";
import { Abort } from "../../core/abort.js";
import { cancelled, RollpoolError } from "../../core/errors.js";
import { redactText, secretsIn } from "../../core/redact.js";
import { DEFAULT_KEY_VARIABLES } from "../../model/providers/built-in.js";
import type { Metadata, RunHeader } from "../../records/metadata.js";
import type { RunOptions } from "../../run/options.js";
import { explain } from "../explain.js";
import { type ModelFlags, modelOptions } from "../flags/model.js";
import { type RunFlags, runOptions } from "../flags/run.js";
import { causesIn, findExamples } from "../print/examples.js";
import { renderSummary } from "../print/summary.js";
import { saturationAdvice } from "../print/time-spent.js";
import { renderSamples } from "../print/transcript.js";
import { type Interruption, onInterruption, statusOf } from "../process.js";
import { divertOutput, log, print, printJson } from "../terminal.js";
import { failedGates, type Gates } from "./gates.js";
import { closeInTime, type OpenEnvironment, type OpenFlags, openEnvironment } from "./open-environment.js";
import { ProgressDisplay } from "./progress-display.js";
import { resumeAdvice, type TypedFlag } from "./resume-command.js";
import { runLocator } from "./run-directory.js";

export interface CommandFlags extends OpenFlags, Omit<ModelFlags, "model">, RunFlags, Gates {
  json?: boolean;
}
export type EvalFlags = CommandFlags & ModelFlags;

const SLOW_LOAD_MS = 5000;

/** What was typed, for the command that resumes. */
interface Invocation {
  name: string;
  argument: string | undefined;
  typed: readonly TypedFlag[];
}

type Start = (
  env: BackendEnvironment,
  live: Pick<RunOptions, "signal" | "onProgress">,
  locate: (header: RunHeader) => Promise<string>,
) => Promise<Metadata>;

/** Runs `rollpool eval`, and returns its exit status. */
export function evaluate(
  id: string | undefined,
  flags: EvalFlags,
  typed: readonly TypedFlag[],
  name = "eval",
): Promise<number> {
  return runCommand({ name, argument: id, typed }, id, flags, (env, live, locate) =>
    env.evaluateToDisk({ ...modelOptions(flags), ...runOptions(flags), ...live }, locate),
  );
}

/** Opens an environment, sees one run through with its progress and summary, and returns the exit status. */
export async function runCommand(
  { name, argument, typed }: Invocation,
  id: string | undefined,
  flags: CommandFlags,
  start: Start,
): Promise<number> {
  divertOutput();
  const progress = new ProgressDisplay();
  const [run, loading] = [new AbortController(), new Abort()];
  const say = (lead: string, error: unknown): void =>
    log(redactText(`${lead}${explain(error, flags.verbose === true)}`, secretsOf(flags)));
  let interruption: Interruption | undefined;
  let settled = false;
  const adviseOnce = (dir: string | undefined): void => {
    if (!settled && dir !== undefined) log(resumeAdvice(name, argument, typed, dir));
    settled = true;
  };
  onInterruption(
    (given) => {
      interruption = given;
      progress.stop();
      if ("signal" in given) log(`Interrupted by ${given.signal}. Stopping; press Ctrl-C again to exit at once.`);
      else say("error: The environment left an exception uncaught.\n", given.uncaught);
      run.abort();
      loading.abort(cancelled());
    },
    () => adviseOnce(progress.runDir),
  );

  let opened: OpenEnvironment | undefined;
  try {
    const locate = runLocator(flags);
    opened = await sayIfSlow(flags, loading.race(openEnvironment(id, flags)));
    const metadata = await start(opened.env, { signal: run.signal, onProgress: progress.update }, locate);
    settled = true;
    progress.stop();
    const status = await report(metadata, flags, opened.loops());
    // A signal that came too late to stop anything changes nothing, but a stray exception is still a fault.
    return interruption && "uncaught" in interruption ? 2 : status;
  } catch (error) {
    progress.stop();
    const known = RollpoolError.is(error) ? error : undefined;
    if (!interruption || known?.code !== "CANCELLED") say("error: ", error);
    adviseOnce(known?.runDir);
    return interruption ? statusOf(interruption) : 2;
  } finally {
    await closeInTime(opened?.env).catch((error) => say("warning: ", error));
  }
}

/** A client that waits for a cluster's first node says so itself. */
function sayIfSlow<T>({ connect }: OpenFlags, opening: Promise<T>): Promise<T> {
  if (connect !== undefined) return opening;
  const timer = setTimeout(() => log("note: Loading the environment."), SLOW_LOAD_MS).unref();
  return opening.finally(() => clearTimeout(timer));
}

async function report(metadata: Metadata, flags: CommandFlags, loops: number[]): Promise<number> {
  if (flags.verbose) log(renderSamples(await findExamples(metadata)));
  const advice = saturationAdvice(metadata, {
    loops,
    inProcess: flags.numWorkers === 0,
    cores: availableParallelism(),
  });
  if (flags.json) printJson(metadata);
  else print(renderSummary(metadata, await causesIn(metadata), flags.cache !== undefined));
  if (advice !== undefined) (flags.json ? log : print)(advice);
  const failures = failedGates(metadata, flags);
  for (const failure of failures) log(`failed: ${failure}`);
  return failures.length > 0 ? 1 : 0;
}

/** An exception that the library never saw has not had these taken out. */
function secretsOf({ envArgs, apiKeyVar, header }: CommandFlags): string[] {
  const headers = Object.values(header ?? {}).map((value) => value.replace(/^\S+ /, ""));
  const keys = (apiKeyVar ? [apiKeyVar] : DEFAULT_KEY_VARIABLES).map((name) => process.env[name] ?? "");
  return [...keys, ...headers, ...secretsIn(envArgs ?? {})];
}
