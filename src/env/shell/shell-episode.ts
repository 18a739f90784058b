import type { RunContext } from "../../records/context.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import { bash, type CommandLimits } from "./bash.js";
import { type Edit, edit } from "./edit.js";
import { checkTask } from "./task.js";
import { findTask } from "./task-folder.js";
import { type Verdict, verify } from "./verifier.js";
import { Workspace } from "./workspace.js";

interface Settings {
  sandbox: Sandbox;
  tasks: string | ((context: RunContext) => unknown);
  command: CommandLimits;
  verifier: CommandLimits;
}

/** What one rollout can do with its folder. */
export interface ShellEpisode {
  bash(command: string): Promise<string>;
  edit(change: Edit): Promise<string>;
  /** Runs the verifier once, however often it is asked. */
  verdict(): Promise<Verdict>;
  close(): Promise<void>;
}

export async function openShellEpisode(settings: Settings, context: RunContext): Promise<ShellEpisode> {
  const { sandbox, tasks } = settings;
  const { signal } = context;
  const task = await (typeof tasks === "string" ? findTask(tasks, context.info.name) : tasks(context));
  const { files, verifier } = checkTask(task);
  // The model must not be able to read the verifiers.
  const hiddenFolders = [tasks, verifier].filter((one) => typeof one === "string");
  const workspace = await Workspace.open(sandbox, files, hiddenFolders);
  let verdict: Promise<Verdict> | undefined;
  return {
    bash: (command) => bash(workspace, command, settings.command, signal),
    edit: (change) => edit(workspace, change, settings.command, signal),
    verdict() {
      verdict ??= workspace.track(verify(workspace, verifier, settings.verifier, signal));
      return verdict;
    },
    close: () => workspace.close(),
  };
}
