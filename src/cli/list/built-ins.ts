import { pathToFileURL } from "node:url";
import { z } from "zod";
import { DESCRIPTIONS } from "../../catalog/descriptions.js";
import { toJson } from "../../core/json.js";
import { loadModule } from "../../env/load.js";
import { builtInNames, type ResolvedEnv, resolveEnv } from "../../env/resolve.js";
import { isZodSchema } from "../../env/tool-schema.js";
import { parametersOf } from "../print/parameters.js";
import type { BuiltIn } from "./render.js";

export function describeBuiltIns(): Promise<BuiltIn[]> {
  return Promise.all(builtInNames().map(describe));
}

async function describe(name: string): Promise<BuiltIn> {
  const env = await resolveEnv(name);
  const { argsSchema, hasBaseline }: Record<string, unknown> = await import(pathToFileURL(env.file).href);
  const schema = isZodSchema(argsSchema) ? z.toJSONSchema(argsSchema, { io: "input", unrepresentable: "any" }) : {};
  const parameters = parametersOf(toJson(schema, "argsSchema"));
  // A built-in that would start Python in order to load says for itself whether it has a baseline.
  const baseline = typeof hasBaseline === "boolean" ? hasBaseline : await findBaseline(env, parameters);
  return { name, description: DESCRIPTIONS[name] ?? "", arguments: parameters, has_baseline: baseline };
}

/** Datasets are lazy, so the made-up path is never read. */
function findBaseline(env: ResolvedEnv, parameters: BuiltIn["arguments"]): Promise<boolean | null> {
  const args = Object.fromEntries(parameters.filter((one) => one.required).map((one) => [one.name, "rows.jsonl"]));
  return loadModule(env, args).then(
    ({ info }) => info.has_baseline,
    () => null,
  );
}
