import type { RunContext } from "../../records/context.js";
import type { Launcher } from "../../sandbox/bubblewrap/launch.js";
import type { SandboxOptions } from "../../sandbox/contract.js";
import { bash, type CommandLimits } from "./bash.js";
import { edit, fileInWorkspace } from "./edit.js";
import type { ShellEpisode } from "./episode.js";
import { checkTask } from "./task.js";
import { findTask } from "./task-folder.js";
import { type Verdict, verify } from "./verifier.js";
import { Workspace } from "./workspace.js";

interface Settings {
  /** A new sandbox for each command, or one that lasts for the rollout. */
  sandbox: { launcher: Launcher } | { lasting: SandboxOptions };
  tasks: string | ((context: RunContext) => unknown);
  command: CommandLimits;
  verifier: CommandLimits;
}

export async function openShellEpisode(settings: Settings, context: RunContext): Promise<ShellEpisode> {
  const { sandbox, tasks } = settings;
  const { signal } = context;
  const task = await (typeof tasks === "string" ? findTask(tasks, context.info.name) : tasks(context));
  const { files, verifier } = checkTask(task);
  // The model must not be able to read the verifiers.
  const hiddenFolders = [tasks, verifier].filter((one) => typeof one === "string");
  if ("lasting" in sandbox) {
    const { openLastingEpisode } = await import("./lasting-episode.js");
    return openLastingEpisode(sandbox.lasting, { files, verifier, hiddenFolders }, settings, signal);
  }
  const workspace = await Workspace.open(sandbox.launcher, files, hiddenFolders);
  let verdict: Promise<Verdict> | undefined;
  return {
    bash: (command) => bash(workspace, command, settings.command, signal),
    edit: async (change) => edit(await fileInWorkspace(workspace, change.path, settings.command, signal), change),
    verdict() {
      verdict ??= workspace.track(verify(workspace, verifier, settings.verifier, signal));
      return verdict;
    },
    close: () => workspace.close(),
  };
}
