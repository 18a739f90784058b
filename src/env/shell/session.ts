import type { RunContext } from "../../records/context.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import { bash, type CommandLimits } from "./bash.js";
import { type Edit, edit } from "./edit.js";
import { checkTask } from "./task.js";
import { findTask } from "./task-folder.js";
import { type Verdict, verify } from "./verifier.js";
import { Workspace } from "./workspace.js";

export { readTasks } from "./task-folder.js";

interface Settings {
  sandbox: Sandbox;
  tasks: string | ((context: RunContext) => unknown);
  command: CommandLimits;
  verifier: CommandLimits;
}

/** What one rollout can do with its folder. */
export interface Session {
  bash(command: string): Promise<string>;
  edit(change: Edit): Promise<string>;
  /** Runs the verifier once, however often it is asked. */
  verdict(): Promise<Verdict>;
  close(): Promise<void>;
}

export async function openSession(settings: Settings, context: RunContext): Promise<Session> {
  const { sandbox, tasks } = settings;
  const { signal } = context;
  const { files, verifier } = checkTask(
    await (typeof tasks === "string" ? findTask(tasks, context.info.name) : tasks(context)),
  );
  const secrets = [tasks, verifier].filter((one) => typeof one === "string");
  const workspace = await Workspace.open(sandbox, files, secrets);
  let verdict: Promise<Verdict> | undefined;
  return {
    bash: (command) => bash(workspace, command, settings.command, signal),
    edit: (change) => edit(workspace, change, settings.command, signal),
    verdict: () => (verdict ??= workspace.track(verify(workspace, verifier, settings.verifier, signal))),
    close: () => workspace.close(),
  };
}
