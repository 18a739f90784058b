// What a worker loads for a run file or a manifest: an `EnvGroup` of its sources.
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import { suggest } from "../core/validation.js";
import { type EnvDefinition, specOf, withSpec } from "../env/definition.js";
import { EnvGroup } from "../env/kinds/group.js";
import { digest } from "../records/identity.js";
import { checkHeldOut, codeDrift, refuseDrift, taskDrift } from "./drift.js";
import { hashFiles } from "./files.js";
import { type PlanFile, readPlan } from "./read.js";
import type { PlanSettings } from "./schema.js";
import { type LoadedSource, loadSources, narrowed, type Task, tasksOf } from "./sources.js";

export const argsSchema = z.strictObject({
  /** Only these sources. */
  sources: z.array(z.string()).min(1).optional(),
  /** Only the held-out sources, or only the others. */
  held_out: z.boolean().optional(),
});
export type Part = z.output<typeof argsSchema>;

export function namesIn({ sources }: PlanSettings, part: Part): string[] {
  const all = Object.keys(sources);
  const unknown = part.sources?.find((name) => !all.includes(name));
  if (unknown !== undefined)
    throw new RollpoolError("INVALID_OPTIONS", `The plan has no source "${unknown}".${suggest(unknown, all)}`);
  const names = all.filter(
    (name) =>
      part.sources?.includes(name) !== false &&
      (part.held_out ?? Boolean(sources[name]?.held_out)) === Boolean(sources[name]?.held_out),
  );
  if (names.length > 0) return names;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    `${part.held_out ? "None" : "All"} of those sources are held out, so nothing would run.`,
  );
}

/** Every source's tasks, checked against the manifest if there is one, and for held-out tasks that are trained on. */
export async function checkedTasks(
  { frozen }: PlanFile,
  sources: readonly LoadedSource[],
): Promise<Record<string, Task[]>> {
  const found = [];
  for (const source of sources)
    found.push({ name: source.name, heldOut: source.settings.held_out === true, tasks: await tasksOf(source) });
  if (frozen) refuseDrift(found.flatMap(({ name, tasks }) => taskDrift(name, frozen.tasks[name] ?? [], tasks)));
  checkHeldOut(found);
  return Object.fromEntries(found.map(({ name, tasks }) => [name, tasks]));
}

export async function openPlan(file: PlanFile): Promise<LoadedSource[]> {
  const sources = await loadSources(file);
  if (file.frozen) refuseDrift(codeDrift(file.frozen, hashFiles(file, sources)));
  return sources;
}

export default async function planEnvironment(part: Part, path: string): Promise<EnvDefinition> {
  const file = readPlan(path);
  const names = namesIn(file.plan, part);
  const sources = await openPlan(file);
  const needsChecks = file.frozen !== undefined || sources.some(({ settings }) => settings.held_out);
  let checked: Promise<unknown> | undefined;
  const rowsOf = async (source: LoadedSource): Promise<unknown[]> => {
    checked ??= needsChecks ? checkedTasks(file, sources) : undefined;
    await checked?.catch((error) => {
      checked = undefined;
      throw error;
    });
    return source.rows();
  };
  const members = sources
    .filter(({ name }) => names.includes(name))
    .map((source) => {
      const {
        ratio,
        group_size: groupSize,
        max_inflight: maxConcurrent,
        sampling: samplingArgs,
        held_out: heldOut,
      } = source.settings;
      return [
        source.name,
        { env: narrowed(source, () => rowsOf(source)), ratio, groupSize, maxConcurrent, samplingArgs, heldOut },
      ];
    });
  const group = specOf(new EnvGroup({ sources: Object.fromEntries(members) }), "The plan");
  // A run may be resumed after a run file's URL, concurrency or ratios have changed, since no result depends on those.
  // But no run, and no queue's nodes, may mix two manifests, which can differ in nothing but a helper's code.
  const asked = Object.entries(file.plan.sources).map(([name, { ratio, max_inflight, ...rest }]) => [name, rest]);
  const fileHash = file.frozen ? file.hash : digest(canonicalJson(Object.fromEntries(asked)));
  return withSpec("group", { ...group, fileHash, plan: { hash: file.hash, frozen: file.frozen !== undefined } });
}
