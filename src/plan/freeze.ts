import { dirname, resolve } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { canonicalJson, isObject, toJson } from "../core/json.js";
import { redactObject } from "../core/redact.js";
import { VERSION } from "../core/version.js";
import { checkedTasks, openPlan } from "./environment.js";
import { hashFiles } from "./files.js";
import { mapPaths, type PlanFile, pathFrom, RELATIVE_PATH } from "./read.js";
import { type Frozen, MANIFEST_VERSION, planSchema } from "./schema.js";

/** The manifest that is to be written to `path`. It has no date and no absolute path, so equal plans give equal bytes. */
export async function freezePlan(file: PlanFile, path: string): Promise<Frozen> {
  const { dir, plan } = file;
  const written = toJson(plan, "The plan");
  if (isObject(written) && canonicalJson(redactObject(written)) !== canonicalJson(written)) {
    throw new RollpoolError(
      "INVALID_PLAN",
      "The plan holds a credential, which a manifest must not. Read it from a variable instead.",
    );
  }
  // The paths in a manifest are relative to its own folder, which may not be that of the plan.
  const manifestDir = dirname(resolve(path));
  const relocate = (one: string): string => pathFrom(manifestDir, resolve(dir, one));
  const sources = await openPlan(file);
  const relocated = sources.map(({ name, settings, env }) => {
    const isFile =
      RELATIVE_PATH.test(settings.env) || (!env.builtIn && env.file.startsWith(resolve(dir, settings.env)));
    const args = settings.args && mapPaths(settings.args, relocate);
    return [name, { ...settings, env: isFile ? relocate(settings.env) : settings.env, args }];
  });
  return {
    manifest_version: MANIFEST_VERSION,
    plan: planSchema.parse({ ...plan, helpers: plan.helpers?.map(relocate), sources: Object.fromEntries(relocated) }),
    versions: { rollpool: VERSION, node: process.versions.node },
    files: hashFiles({ ...file, manifestPath: resolve(path) }, sources, manifestDir),
    tasks: await checkedTasks(file, sources),
  };
}
