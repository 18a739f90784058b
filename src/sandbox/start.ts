import { existsSync } from "node:fs";
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { validateOptions } from "../core/validation.js";
import { startBubblewrap } from "./bubblewrap/start.js";
import { startContainer } from "./container/start.js";
import type { Sandbox, SandboxOptions } from "./contract.js";
import { chooseDriver } from "./driver.js";
import { findEngine } from "./engine.js";
import { sandboxOptionsSchema } from "./settings.js";

const optionsSchema = sandboxOptionsSchema().extend({ signal: z.instanceof(AbortSignal).optional() });

/** Checks the settings, fills in their defaults, and gives them to the driver. Bubblewrap covers `hiddenFolders`. */
export async function startSandbox(
  options: SandboxOptions = {},
  hiddenFolders: readonly string[] = [],
): Promise<Sandbox> {
  const { driver, ...settings } = validateOptions(optionsSchema, options, "sandbox");
  const choice = chooseDriver({ driver, ...settings });
  settings.signal?.throwIfAborted();
  if (choice.kind === "factory") return choice.factory(settings);
  for (const { source } of settings.mounts) {
    if (!existsSync(source)) throw new RollpoolError("INVALID_OPTIONS", `There is nothing to mount at ${source}.`);
  }
  if (choice.kind === "bubblewrap") return startBubblewrap(settings, hiddenFolders);
  return startContainer(findEngine(choice.engine), { ...settings, image: choice.image });
}
