import { RollpoolError } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import type { RunHeader } from "../records/metadata.js";
import { readResults } from "../store/results.js";
import { requireRunHeader } from "../store/resume.js";
import { increment } from "../store/statistics/figures.js";
import { argsSchema, namesIn } from "./environment.js";
import { readPlan } from "./read.js";
import type { PlanSettings } from "./schema.js";

const MAX_PROBLEMS = 50;

/** What keeps a finished run from being exactly a manifest's: each task of the part that it ran, `group_size` times. */
export async function auditAgainst(dir: string, manifestPath: string): Promise<string[]> {
  const { plan, frozen, hash } = readPlan(manifestPath);
  if (!frozen)
    throw new RollpoolError("INVALID_PLAN", `${manifestPath} is not frozen. Make a manifest with rollpool freeze.`);
  const run = requireRunHeader(dir);
  const problems: string[] = [];
  if (run.plan?.hash !== hash) problems.push(`The run was not made from ${manifestPath} as it is now.`);
  problems.push(...settingsDrift(plan, run));

  const keyOf = (source: string | null, id: unknown, hash: string): string =>
    `Task ${JSON.stringify(id)} of "${source}" (${hash})`;
  const names = namesIn(plan, argsSchema.safeParse(run.env_args).data ?? {});
  const wanted = new Map<string, number>();
  let position = 0;
  for (const name of names) {
    for (const { example_id, input_hash } of frozen.tasks[name] ?? []) {
      if (run.shard && position++ % run.shard.count !== run.shard.index - 1) continue;
      const key = keyOf(name, example_id, input_hash);
      wanted.set(key, (wanted.get(key) ?? 0) + (plan.sources[name]?.group_size ?? 1));
    }
  }
  const found = new Map<string, number>();
  for await (const { result } of readResults(dir, false))
    if (result) increment(found, keyOf(result.source, result.example_id, result.input_hash));
  for (const key of new Set([...wanted.keys(), ...found.keys()]))
    if (wanted.get(key) !== found.get(key))
      problems.push(`${key} has ${found.get(key) ?? 0} rollouts, and the manifest asks for ${wanted.get(key) ?? 0}.`);
  const more = problems.length - MAX_PROBLEMS;
  return more > 0 ? [...problems.slice(0, MAX_PROBLEMS), `And ${more} more against the manifest.`] : problems;
}

/** Only `rollpool run` refuses these. A library call or `eval` on a manifest gives its own. */
function settingsDrift(plan: PlanSettings, run: RunHeader): string[] {
  const others = Object.entries(run.models).map(([name, model]) => [
    `model "${name}"`,
    plan.models?.[name]?.model,
    model,
  ]);
  const pinned = [
    ["model", plan.model, run.model],
    ["model revision", plan.model_revision, run.model_revision],
    ["environment seed", plan.env_seed ?? 0, run.env_seed],
    ["token budget", plan.max_total_tokens ?? "none", run.max_total_tokens ?? "none"],
    ["sampling over its sources' own", "{}", canonicalJson(run.sampling_args)],
    ...others,
  ];
  return pinned
    .filter(([, wanted, found]) => wanted !== undefined && wanted !== found)
    .map(([what, wanted, found]) => `The run's ${what} is ${found}, and not ${wanted}.`);
}
