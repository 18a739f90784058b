// What every part of a trial uses to run its own commands in a sandbox.
import { readFile } from "node:fs/promises";
import { posix } from "node:path";
import { RollpoolError } from "../../../core/errors.js";
import type { CommandOptions, CommandResult, Sandbox } from "../../../sandbox/contract.js";
import { quote } from "../../../sandbox/quoting.js";
import type { TaskFile } from "../tasks/folder.js";

/** A number works in an image that has no /etc/passwd. */
export const ROOT = "0";
/** The longest that a timer can wait. It stands for no limit. */
export const LONGEST_MS = 2 ** 31 - 1;

export function toMs(seconds: number | undefined, multiplier = 1): number {
  return seconds === undefined
    ? LONGEST_MS
    : Math.min(LONGEST_MS, Math.max(1, Math.round(seconds * multiplier * 1000)));
}

export function describeEnd({ end }: CommandResult): string {
  if (end === "time") return "ran out of time";
  return end === "output" ? "printed too much" : `exited with ${end}`;
}

/** Runs a command that only a fault of the sandbox's files can fail, and resolves to its output. */
export async function mustRun(sandbox: Sandbox, command: string, options: CommandOptions): Promise<string> {
  const result = await sandbox.run(command, options);
  if (result.end === 0) return result.stdout;
  const message = `A command that prepares the sandbox ${describeEnd(result)}: ${result.stderr.trim().slice(-2000)}`;
  throw new RollpoolError("SANDBOX_FILE_FAILED", message);
}

/** Copies files in as root's, as Harbor does. A script is run by its path, so each `.sh` is made executable. */
export async function upload(
  sandbox: Sandbox,
  files: readonly TaskFile[],
  target: string,
  signal: AbortSignal,
): Promise<void> {
  for (const { name, source, isProgram } of files) {
    const path = posix.join(target, name);
    const mode = isProgram || name.endsWith(".sh") ? 0o755 : 0o644;
    if (source === undefined) await mustRun(sandbox, `mkdir -p -- ${quote(path)}`, { user: ROOT, signal });
    else await sandbox.writeFile(path, await readFile(source), { user: ROOT, mode, signal });
  }
}
