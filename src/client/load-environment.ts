import { LocalBackend } from "../backend/local/local-backend.js";
import { type LoadOptions, loadOptionsSchema } from "../backend/pool/options.js";
import { DEFAULT_MAX_DEPTH } from "../core/json.js";
import { validateOptions } from "../core/validation.js";
import { type EnvDefinition, isDefinition } from "../env/definition.js";
import { fromDefinition, loadModule } from "../env/load.js";
import { resolveEnv, withPython } from "../env/resolve.js";
import type { StrayErrors } from "../rollout/strays/stray-errors.js";
import { readArguments, readId } from "./arguments.js";
import { BackendEnvironment } from "./backend-environment.js";
import type { Environment } from "./environment.js";

/** Loads an environment into this process, from its id or from a definition. */
export function loadEnvironment(
  id: string | URL | EnvDefinition,
  args?: object,
  options?: LoadOptions,
): Promise<Environment> {
  return loadInProcess(id, args, options);
}

/** The definition that an id stands for, to be made part of an `EnvGroup`. */
export async function loadDefinition(id: string | URL, args?: object): Promise<EnvDefinition> {
  const copy = readArguments(args, DEFAULT_MAX_DEPTH);
  return (await loadModule(await resolveEnv(readId(id, "")), copy)).definition;
}

export async function loadInProcess(
  id: unknown,
  args: unknown,
  options: unknown,
  strays?: StrayErrors,
): Promise<BackendEnvironment> {
  const settings = validateOptions(loadOptionsSchema, options ?? {}, "The options of loadEnvironment");
  const { limits, buildDataset, python } = settings;
  const copy = readArguments(args, limits.maxDepth);
  const env = isDefinition(id)
    ? fromDefinition(id)
    : await loadModule(withPython(await resolveEnv(readId(id, " A definition serves too.")), python), copy);
  const backend = new LocalBackend(env, { limits, workerId: "in-process", strays });
  try {
    if (buildDataset === "eager") await backend.buildDatasets();
  } catch (error) {
    await backend.close().catch(() => {});
    throw error;
  }
  return new BackendEnvironment(backend);
}
