import type { Outcome } from "../../sandbox/bubblewrap/command.js";
import { FLOOD_BYTES } from "../../sandbox/output.js";
import { ToolError } from "../tools.js";
import type { Workspace } from "./workspace.js";

export interface CommandLimits {
  timeoutMs: number;
  maxOutputBytes: number;
}

/** The command comes on standard input, since an argument can hold only 128 KiB. */
const RUN = `exec 200>&-; eval "$(cat)" </dev/null`;

/** The `bash` tool. */
export async function bash(
  workspace: Workspace,
  command: string,
  limits: CommandLimits,
  signal: AbortSignal,
): Promise<string> {
  checkCommand(command);
  const { end, output } = await workspace.run({ ...limits, script: RUN, input: Buffer.from(command) }, signal);
  return describeOutput(output.text(), end, limits);
}

export function checkCommand(command: string): void {
  if (command.includes("\0")) throw new ToolError("a command cannot hold a NUL character.");
}

/** What the model is told of a command. */
export function describeOutput(text: string, end: Outcome["end"], limits: CommandLimits): string {
  if (end === 0) return text || "[no output]";
  const lineBreak = text === "" || text.endsWith("\n") ? "" : "\n";
  return `${text}${lineBreak}[${describeEnd(end, limits)}]`;
}

export function describeEnd(end: Outcome["end"], { timeoutMs }: CommandLimits): string {
  if (end === "time") return `stopped at the time limit of ${timeoutMs / 1000} s`;
  if (end === "output") return `stopped after more than ${FLOOD_BYTES / 2 ** 20} MiB of output`;
  if (end === "memory") return "stopped at the memory limit";
  if (end === "processes") return "stopped at the limit on processes";
  return `exit status ${end}`;
}
