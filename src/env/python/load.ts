// Loads a Python environment. Its code runs in a process of its own, and the definition's hooks call that process.
import { RollpoolError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { EnvFile } from "../../records/env-files.js";
import type { EnvDefinition } from "../definition.js";
import type { ResolvedEnv } from "../resolve.js";
import { PythonModule } from "./module.js";
import { reasoningGymDefinition } from "./reasoning-gym.js";
import { textArenaDefinition } from "./textarena.js";
import { trlDefinition } from "./trl.js";
import { verifiersDefinition } from "./verifiers.js";

/** The other half of each Python adapter, by the `kind` in its description. */
const DEFINITIONS: Record<string, (module: PythonModule) => EnvDefinition | Promise<EnvDefinition>> = {
  "reasoning-gym": reasoningGymDefinition,
  textarena: textArenaDefinition,
  trl: trlDefinition,
  verifiers: verifiersDefinition,
};

export async function loadPython(
  { file, pythonModule }: ResolvedEnv,
  args: JsonObject,
): Promise<{ definition: EnvDefinition; files: EnvFile[] }> {
  const module = await PythonModule.load({ path: file, module: pythonModule ?? null, args });
  try {
    const { kind } = module.description;
    const define = DEFINITIONS[kind];
    if (!define) throw new RollpoolError("PROTOCOL_ERROR", `There is no Python environment of the kind "${kind}".`);
    return { definition: await define(module), files: module.files };
  } catch (error) {
    await module.close().catch(() => {});
    throw error;
  }
}
