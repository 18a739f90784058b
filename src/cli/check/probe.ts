// The environment that a checking worker loads: the one under test, with bounded datasets and an eye on its state.
import { z } from "zod";
import { messageOf, RollpoolError } from "../../core/errors.js";
import { canonicalJson, isObject, jsonObjectSchema, toJson } from "../../core/json.js";
import { limitsSchema } from "../../core/limits.js";
import { type DatasetBuilder, RowSource, scan } from "../../dataset/source.js";
import type { EnvDefinition, EnvSpec } from "../../env/definition.js";
import { loadModule } from "../../env/load.js";
import { leavesOf } from "../../env/sources.js";
import { checkRow, type DatasetRow } from "../../records/input.js";

/** A metric that fails, and so leaves a warning, when the state cannot be saved. */
export const STATE_METRIC = "rollpool check: state";
/** With a source's name after it, a metric whose presence tells the caller that the source scores a workspace. */
export const WORKSPACE_METRIC = "rollpool check: workspace ";
const MAX_SAMPLE_LENGTH = 32 * 2 ** 20;

export const argsSchema = z.object({
  env: z.object({
    id: z.string(),
    file: z.string(),
    builtIn: z.boolean(),
    plan: z.string().optional(),
    pythonModule: z.string().optional(),
    python: z.string().optional(),
  }),
  args: jsonObjectSchema,
  limits: limitsSchema,
  maxRows: z.number(),
  stateColumns: z.array(z.string()).nullable(),
  /** Whether each dataset is built twice, and the builds compared. */
  rebuild: z.boolean(),
});
type Settings = z.infer<typeof argsSchema>;

export default async function probe(settings: Settings): Promise<EnvDefinition> {
  const { definition, spec } = await loadModule(settings.env, settings.args);
  // A group's own dataset is each source's in turn, so its first rows might all be of one source.
  const sources: [string | null, EnvSpec][] = spec.sources ? [...spec.sources] : [[null, spec]];
  const sampled = (pick: (leaf: EnvSpec) => DatasetBuilder<unknown> | undefined): DatasetBuilder<unknown> => {
    const builders = sources.map(([name, leaf]) => ({ name, builder: pick(leaf) }));
    return async () => {
      const samples: DatasetRow[][] = [];
      for (const { name, builder } of builders) if (builder) samples.push(await sample(builder, name, settings));
      return samples.flat();
    };
  };
  spec.evalDataset &&= sampled((leaf) => leaf.evalDataset ?? leaf.dataset);
  spec.dataset &&= sampled((leaf) => leaf.dataset);
  for (const { rubric } of new Set(leavesOf(spec)))
    rubric.push({ name: STATE_METRIC, weight: 0, hidden: true, score: ({ state }) => assertSavable(state, settings) });
  for (const [name, { rubric, scoresWorkspace }] of sources) {
    if (scoresWorkspace)
      rubric.push({ name: WORKSPACE_METRIC + (name ?? ""), weight: 0, hidden: true, score: () => 0 });
  }
  return definition;
}

async function sample(
  builder: DatasetBuilder<unknown>,
  source: string | null,
  settings: Settings,
): Promise<DatasetRow[]> {
  const dataset = source === null ? "the dataset" : `the dataset of "${source}"`;
  const build = async (): Promise<DatasetRow[]> => {
    const rows: DatasetRow[] = [];
    let length = 0;
    await scan(new RowSource(builder), (given, index) => {
      const checked = checkRow(given, index, `Row ${index} (counted from 0) of ${dataset}`, settings.limits);
      const { row } = checked;
      length += checked.length;
      rows.push(source === null ? row : { ...row, source, task: row.task ?? row.source });
      return rows.length < settings.maxRows && length < MAX_SAMPLE_LENGTH;
    });
    return rows;
  };
  const rows = await build();
  if (rows.length === 0) throw new RollpoolError("DATASET_FAILED", `There are no rows in ${dataset}.`);
  if (!settings.rebuild) return rows;
  const again = await build();
  const at = firstDifference(rows, again);
  if (at === undefined) return rows;
  const what = again.length === 0 ? "has no rows: its builder returns a spent iterator" : `differs at row ${at}`;
  throw new RollpoolError("DATASET_MISMATCH", `Built again in the same worker, ${dataset} ${what}.`);
}

export function firstDifference(one: readonly unknown[], other: readonly unknown[]): number | undefined {
  for (let at = 0; at < Math.max(one.length, other.length); at++)
    if (canonicalJson(one[at]) !== canonicalJson(other[at])) return at;
  return undefined;
}

function assertSavable(state: unknown, { stateColumns, limits }: Settings): null {
  if (!isObject(state)) return null;
  const faults = (stateColumns ?? Object.keys(state)).flatMap((key) => {
    try {
      toJson(state[key], `state.${key}`, limits.maxDepth);
      return [];
    } catch (error) {
      return RollpoolError.is(error) ? error.message : `state.${key} cannot be read: ${messageOf(error)}`;
    }
  });
  if (faults.length > 0) throw new Error(faults.join(" "));
  return null;
}
