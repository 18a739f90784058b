// The environment that the workers of `check --all` load: the one under test, with only the chosen tasks.
import { z } from "zod";
import { RollpoolError } from "../../../core/errors.js";
import { isObject } from "../../../core/json.js";
import { suggest } from "../../../core/validation.js";
import { type DatasetBuilder, RowSource } from "../../../dataset/source.js";
import type { EnvDefinition, EnvSpec } from "../../../env/definition.js";
import { labelsOf } from "../../../env/kinds/group.js";
import { loadModule } from "../../../env/load.js";
import { shuffledIndices } from "../../../records/identity.js";
import { idOf } from "../../../records/input.js";
import { argsSchema as subjectSchema } from "../probe.js";

/** A call can use the baseline only if every source has one. So the sources without one get one that fails like this. */
export const SOURCE_HAS_NO_BASELINE = "The source has no baseline.";
const MAX_ROWS = 100_000;

export const argsSchema = subjectSchema.pick({ env: true, args: true }).extend({
  sources: z.array(z.string()).optional(),
  ids: z.array(z.string()).optional(),
  /** Of each dataset. */
  limit: z.number().optional(),
  shuffleSeed: z.number().optional(),
});
type Settings = z.infer<typeof argsSchema>;
export type TaskChoice = Omit<Settings, "env" | "args">;

export default async function probe(settings: Settings): Promise<EnvDefinition> {
  const { definition, spec } = await loadModule(settings.env, settings.args);
  const all: [string | null, EnvSpec][] = spec.sources ? [...spec.sources] : [[null, spec]];
  const names = [...(spec.sources?.keys() ?? [])];
  const unknown = settings.sources?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    await spec.close?.();
    throw new RollpoolError("INVALID_OPTIONS", `There is no source "${unknown}".${suggest(unknown, names)}`);
  }
  const chosen = all.filter(([name]) => name === null || (settings.sources?.includes(name) ?? true));
  // Unlike a run's, neither split falls back to the other, so each task is in one of them only.
  for (const split of ["dataset", "evalDataset"] as const) {
    const builders = chosen.map(([name, leaf]) => ({ name, builder: leaf[split] }));
    spec[split] = async () => {
      const lists: unknown[][] = [];
      for (const { name, builder } of builders) if (builder) lists.push(await chooseRows(builder, name, settings));
      return lists.flat();
    };
  }
  if (all.some(([, { baseline }]) => baseline)) for (const [, leaf] of all) leaf.baseline ??= refuseBaseline;
  return definition;
}

function refuseBaseline(): never {
  throw new Error(SOURCE_HAS_NO_BASELINE);
}

/** Each row keeps the id that it has in its whole dataset, which is the one that a plan knows it by. */
async function chooseRows(
  builder: DatasetBuilder<unknown>,
  source: string | null,
  { ids, limit = Number.POSITIVE_INFINITY, shuffleSeed }: TaskChoice,
): Promise<unknown[]> {
  const wanted = ids && new Set(ids);
  const enough = Math.min(wanted?.size ?? Number.POSITIVE_INFINITY, shuffleSeed === undefined ? limit : MAX_ROWS + 1);
  const rows: unknown[] = [];
  let position = 0;
  for await (const given of new RowSource(builder)) {
    if (position === MAX_ROWS) {
      const dataset = source === null ? "The dataset" : `The dataset of "${source}"`;
      const message = `${dataset} has over ${MAX_ROWS} rows, which is more than check reads. Take the first ones with -n.`;
      throw new RollpoolError("LIMIT_EXCEEDED", message);
    }
    if (isObject(given)) {
      const example_id = idOf(given, position);
      const labels = source === null ? {} : labelsOf(given, source, false);
      if (wanted?.has(String(example_id)) ?? true) rows.push({ ...given, example_id, ...labels });
    } else {
      // The check of rows refuses this in its own words.
      rows.push(given);
    }
    position++;
    if (rows.length >= enough) break;
  }
  if (shuffleSeed === undefined) return rows;
  return Array.from(shuffledIndices(rows.length, Math.min(rows.length, limit), shuffleSeed), (at) => rows[at]);
}
