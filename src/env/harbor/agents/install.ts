// Installs an agent once for all workers and runs, into a cached folder that sandboxes mount.
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { cacheFolder } from "../../../core/cache-home.js";
import { failedBecause } from "../../../core/errors.js";
import { withLock } from "../../../core/file-lock.js";
import { digest } from "../../../records/identity.js";
import type { InstalledAgent } from "./agent.js";
import { runOnHost } from "./host-program.js";
import { installNpm, installPip } from "./packages.js";
import { copyNode, copyPython } from "./runtimes.js";

/** Raise this when what an installation holds changes, so that older ones are not used. */
const LAYOUT = 1;

/**
 * Resolves to the installation's folder. `interpreter` is the Python that is copied, if the agent needs one.
 * `onStart` is called only in the worker that does the work.
 */
export async function installAgent(agent: InstalledAgent, interpreter: string, onStart: () => void): Promise<string> {
  const { npm = [], pip = [] } = agent;
  const key = digest(JSON.stringify([LAYOUT, process.arch, process.version, npm, pip]));
  const home = join(cacheFolder("agents"), key);
  const installed = join(home, "installed");
  if (existsSync(installed)) return installed;
  try {
    await mkdir(home, { recursive: true });
    await withLock(home, async () => {
      if (existsSync(installed)) return;
      onStart();
      const partial = join(home, "partial");
      // An installation that was killed may have left this.
      await rm(partial, { recursive: true, force: true });
      try {
        await fill(partial, npm, pip, interpreter);
        await rename(partial, installed);
      } finally {
        await rm(partial, { recursive: true, force: true });
      }
    });
  } catch (cause) {
    throw failedBecause("AGENT_FAILED", `The agent "${agent.name}" could not be installed`, cause);
  }
  return installed;
}

async function fill(root: string, npm: readonly string[], pip: readonly string[], interpreter: string): Promise<void> {
  await copyNode(root);
  if (pip.length > 0) {
    await copyPython(root, interpreter);
    await installPip(root, pip, interpreter);
  }
  if (npm.length > 0) await installNpm(root, npm);
  // The task's user is not the caller, whose umask may hide files from others.
  await runOnHost("chmod", ["-R", "a+rX", root]);
}
