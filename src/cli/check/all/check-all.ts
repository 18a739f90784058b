// Runs `rollpool check --all`.
import { accessSync, constants, existsSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { poolOptionsSchema } from "../../../backend/pool/options.js";
import { Pool } from "../../../backend/pool/pool.js";
import { BackendEnvironment } from "../../../client/backend-environment.js";
import { Abort } from "../../../core/abort.js";
import { cancelled, messageOf } from "../../../core/errors.js";
import { redactText, secretsIn } from "../../../core/redact.js";
import { validate } from "../../../core/validation.js";
import { type ResolvedEnv, resolveEnv, withPython } from "../../../env/resolve.js";
import { readPlan } from "../../../plan/read.js";
import type { PlanSettings } from "../../../plan/schema.js";
import type { CallOptions } from "../../../run/options.js";
import { closeInTime } from "../../evaluate/open-environment.js";
import { explain } from "../../explain.js";
import { toMs } from "../../flags/values.js";
import { asFlags } from "../../plan/flags.js";
import { logNotice } from "../../pool-log.js";
import { type Interruption, onInterruption, statusOf } from "../../process.js";
import { divertOutput, log, print, printJson } from "../../terminal.js";
import { UsageError } from "../../usage-error.js";
import { exclusionsOf, renderExclusions } from "./exclude.js";
import { type CheckAllFlags, chooseTrials } from "./flags.js";
import { Player } from "./player.js";
import type { TaskChoice } from "./probe.js";
import { CheckProgress } from "./progress.js";
import { countTasks, renderReport } from "./render.js";
import type { Report, TaskReport } from "./report.js";
import { readTasks, type Task } from "./tasks.js";
import { type TrialSettings, tryTask } from "./trials.js";

const PROBE = fileURLToPath(new URL("./probe.js", import.meta.url));
const DEFAULT_CONCURRENT = 8;

/** Returns the exit status. A check that is cut short still reports the tasks that it finished. */
export async function checkAll(id: string, flags: CheckAllFlags): Promise<number> {
  divertOutput();
  const trials = chooseTrials(flags.trials);
  const passThreshold = flags.passThreshold ?? 0.5;
  const secrets = secretsIn(flags.envArgs ?? {});
  const calls = new AbortController();
  const loading = new Abort();
  let interruption: Interruption | undefined;
  onInterruption((given) => {
    interruption = given;
    log("signal" in given ? `Interrupted by ${given.signal}.` : `error: ${explain(given.uncaught, false)}`);
    calls.abort();
    loading.abort(cancelled());
  });

  let env: BackendEnvironment | undefined;
  try {
    const resolved = withPython(await resolveEnv(id), flags.python);
    const plan = resolved.plan === undefined ? undefined : readPlan(resolved.plan).plan;
    if (flags.excludeFile !== undefined) assertWritable(flags.excludeFile, resolved);
    const pool = await loading.race(openPool(resolved, flags));
    env = new BackendEnvironment(pool);
    pool.events.on("notice", logNotice);
    const tasks = await loading.race(readTasks(env, flags.split, flags.tasks ?? []));
    const player = new Player(env, pool.info, { ...callOptions(flags, plan), signal: calls.signal });
    const finished = new Map<Task, TaskReport>();
    const makeReport = (): Report => {
      const reports = tasks.flatMap((task) => finished.get(task) ?? []);
      const faults = countTasks(reports, "suspect") + countTasks(reports, "error");
      return {
        ok: faults === 0 && reports.length === tasks.length && countTasks(reports, "ok") > 0,
        pass_threshold: passThreshold,
        num_tasks: tasks.length,
        tasks: reports,
        exclude: exclusionsOf(reports, flags.excludeErrors === true),
      };
    };
    try {
      await tryTasks(tasks, { player, passThreshold, trials }, flags.maxConcurrent ?? DEFAULT_CONCURRENT, finished);
    } catch (error) {
      calls.abort();
      if (finished.size > 0) printReport(makeReport(), flags, plan);
      throw error;
    }
    const report = makeReport();
    printReport(report, flags, plan);
    if (countTasks(report.tasks, "unchecked") === tasks.length) throw new UsageError("Every trial was skipped.");
    if (flags.excludeFile !== undefined)
      writeFileSync(flags.excludeFile, `${renderExclusions(report.exclude, plan)}\n`);
    return report.ok ? 0 : 1;
  } catch (error) {
    if (interruption) return statusOf(interruption);
    log(redactText(`error: ${error instanceof UsageError ? error.message : explain(error, false)}`, secrets));
    return 2;
  } finally {
    await closeInTime(env).catch((error) => log(redactText(`warning: ${explain(error, false)}`, secrets)));
  }
}

/** This is found out before the trials, which may take hours. */
function assertWritable(path: string, env: ResolvedEnv): void {
  if ([env.plan, env.file].includes(resolve(path))) {
    throw new UsageError(`--exclude-file would replace ${path}, which is being checked. Name another file.`);
  }
  try {
    if (existsSync(path) && statSync(path).isDirectory()) throw new Error("it is a folder");
    accessSync(existsSync(path) ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw new UsageError(`--exclude-file cannot be written: ${messageOf(error)}.`);
  }
}

function openPool(env: ResolvedEnv, flags: CheckAllFlags): Promise<Pool> {
  const { numWorkers, limits, startupTimeout, stallTimeout } = flags;
  const given = { numWorkers, limits, startupTimeoutMs: toMs(startupTimeout), stallTimeoutMs: toMs(stallTimeout) };
  const settings = validate(poolOptionsSchema, given, "INVALID_OPTIONS", "The options of check");
  const shuffleSeed = flags.shuffleSeed ?? (flags.shuffle ? 0 : undefined);
  const choice: TaskChoice = {
    ...(flags.source && { sources: flags.source }),
    ...(flags.tasks && { ids: flags.tasks }),
    ...(flags.numExamples !== undefined && { limit: flags.numExamples }),
    ...(shuffleSeed !== undefined && { shuffleSeed }),
  };
  const args = { env: { ...env }, args: flags.envArgs ?? {}, ...choice };
  return Pool.open({ env: { id: env.id, file: PROBE, builtIn: true }, args }, settings);
}

/** A plan's own judges, seed and time limit apply, unless a flag says otherwise. */
function callOptions(flags: CheckAllFlags, plan: PlanSettings | undefined): CallOptions {
  const own = plan && asFlags(plan);
  return {
    models: { ...own?.models, ...flags.models },
    envSeed: own?.envSeed,
    timeoutMs: toMs(flags.timeout ?? own?.timeout),
    onNotice: logNotice,
  };
}

/** A task runs one rollout at a time, so `maxConcurrent` bounds the rollouts too. */
async function tryTasks(
  tasks: readonly Task[],
  settings: TrialSettings,
  maxConcurrent: number,
  finished: Map<Task, TaskReport>,
): Promise<void> {
  const progress = new CheckProgress(tasks.length);
  const waiting = tasks.values();
  const work = async (): Promise<void> => {
    for (const task of waiting) {
      const report = await tryTask(task, settings);
      finished.set(task, report);
      progress.add(report);
    }
  };
  try {
    await Promise.all(Array.from({ length: Math.min(maxConcurrent, tasks.length) }, work));
  } finally {
    progress.stop();
  }
}

function printReport(report: Report, flags: CheckAllFlags, plan: PlanSettings | undefined): void {
  if (flags.json) {
    printJson(report);
    return;
  }
  print(renderReport(report));
  if (report.exclude.length > 0) print(`\nTo leave them out of a plan:\n\n${renderExclusions(report.exclude, plan)}`);
  if (!flags.excludeErrors && countTasks(report.tasks, "error") > 0) {
    print("\nAn error may not be the task's fault, so only --exclude-errors puts those tasks in the exclude list.");
  }
}
