import { dirname, resolve } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { canonicalJson, isObject, toJson } from "../core/json.js";
import { redactObject } from "../core/redact.js";
import { VERSION } from "../core/version.js";
import { checkedTasks, openPlan } from "./environment.js";
import { hashFiles } from "./files.js";
import { mapPaths, type PlanFile, pathFrom, RELATIVE } from "./read.js";
import { type Frozen, MANIFEST_VERSION, planSchema } from "./schema.js";

/** The manifest that is to be written to `path`. It has no date and no absolute path, so equal plans give equal bytes. */
export async function freezePlan(file: PlanFile, path: string): Promise<Frozen> {
  const { dir, plan } = file;
  const written = toJson(plan, "The plan");
  if (isObject(written) && canonicalJson(redactObject(written)) !== canonicalJson(written))
    throw new RollpoolError(
      "INVALID_PLAN",
      "The plan holds a credential, which a manifest must not. Read it from a variable instead.",
    );
  const home = dirname(resolve(path));
  const moved = (one: string): string => pathFrom(home, resolve(dir, one));
  const sources = await openPlan(file);
  const relocated = sources.map(({ name, settings, env }) => {
    const isFile = RELATIVE.test(settings.env) || (!env.builtIn && env.file.startsWith(resolve(dir, settings.env)));
    return [
      name,
      {
        ...settings,
        env: isFile ? moved(settings.env) : settings.env,
        args: settings.args && mapPaths(settings.args, moved),
      },
    ];
  });
  return {
    manifest_version: MANIFEST_VERSION,
    plan: planSchema.parse({ ...plan, helpers: plan.helpers?.map(moved), sources: Object.fromEntries(relocated) }),
    versions: { rollpool: VERSION, node: process.versions.node },
    files: hashFiles(file, sources, home),
    tasks: await checkedTasks(file, sources),
  };
}
