import type { Sandbox, SandboxSettings } from "../../../sandbox/contract.js";
import { startSandbox } from "../../../sandbox/start.js";
import type { HarborSettings } from "../options.js";
import type { HarborTask, TaskEnvironment } from "../tasks/task.js";
import { mustRun, ROOT, upload } from "./commands.js";
import { waitUntilHealthy } from "./healthcheck.js";
import { getsNetwork } from "./network.js";
import { expandVariables } from "./variables.js";

const MAKE_LOGS = "mkdir -p /logs/{agent,artifacts,verifier} && chmod 777 /logs/{agent,artifacts,verifier}";
const LIST_TESTS = "shopt -s dotglob nullglob; printf %s /tests/*";

export interface Container {
  sandbox: Sandbox;
  workdir: string;
  /** Whether /tests had files before any agent ran. */
  cameWithTests: boolean;
}

/** Throws if the task asks for something that it cannot have, so that is known before anything is built. */
export function settingsFor(task: HarborTask, environment: TaskEnvironment, options: HarborSettings): SandboxSettings {
  const { workdir, env, cpus, memory_mb, memory, storage_mb, storage } = environment.config;
  return {
    cwd: workdir,
    env: expandVariables(env, options.hostEnv),
    entrypoint: true,
    limits: { memoryMb: memory_mb ?? memory, diskMb: storage_mb ?? storage, cpus, ...options.resources },
    network: options.network && getsNetwork(task, environment),
  };
}

/** Starts a container, and gets it as far as its health check. */
export async function startContainer(
  task: HarborTask,
  { config, uploadFolder }: TaskEnvironment,
  settings: SandboxSettings & { signal: AbortSignal },
  { sandbox: driver, hostEnv }: HarborSettings,
): Promise<Container> {
  const { signal } = settings;
  const sandbox = await startSandbox({ ...settings, driver });
  try {
    const printed = await mustRun(sandbox, `${MAKE_LOGS} && pwd && ${LIST_TESTS}`, { user: ROOT, signal });
    const [workdir = "/", tests = ""] = printed.split("\n");
    if (uploadFolder !== undefined) await upload(sandbox, task.folder.list(uploadFolder), workdir, signal);
    if (config.healthcheck) await waitUntilHealthy(sandbox, config.healthcheck, { signal }, hostEnv);
    return { sandbox, workdir, cameWithTests: tests !== "" };
  } catch (thrown) {
    await sandbox.stop();
    throw thrown;
  }
}
