import { z } from "zod";
import { isObject } from "../../core/json.js";
import { validate, wholeNumber } from "../../core/validation.js";
import { RowSource } from "../../dataset/source.js";
import { idOf } from "../../records/input.js";
import { mergeSamplingArgs, readSamplingArgs } from "../../records/sampling.js";
import { define, type EnvDefinition, type EnvSpec, envOptionsSchema, specOf } from "../definition.js";

export interface Source {
  env: EnvDefinition;
  /** This source's share of a feed's groups, relative to the other sources' ratios. Default 1. */
  ratio?: number;
  /** The number of rollouts in each of this source's groups. It overrides a call's `rolloutsPerExample`. */
  groupSize?: number;
  /** The most rollouts of this source that run at once. One whole group may always run. */
  maxConcurrent?: number;
  /** These override the environment's own sampling arguments, and a call's override these. */
  samplingArgs?: object;
  /** Whether the source is kept out of the training split, and so out of a feed. */
  heldOut?: boolean;
}

export interface EnvGroupOptions {
  /** The environments by name. Each name becomes the `source` of that environment's rows. */
  sources: Record<string, EnvDefinition | Source>;
}

const optionsSchema = z.strictObject({
  sources: z
    .record(z.string(), z.unknown(), "must be an object of named environments")
    .refine((sources) => Object.keys(sources).length > 0, "must have at least one environment")
    .refine((sources) => Object.keys(sources).every((name) => /^[^/]+$/.test(name)), 'must have names with no "/"'),
});

const sourceSchema = z.strictObject({
  env: z.unknown(),
  ratio: z.number().positive("must be above 0").default(1),
  groupSize: wholeNumber(1, 65_536).optional(),
  maxConcurrent: wholeNumber(1).optional(),
  samplingArgs: z.unknown().optional(),
  heldOut: z.boolean().default(false),
});

/** One entry of `sources`, after it has been checked. */
interface CheckedSource {
  name: string;
  spec: EnvSpec;
  heldOut: boolean;
  /** The environments that run its rollouts, by their full names and with the entry's settings applied. */
  leaves: [string, EnvSpec][];
}

/** The rows that one source adds to each split. */
interface SourceRows {
  name: string;
  isNested: boolean;
  train: RowSource | undefined;
  eval: RowSource | undefined;
}

function readSource(name: string, given: unknown): CheckedSource {
  const subject = `The source "${name}"`;
  const withEnv = isObject(given) && "env" in given ? given : { env: given };
  const settings = validate(sourceSchema, withEnv, "INVALID_ENV", subject);
  const spec = specOf(settings.env, subject);
  const inner = spec.sources
    ? Array.from(spec.sources, ([key, leaf]) => [`${name}/${key}`, leaf] as const)
    : [[name, spec] as const];
  // The sources of a nested `EnvGroup` divide its ratio between them.
  const totalRatio = inner.reduce((sum, [, { schedule }]) => sum + (schedule?.ratio ?? 1), 0);
  const leaves = inner.map(([key, leaf]): [string, EnvSpec] => {
    const schedule = {
      ratio: (settings.ratio * (leaf.schedule?.ratio ?? 1)) / totalRatio,
      group_size: settings.groupSize ?? leaf.schedule?.group_size ?? null,
      max_concurrent: settings.maxConcurrent ?? leaf.schedule?.max_concurrent ?? null,
      held_out: settings.heldOut || leaf.schedule?.held_out === true,
    };
    const samplingArgs = mergeSamplingArgs(leaf.samplingArgs, readSamplingArgs(settings.samplingArgs));
    return [key, { ...leaf, schedule, samplingArgs, files: spec.files ?? leaf.files }];
  });
  return { name, spec, heldOut: settings.heldOut, leaves };
}

function rowsOf({ name, heldOut, spec }: CheckedSource): SourceRows {
  const train = spec.dataset && new RowSource(spec.dataset);
  return {
    name,
    isNested: spec.sources !== undefined,
    train: heldOut ? undefined : train,
    eval: spec.evalDataset ? new RowSource(spec.evalDataset) : train,
  };
}

/** Returns a dataset builder that yields each source's rows in turn, or undefined if no source has the split. */
function joinSplit(
  sources: readonly SourceRows[],
  split: "train" | "eval",
): (() => AsyncIterable<unknown>) | undefined {
  if (!sources.some((source) => source[split])) return undefined;
  return async function* () {
    for (const source of sources) {
      const rows = source[split];
      if (rows) yield* labelled(rows, source.name, source.isNested);
    }
  };
}

/** Several environments as one. A row's `source` says which of them runs it. */
export class EnvGroup implements EnvDefinition {
  readonly kind = "group";

  constructor(options: EnvGroupOptions) {
    const given = Object.entries(validate(optionsSchema, options, "INVALID_ENV", "EnvGroup").sources);
    const checked = given.map(([name, source]) => readSource(name, source));
    const sources = new Map(checked.flatMap((source) => source.leaves));
    const leaves = [...sources.values()];
    const rows = checked.map(rowsOf);
    const hasEvalSplit = leaves.some((leaf) => leaf.evalDataset || leaf.schedule?.held_out);
    const common = envOptionsSchema.parse({
      dataset: joinSplit(rows, "train"),
      evalDataset: hasEvalSplit ? joinSplit(rows, "eval") : undefined,
      models: [...new Set(leaves.flatMap((leaf) => leaf.models))],
      close: () => closeAll(leaves),
    });
    define(this, common, { maxTurns: 0, tools: null, sources });
  }
}

async function* labelled(rows: RowSource, name: string, nested: boolean): AsyncGenerator<unknown> {
  let position = 0;
  for await (const row of rows) {
    // A value that is not a row is passed on unchanged, so that the row check refuses it.
    yield isObject(row) ? { ...row, example_id: idOf(row, position), ...labelsOf(row, name, nested) } : row;
    position++;
  }
}

/** Returns the columns that mark a row's source. A dataset's own `source` column is kept as the row's `task`, or else in its `info`. */
export function labelsOf({ source, task, info }: Record<string, unknown>, name: string, nested: boolean): object {
  if (nested) return { source: `${name}/${source}` };
  if (source === undefined || source === null) return { source: name };
  if (task === undefined || task === null) return { source: name, task: source };
  return { source: name, info: { source, ...(isObject(info) && info) } };
}

async function closeAll(specs: readonly EnvSpec[]): Promise<void> {
  // Sources that share an environment share its hook, which must run only once.
  const hooks = new Set(specs.map(({ close }) => close));
  const outcomes = await Promise.allSettled(Array.from(hooks, async (close) => close?.()));
  for (const outcome of outcomes) {
    if (outcome.status === "rejected") throw outcome.reason;
  }
}
