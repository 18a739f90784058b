import { pathToFileURL } from "node:url";
import { failedBecause, RollpoolError } from "../core/errors.js";
import { checkOfHiddenValues } from "../core/hidden-values.js";
import { cloneJson, type JsonObject } from "../core/json.js";
import { redactError, redactObject, redactUrls, secretsIn } from "../core/redact.js";
import { validate } from "../core/validation.js";
import { option, words } from "../core/wording.js";
import type { EnvInfo } from "../records/backend.js";
import type { EnvFile } from "../records/env-files.js";
import { filesOfModule, filesOfSpec, hashEntryFile, hashEnvironment, withRelativePaths } from "./code-hash.js";
import { type EnvDefinition, type EnvSpec, isDefinition, specOf, withSpec } from "./definition.js";
import { withInterpreter } from "./python/interpreter.js";
import { isPython, type ResolvedEnv } from "./resolve.js";
import { rubricWeightsOf } from "./rubric-weights.js";
import { controlsOf, leavesOf } from "./sources.js";
import { isZodSchema } from "./tool-schema.js";
import { importUserModule } from "./user-module.js";

export interface LoadedEnv {
  definition: EnvDefinition;
  spec: EnvSpec;
  info: EnvInfo;
  /** The credentials among its arguments, which are kept out of errors and results. */
  secrets: string[];
}

export function fromDefinition(definition: EnvDefinition): LoadedEnv {
  const spec = specOf(definition, "What loadEnvironment was given");
  return toLoadedEnv(definition, spec, { id: definition.kind, args: {}, builtIn: false });
}

export async function loadModule(env: ResolvedEnv, args: JsonObject): Promise<LoadedEnv> {
  const { id, builtIn, plan } = env;
  try {
    const load = isPython(env) ? importPython : importScript;
    const { definition, entryFileHash, files } = await withInterpreter(env.python, () => load(env, args));
    const made = specOf(definition, `What "${id}" returns`);
    const spec = { ...made, fileHash: hashEnvironment(entryFileHash, made), files: filesOfSpec(made, files) };
    return toLoadedEnv(withSpec(definition.kind, spec), spec, { id, args, builtIn: builtIn && plan === undefined });
  } catch (thrown) {
    const error = RollpoolError.is(thrown)
      ? thrown
      : failedBecause("ENV_LOAD_FAILED", `The environment "${id}" failed to load`, thrown);
    redactError(error, secretsIn(args));
    throw error;
  }
}

/** A definition, and the code that it was made from. */
interface Imported {
  definition: EnvDefinition;
  entryFileHash: string;
  files: EnvFile[];
}

async function importScript(env: ResolvedEnv, args: JsonObject): Promise<Imported> {
  const { id, file, builtIn, plan } = env;
  const entryFileHash = hashEntryFile(env);
  const files = filesOfModule(env);
  const module: Record<string, unknown> = await (builtIn ? import(pathToFileURL(file).href) : importUserModule(file));
  const factory = factoryOf(module, `The environment "${id}"`);
  const given = cloneJson(args);
  const { argsSchema } = module;
  const checked = isZodSchema(argsSchema)
    ? validate(argsSchema, given, "INVALID_OPTIONS", words`${option("args", "The arguments")} of "${id}"`)
    : given;
  // Only rollpool's own plan loader takes a second argument.
  const factoryArgs = plan ? [checked, plan] : [checked];
  const definition: EnvDefinition = typeof factory === "function" ? await factory(...factoryArgs) : factory;
  return { definition, entryFileHash, files };
}

async function importPython(env: ResolvedEnv, args: JsonObject): Promise<Imported> {
  const { loadPython } = await import("./python/load.js");
  const { definition, files } = await loadPython(env, args);
  return { definition, entryFileHash: files[0]?.hash ?? "", files };
}

type Factory = (...args: unknown[]) => EnvDefinition | Promise<EnvDefinition>;

function isFactory(value: unknown): value is Factory {
  return typeof value === "function";
}

/** The export that makes the environment. It may also be the definition itself. */
function factoryOf(module: Record<string, unknown>, subject: string): Factory | EnvDefinition {
  for (const exported of [module.default, module.loadEnvironment]) {
    if (isFactory(exported) || isDefinition(exported)) return exported;
  }
  const needs = "a default export, or one named loadEnvironment, that takes arguments and returns a definition";
  throw new RollpoolError("INVALID_ENV", `${subject} needs ${needs}.`);
}

/** What an environment was loaded from. */
interface Origin {
  id: string;
  args: JsonObject;
  builtIn: boolean;
}

function toLoadedEnv(definition: EnvDefinition, spec: EnvSpec, { id, args, builtIn }: Origin): LoadedEnv {
  const leaves = leavesOf(spec);
  const hiddenEntries = leaves.flatMap(({ rubric }) => rubric.filter(({ hidden }) => hidden));
  const files = withRelativePaths(filesOfSpec(spec));
  const info: EnvInfo = {
    env_id: redactUrls(id),
    env_args: redactObject(args),
    env_args_check: checkOfHiddenValues(args),
    env_hash: spec.fileHash ?? null,
    env_files: files.length > 0 ? files : null,
    built_in: builtIn,
    plan: spec.plan ?? null,
    ...(spec.frozenPolicy && { frozen_policy: spec.frozenPolicy }),
    sampling_args: spec.samplingArgs,
    models: spec.models,
    hidden_metrics: [...new Set(hiddenEntries.map(({ name }) => name))],
    weights: rubricWeightsOf(spec),
    has_baseline: leaves.every(({ baseline }) => baseline !== undefined),
    scores_groups: leaves.some(({ rubric }) => rubric.some((entry) => entry.scoreGroup)),
    controls: controlsOf(spec),
    sources: Object.fromEntries(
      [...(spec.sources ?? [])].flatMap(([name, { schedule }]) => (schedule ? [[name, schedule]] : [])),
    ),
  };
  return { definition, spec, info, secrets: secretsIn(args) };
}
