import { existsSync } from "node:fs";
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { functionOf, validateOptions } from "../core/validation.js";
import { startContainer } from "./container/start.js";
import type { Sandbox, SandboxFactory, SandboxOptions } from "./contract.js";
import { findEngine } from "./engine.js";
import { settingsSchema } from "./settings.js";

const optionsSchema = settingsSchema.extend({
  driver: z
    .union(
      [z.enum(["bubblewrap", "podman", "docker"]), functionOf<SandboxFactory>()],
      'must be "bubblewrap", "podman", "docker" or a function that starts a sandbox',
    )
    .optional(),
});

/** Checks the settings, fills in their defaults, and gives them to the driver. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { driver, ...settings } = validateOptions(optionsSchema, options, "sandbox");
  settings.signal?.throwIfAborted();
  if (typeof driver === "function") return driver(settings);
  for (const { source } of settings.mounts) {
    if (!existsSync(source)) throw new RollpoolError("INVALID_OPTIONS", `There is nothing to mount at ${source}.`);
  }
  if (driver === "bubblewrap" || (driver === undefined && settings.image === undefined)) {
    throw new RollpoolError("INVALID_OPTIONS", "A lasting sandbox needs an image.");
  }
  return startContainer(findEngine(driver), settings);
}
