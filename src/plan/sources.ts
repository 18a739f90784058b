import { resolve } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { limitsSchema, MAX_BYTES } from "../core/limits.js";
import { RowSource } from "../dataset/source.js";
import { pythonFilesOf } from "../env/code-hash.js";
import { type EnvDefinition, type EnvSpec, specOf, withSpec } from "../env/definition.js";
import { labelsOf } from "../env/kinds/group.js";
import { loadModule } from "../env/load.js";
import { type ResolvedEnv, resolveEnv } from "../env/resolve.js";
import { checkRow } from "../records/input.js";
import { filesHasherOf } from "../records/task-hashes.js";
import { withCharacterNamed } from "./characters.js";
import { mapPaths, type PlanFile } from "./read.js";
import type { Frozen, PlanSource } from "./schema.js";
import { selectTasks } from "./select.js";

export interface LoadedSource {
  name: string;
  settings: PlanSource;
  env: ResolvedEnv;
  definition: EnvDefinition;
  /** The Python files that it runs, which are known only once it has loaded. */
  pythonFiles: string[];
  /** Builds the source's selected rows on the first call, and keeps them. */
  rows(): Promise<unknown[]>;
}

export type Task = Frozen["tasks"][string][number];

export async function loadSources(file: PlanFile): Promise<LoadedSource[]> {
  const sources: LoadedSource[] = [];
  for (const [name, settings] of Object.entries(file.plan.sources)) {
    try {
      sources.push(await loadSource(name, settings, file));
    } catch (thrown) {
      await endPythonOf(sources);
      if (RollpoolError.is(thrown)) {
        thrown.message = withCharacterNamed(`sources.${name}: ${thrown.message}`, file.text);
      }
      throw thrown;
    }
  }
  return sources;
}

/** Ends the process that each Python source has. Other sources are left open, since they may share a module. Never rejects. */
export async function endPythonOf(
  sources: readonly Pick<LoadedSource, "name" | "definition" | "pythonFiles">[],
): Promise<void> {
  const withProcess = sources.filter(({ pythonFiles }) => pythonFiles.length > 0);
  await Promise.allSettled(withProcess.map(async ({ definition, name }) => specOf(definition, name).close?.()));
}

async function loadSource(name: string, settings: PlanSource, { dir, text }: PlanFile): Promise<LoadedSource> {
  const env = await resolveEnv(settings.env, dir);
  const args = mapPaths(settings.args ?? {}, (path) => resolve(dir, path));
  const { definition, spec } = await loadModule(env, args);
  const pythonFiles = pythonFilesOf(spec);
  let split: RowSource;
  try {
    split = new RowSource(builderOf(spec, settings));
  } catch (thrown) {
    await endPythonOf([{ name, definition, pythonFiles }]);
    throw thrown;
  }
  let selected: Promise<unknown[]> | undefined;
  const rows = (): Promise<unknown[]> => {
    selected ??= selectTasks(split, settings.select ?? {}, name).catch((thrown: unknown) => {
      // A failure is not remembered, so that a later call can try again.
      selected = undefined;
      if (RollpoolError.is(thrown)) thrown.message = withCharacterNamed(thrown.message, text);
      throw thrown;
    });
    return selected;
  };
  return { name, settings, env, definition, pythonFiles, rows };
}

/** With two splits there is no safe default: a feed must not train on test rows, nor a test run on training rows. */
function builderOf({ dataset, evalDataset, sources }: EnvSpec, { split }: PlanSource): NonNullable<EnvSpec["dataset"]> {
  const refuse = (message: string): RollpoolError => new RollpoolError("INVALID_PLAN", message);
  if (sources) throw refuse("Its environment is itself a group. List that group's environments as sources.");
  if (dataset && evalDataset && !split) throw refuse('Its environment has two splits. Set split to "train" or "eval".');
  const builder = split === "train" ? dataset : (evalDataset ?? dataset);
  if (!builder) throw refuse(`Its environment has no ${split === "train" ? "training " : ""}dataset.`);
  return builder;
}

/** The names of the source's metrics. Undefined if it may report others, as Python environments and Harbor tasks do. */
export function metricsOf({ definition, name, pythonFiles }: LoadedSource): string[] | undefined {
  const { rubric, reportedMetrics } = specOf(definition, name);
  return reportedMetrics || pythonFiles.length > 0 ? undefined : rubric.map((entry) => entry.name);
}

/** The source's environment, with `rows` as its only dataset. */
export function withDataset({ definition, name }: LoadedSource, rows: () => Promise<unknown[]>): EnvDefinition {
  return withSpec(definition.kind, { ...specOf(definition, name), dataset: rows, evalDataset: undefined });
}

/** Rows are only hashed here. A run checks them again, against its own limits. */
const WIDEST_LIMITS = limitsSchema.parse({ maxRowBytes: MAX_BYTES, maxDepth: 1000 });

export async function tasksOf({ name, rows }: LoadedSource): Promise<Task[]> {
  return (await rows()).map((given, at) => {
    const labelled = isObject(given) ? { ...given, ...labelsOf(given, name, false) } : given;
    const { row, hash } = checkRow(labelled, at, `Task ${at} of the source "${name}"`, WIDEST_LIMITS);
    const hashFiles = filesHasherOf(given);
    return { example_id: row.example_id, input_hash: hash, ...(hashFiles && { files_hash: hashFiles() }) };
  });
}
