// What a worker loads for a plan or a manifest: an `EnvGroup` of its sources.
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import { suggest } from "../core/validation.js";
import { codeFiles } from "../env/code-hash.js";
import { type EnvDefinition, type EnvSpec, specOf, withSpec } from "../env/definition.js";
import { EnvGroup } from "../env/kinds/group.js";
import type { FrozenPolicy } from "../records/backend.js";
import type { EnvFile } from "../records/env-files.js";
import { digest } from "../records/identity.js";
import { readSamplingArgs } from "../records/sampling.js";
import { checkHeldOut, codeDrift, refuseDrift, taskDrift } from "./drift.js";
import { hashFiles } from "./files.js";
import { checkGatedMetrics } from "./gates.js";
import { helpersOf } from "./helpers.js";
import { withFilesPinned } from "./pinned-files.js";
import { type PlanFile, readPlan } from "./read.js";
import type { PlanSettings, WrittenEntry } from "./schema.js";
import { endPythonOf, type LoadedSource, loadSources, metricsOf, type Task, tasksOf, withDataset } from "./sources.js";

export const argsSchema = z.strictObject({
  /** Runs only these sources. */
  sources: z.array(z.string()).min(1).optional(),
  /** If true, runs only the held-out sources. If false, runs only the others. */
  held_out: z.boolean().optional(),
});
export type Part = z.output<typeof argsSchema>;

/** The names of the sources that `part` picks, in the order of the plan. */
export function namesIn({ sources }: PlanSettings, part: Part): string[] {
  const all = Object.keys(sources);
  const unknown = part.sources?.find((name) => !all.includes(name));
  if (unknown !== undefined) {
    throw new RollpoolError("INVALID_OPTIONS", `The plan has no source "${unknown}".${suggest(unknown, all)}`);
  }
  const names = all.filter((name) => {
    if (part.sources && !part.sources.includes(name)) return false;
    return part.held_out === undefined || part.held_out === Boolean(sources[name]?.held_out);
  });
  if (names.length > 0) return names;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    `${part.held_out ? "None" : "All"} of those sources are held out, so nothing would run.`,
  );
}

/** Returns every source's tasks. It refuses any that differ from the manifest, or are both held out and trained on. */
export async function checkedTasks(
  { frozen }: PlanFile,
  sources: readonly LoadedSource[],
): Promise<Record<string, Task[]>> {
  const found = [];
  for (const source of sources) {
    found.push({ name: source.name, heldOut: source.settings.held_out === true, tasks: await tasksOf(source) });
  }
  if (frozen) refuseDrift(found.flatMap(({ name, tasks }) => taskDrift(name, frozen.tasks[name] ?? [], tasks)));
  checkHeldOut(found);
  return Object.fromEntries(found.map(({ name, tasks }) => [name, tasks]));
}

/** Loads a plan's sources. For a manifest, it also refuses code that has changed. */
export async function openPlan(file: PlanFile): Promise<LoadedSource[]> {
  const sources = await loadSources(file);
  try {
    if (file.frozen) refuseDrift(codeDrift(file.frozen, hashFiles(file, sources), file.dir));
    checkGatedMetrics(file.plan, new Map(sources.map((source) => [source.name, metricsOf(source)])));
  } catch (thrown) {
    await endPythonOf(sources);
    throw thrown;
  }
  return sources;
}

export default async function planEnvironment(part: Part, path: string): Promise<EnvDefinition> {
  const file = readPlan(path);
  const names = namesIn(file.plan, part);
  const sources = await openPlan(file);
  const leftOut = sourcesLeftOut(sources, names);
  // A check of the tasks reads the rows of every source, and nothing else needs those that are left out.
  const needsCheck = file.frozen !== undefined || sources.some(({ settings }) => settings.held_out);
  if (!needsCheck) await endPythonOf(leftOut);
  const checkTasks = needsCheck ? once(() => checkedTasks(file, sources).then(() => endPythonOf(leftOut))) : undefined;
  const members = sources
    .filter(({ name }) => names.includes(name))
    .map((source) => [source.name, groupMemberOf(source, checkTasks, file.frozen?.tasks[source.name])]);
  const group = specOf(new EnvGroup({ sources: Object.fromEntries(members) }), "The plan");
  const plan = { hash: file.hash, frozen: file.frozen !== undefined };
  const fileHash = hashForResuming(file);
  const files: EnvFile[] = [{ path, hash: fileHash, kind: "plan" }, ...codeFiles(helpersOf(file))];
  const close = (): Promise<unknown> => Promise.all([group.close?.(), endPythonOf(leftOut)]);
  const frozenPolicy = file.frozen && frozenPolicyOf(file.plan, group);
  return withSpec("group", { ...group, close, fileHash, files, plan, frozenPolicy });
}

function frozenPolicyOf(plan: PlanSettings, group: EnvSpec): FrozenPolicy {
  const entries = (plan.matrix ?? [{}]).map(({ model = plan.model, sampling }: WrittenEntry) => ({
    model: model ?? null,
    sampling: readSamplingArgs(sampling),
  }));
  const trained = [...(group.sources ?? [])].filter(([, { schedule }]) => !schedule?.held_out);
  const sampling = trained.map(([name, { samplingArgs }]) => [name, samplingArgs]);
  return { entries, sampling_by_source: Object.fromEntries(sampling) };
}

/** Sources may share one definition, which is in use if any of them is. */
function sourcesLeftOut(sources: readonly LoadedSource[], names: readonly string[]): LoadedSource[] {
  const closeOf = ({ definition, name }: LoadedSource): unknown => specOf(definition, name).close;
  const inUse = new Set(sources.filter(({ name }) => names.includes(name)).map(closeOf));
  return sources.filter((source) => !inUse.has(closeOf(source)));
}

/** Returns a function that runs the check once. A check that fails is tried again next time. */
function once(run: () => Promise<void>): () => Promise<void> {
  let check: Promise<unknown> | undefined;
  return async () => {
    check ??= run();
    try {
      await check;
    } catch (thrown) {
      check = undefined;
      throw thrown;
    }
  };
}

function groupMemberOf(
  source: LoadedSource,
  checkTasks: (() => Promise<void>) | undefined,
  frozen: readonly Task[] = [],
): object {
  const { ratio, group_size, max_inflight, sampling, held_out } = source.settings;
  const selected = withDataset(source, async () => {
    await checkTasks?.();
    return source.rows();
  });
  const env = withFilesPinned(selected, source, frozen);
  return { env, ratio, groupSize: group_size, maxConcurrent: max_inflight, samplingArgs: sampling, heldOut: held_out };
}

/**
 * A run may be resumed after its plan's URL, concurrency or ratios have changed, since no result depends on those.
 * A manifest counts whole: two of them can differ in nothing but a helper's code, and no run or queue may mix them.
 */
function hashForResuming({ plan, frozen, hash }: PlanFile): string {
  if (frozen) return hash;
  const sources = Object.entries(plan.sources).map(([name, { ratio, max_inflight, ...rest }]) => [name, rest]);
  return digest(canonicalJson(Object.fromEntries(sources)));
}
