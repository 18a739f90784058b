import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { RollpoolError, textProperty } from "../../core/errors.js";
import { type Outcome, runCommand } from "../../sandbox/bubblewrap/command.js";
import { type CommandLimits, describeEnd } from "./bash.js";
import { placeFiles } from "./files.js";
import { removeOutwardLinks } from "./links.js";
import { type Files, VERIFIER_SCRIPT } from "./task.js";
import { readText } from "./text.js";
import type { Workspace } from "./workspace.js";

export interface Verdict {
  passed: boolean;
  timed_out: boolean;
  /** Null if the verifier was stopped at a limit, or was not run. */
  exit_status: number | null;
  output: string;
}

/**
 * A status cannot say whose fault a failure is: 127 may be the agent's missing script, or the verifier's. So the shell
 * notes the verifier's own faults as they happen. The programs that it starts inherit neither the handler nor the trap.
 */
export const RUN_VERIFIER = `__script=$PWD/${VERIFIER_SCRIPT}
bash -O extglob -n "$__script" 2>&200 || exit
command_not_found_handle() {
  [[ \${BASH_SOURCE[1]} == "$__script" ]] && echo "there is no program $1 in the system folders." >&200
  echo "$1: command not found" >&2
  return 127
}
__check_file() {
  local runs='^((bash|sh|source|[.]|python3?|node|perl) +)?((/verifier/|[[:alnum:]_.])[[:alnum:]_./-]*)( |$)'
  [[ $PWD/${VERIFIER_SCRIPT} == "$__script" && $1 =~ $runs ]] || return 0
  local interpreter=\${BASH_REMATCH[1]} file=\${BASH_REMATCH[3]}
  if [[ $interpreter && $file == *.* && ! -e $file || ! $interpreter && $file == */* && ! -x $file ]]; then
    echo "$file is missing or not executable." >&200
  fi
}
set -E
trap '__check_file "$BASH_COMMAND"' ERR
. "$__script" </dev/null`;

/** Runs a task's verifier on what the agent left. Rejects if the verifier could not do its job. */
export async function verify(
  workspace: Workspace,
  files: Files,
  limits: CommandLimits,
  signal: AbortSignal,
): Promise<Verdict> {
  if (await workspace.isFull()) return notRun("the workspace's disk is full");
  // The verifier gets a new home and temporary folder, since programs would read settings that the agent left there.
  const folders = { ...workspace.folders, temporary: workspace.freshPath(), verifier: workspace.freshPath() };
  await placeVerifier(files, workspace.reach(folders.verifier));
  const launch = await workspace.prepare(folders);
  try {
    await removeOutwardLinks(workspace.reach(folders.workspace), launch.env.WORKSPACE ?? "");
  } catch (thrown) {
    if (textProperty(thrown, "code") !== "ENAMETOOLONG") throw thrown;
    return notRun("the workspace is nested too deeply");
  }
  const { end, output, notes } = await runCommand(launch, { ...limits, script: RUN_VERIFIER }, signal);
  return verdictOf(end, output.text(), notes, limits);
}

export async function placeVerifier(files: Files, folder: string): Promise<void> {
  await placeFiles(files, folder, "follow");
  const script = join(folder, VERIFIER_SCRIPT);
  await writeFile(script, await readText(script));
}

/** The verdict on an agent that left things so that no verifier can run. */
export function notRun(why: string): Verdict {
  return { passed: false, timed_out: false, exit_status: null, output: `[${why}]` };
}

export function verdictOf(end: Outcome["end"], output: string, notes: string, limits: CommandLimits): Verdict {
  if (notes !== "") throw new RollpoolError("REWARD_FAILED", `The verifier could not run: ${notes.trim()}`);
  const ended = typeof end === "number";
  return {
    passed: end === 0,
    timed_out: end === "time",
    exit_status: ended ? end : null,
    output: output + (ended ? "" : `[${describeEnd(end, limits)}]`),
  };
}
