import { pathToFileURL } from "node:url";
import { z } from "zod";
import { DESCRIPTIONS } from "../../catalog/descriptions.js";
import { toJson } from "../../core/json.js";
import { loadModule } from "../../env/load.js";
import { builtInNames, resolveEnv } from "../../env/resolve.js";
import { isZodSchema } from "../../env/tools.js";
import { parametersOf } from "../print/parameters.js";
import type { BuiltIn } from "./render.js";

export function describeBuiltIns(): Promise<BuiltIn[]> {
  return Promise.all(builtInNames().map(describe));
}

async function describe(name: string): Promise<BuiltIn> {
  const env = await resolveEnv(name);
  const { argsSchema }: Record<string, unknown> = await import(pathToFileURL(env.file).href);
  const schema = isZodSchema(argsSchema) ? z.toJSONSchema(argsSchema, { io: "input", unrepresentable: "any" }) : {};
  const parameters = parametersOf(toJson(schema, "argsSchema"));
  // Only a definition says whether it has a baseline. Datasets are lazy, so the made-up path is never read.
  const args = Object.fromEntries(parameters.filter((one) => one.required).map((one) => [one.name, "rows.jsonl"]));
  const baseline = await loadModule(env, args).then(
    ({ info }) => info.has_baseline,
    () => null,
  );
  return { name, description: DESCRIPTIONS[name] ?? "", arguments: parameters, has_baseline: baseline };
}
