import type { Sandbox, SandboxSettings } from "../../../sandbox/contract.js";
import { startSandbox } from "../../../sandbox/start.js";
import type { HarborSettings } from "../options.js";
import type { HarborTask, TaskEnvironment } from "../tasks/task.js";
import { mustRun, ROOT, upload } from "./commands.js";
import { waitUntilHealthy } from "./healthcheck.js";
import { getsNetwork } from "./network.js";
import { expandVariables, withoutHostValues } from "./variables.js";

const MAKE_LOGS = "mkdir -p /logs/{agent,artifacts,verifier} && chmod 777 /logs/{agent,artifacts,verifier}";
const LIST_TESTS = "shopt -s dotglob globstar nullglob; printf '%s\\0' /tests/**";
const MAX_LISTING_BYTES = 16 * 2 ** 20;

export interface Container {
  sandbox: Sandbox;
  workdir: string;
  /** The paths that were in /tests before any agent ran. */
  imageTests: string[];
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
  const sandbox = await startSandbox({ ...settings, driver }).catch((thrown: unknown) => {
    // The message may hold what the image's entrypoint printed.
    if (thrown instanceof Error) thrown.message = withoutHostValues(thrown.message, hostEnv);
    throw thrown;
  });
  try {
    const listing = { user: ROOT, signal, maxOutputBytes: MAX_LISTING_BYTES };
    const printed = await mustRun(sandbox, `${MAKE_LOGS} && printf '%s\\0' "$PWD" && ${LIST_TESTS}`, listing);
    const [workdir = "/", ...paths] = printed.split("\0");
    const imageTests = paths.filter((path) => /^\/tests\/./s.test(path));
    if (uploadFolder !== undefined) await upload(sandbox, task.folder.list(uploadFolder), workdir, signal);
    if (config.healthcheck) await waitUntilHealthy(sandbox, config.healthcheck, { signal }, hostEnv);
    return { sandbox, workdir, imageTests };
  } catch (thrown) {
    await sandbox.stop();
    throw thrown;
  }
}
