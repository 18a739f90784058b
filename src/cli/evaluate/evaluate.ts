import type { BackendEnvironment } from "../../client/backend-environment.js";
import type { Metadata, RunHeader } from "../../records/metadata.js";
import type { EvaluateOptions, RunOptions } from "../../run/options.js";
import { type ModelFlags, modelOptions } from "../flags/model.js";
import { type RunFlags, runOptions } from "../flags/run.js";
import { findBaselines } from "./baseline.js";
import type { Gates } from "./gates.js";
import type { OpenFlags } from "./open-environment.js";
import { ProgressDisplay } from "./progress-display.js";
import { type ReportFlags, reportRun } from "./report.js";
import type { TypedFlag } from "./resume-command.js";
import { runLocator } from "./run-directory.js";
import { type Invocation, supervise } from "./supervise.js";

export interface CommandFlags extends OpenFlags, Omit<ModelFlags, "model">, RunFlags, Gates, ReportFlags {
  /** What a baseline's matrix would call this run. No flag sets it. */
  entryName?: string;
}
export type EvalFlags = CommandFlags & ModelFlags;

type Start = (
  env: BackendEnvironment,
  live: Pick<RunOptions, "signal" | "onProgress">,
  locate: (header: RunHeader) => Promise<string>,
) => Promise<Metadata>;

export function evaluationOptions(flags: EvalFlags): EvaluateOptions {
  return { ...modelOptions(flags), ...runOptions(flags) };
}

/** Runs `rollpool eval`, and returns its exit status. */
export function evaluate(
  id: string | undefined,
  flags: EvalFlags,
  typed: readonly TypedFlag[],
  name = "eval",
): Promise<number> {
  const named = { ...flags, entryName: flags.entryName ?? flags.model };
  return runCommand({ name, argument: id, typed }, id, named, (env, live, locate) =>
    env.evaluateToDisk({ ...evaluationOptions(flags), ...live }, locate),
  );
}

/** Opens an environment, sees one run through with its progress and summary, and returns the exit status. */
export function runCommand(
  invocation: Invocation,
  id: string | undefined,
  flags: CommandFlags,
  start: Start,
): Promise<number> {
  const progress = new ProgressDisplay();
  return supervise({ invocation, id, flags, progress }, async ({ signal, open, settle }) => {
    const locate = runLocator(flags);
    const [baselineDir] = findBaselines([flags.entryName ?? ""], flags).values();
    const { env, loops } = await open();
    const metadata = await start(env, { signal, onProgress: progress.update }, locate);
    settle();
    progress.stop();
    return reportRun(metadata, flags, { loops: loops(), baselineDir });
  });
}
