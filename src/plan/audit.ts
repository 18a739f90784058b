import { RollpoolError } from "../core/errors.js";
import { canonicalJson, type JsonObject } from "../core/json.js";
import type { RunHeader } from "../records/metadata.js";
import { mergeSamplingArgs, readSamplingArgs } from "../records/sampling.js";
import { refuseFeed } from "../store/feed/refuse.js";
import { readResults } from "../store/results.js";
import { requireRunHeader } from "../store/resume.js";
import { increment } from "../store/statistics/figures.js";
import { argsSchema, namesIn } from "./environment.js";
import { entriesOf, settingsOfEntry } from "./matrix.js";
import { readPlan } from "./read.js";
import type { Frozen, PlanSettings } from "./schema.js";

const MAX_PROBLEMS = 50;

/** Lists how a finished run departs from a manifest. It must have each task of its sources `group_size` times. */
export async function auditAgainst(dir: string, manifestPath: string): Promise<string[]> {
  const { plan, frozen, hash } = readPlan(manifestPath);
  if (!frozen) {
    throw new RollpoolError("INVALID_PLAN", `${manifestPath} is not frozen. Make a manifest with rollpool freeze.`);
  }
  const run = requireRunHeader(dir);
  refuseFeed(dir, run, "be checked against a manifest: a feed runs each task any number of times");
  const problems: string[] = [];
  if (run.plan?.hash !== hash) problems.push(`The run was not made from ${manifestPath} as it is now.`);
  problems.push(...entryDrift(plan, run));

  const wanted = wantedRollouts(frozen, run);
  const found = await savedRollouts(dir);
  for (const key of new Set([...wanted.keys(), ...found.keys()])) {
    if (wanted.get(key) !== found.get(key)) {
      problems.push(`${key} has ${found.get(key) ?? 0} rollouts, and the manifest asks for ${wanted.get(key) ?? 0}.`);
    }
  }
  const more = problems.length - MAX_PROBLEMS;
  return more > 0 ? [...problems.slice(0, MAX_PROBLEMS), `And ${more} more against the manifest.`] : problems;
}

/** Identifies a task, in words that a problem can start with. */
function taskKey(source: string | null, id: unknown, inputHash: string): string {
  return `Task ${JSON.stringify(id)} of "${source}" (${inputHash})`;
}

/** How many rollouts of each task the manifest asks of this run, given its choice of sources and its shard. */
function wantedRollouts({ plan, tasks }: Frozen, { env_args, shard }: RunHeader): Map<string, number> {
  const names = namesIn(plan, argsSchema.safeParse(env_args).data ?? {});
  const allTasks = names.flatMap((name) => (tasks[name] ?? []).map((task) => ({ name, ...task })));
  const counts = new Map<string, number>();
  for (const [position, { name, example_id, input_hash }] of allTasks.entries()) {
    if (shard && position % shard.count !== shard.index - 1) continue;
    const key = taskKey(name, example_id, input_hash);
    counts.set(key, (counts.get(key) ?? 0) + (plan.sources[name]?.group_size ?? 1));
  }
  return counts;
}

async function savedRollouts(dir: string): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for await (const { result } of readResults(dir, false)) {
    if (result) increment(counts, taskKey(result.source, result.example_id, result.input_hash));
  }
  return counts;
}

/** A run of a matrix must have the settings of one of its entries. Failing that, the nearest is what it departs from. */
function entryDrift(plan: PlanSettings, run: RunHeader): string[] {
  const drifts = entriesOf(plan).map((entry) => settingsDrift(settingsOfEntry(plan, entry), run, entry.sampling));
  return drifts.sort((a, b) => a.length - b.length)[0] ?? settingsDrift(plan, run);
}

/** Only `rollpool run` holds a run to these settings. A library call, or `eval` on a manifest, may have used others. */
function settingsDrift(plan: PlanSettings, run: RunHeader, sampling: JsonObject = {}): string[] {
  const wantedSampling = mergeSamplingArgs({}, readSamplingArgs(sampling));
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
    ["sampling over its sources' own", canonicalJson(wantedSampling), canonicalJson(run.sampling_args)],
    ...others,
  ];
  return pinned
    .filter(([, wanted, found]) => wanted !== undefined && wanted !== found)
    .map(([what, wanted, found]) => `The run's ${what} is ${found}, and not ${wanted}.`);
}
