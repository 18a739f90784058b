import { z } from "zod";
import { isObject } from "../../core/json.js";
import { validate, wholeNumber } from "../../core/validation.js";
import { RowSource } from "../../dataset/source.js";
import { idOf } from "../../records/input.js";
import { mergeSamplingArgs, readSamplingArgs } from "../../records/sampling.js";
import { define, type EnvDefinition, type EnvSpec, envOptionsSchema, specOf } from "../definition.js";

export interface Source {
  env: EnvDefinition;
  /** Its share of a feed's groups, against the others'. Default 1. */
  ratio?: number;
  /** Wins over a call's `rolloutsPerExample`. */
  groupSize?: number;
  /** The most of its rollouts in flight. One whole group always fits. */
  maxConcurrent?: number;
  /** Over its environment's own, and under a call's. */
  samplingArgs?: object;
  /** Kept out of the training split, and so out of a feed. */
  heldOut?: boolean;
}

export interface EnvGroupOptions {
  /** By name, which becomes the `source` of each one's rows. */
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

/** One member's environment, and its leaves with the member's settings applied. Those of a nested group share its ratio. */
function readMember(
  name: string,
  given: unknown,
): { name: string; spec: EnvSpec; heldOut: boolean; leaves: [string, EnvSpec][] } {
  const subject = `The source "${name}"`;
  const settings = isObject(given) && "env" in given ? given : { env: given };
  const { env, ratio, groupSize, maxConcurrent, samplingArgs, heldOut } = validate(
    sourceSchema,
    settings,
    "INVALID_ENV",
    subject,
  );
  const spec = specOf(env, subject);
  const inner = spec.sources
    ? Array.from(spec.sources, ([key, leaf]) => [`${name}/${key}`, leaf] as const)
    : [[name, spec] as const];
  const total = inner.reduce((sum, [, { schedule }]) => sum + (schedule?.ratio ?? 1), 0);
  const leaves = inner.map(([key, leaf]): [string, EnvSpec] => {
    const schedule = {
      ratio: (ratio * (leaf.schedule?.ratio ?? 1)) / total,
      group_size: groupSize ?? leaf.schedule?.group_size ?? null,
      max_concurrent: maxConcurrent ?? leaf.schedule?.max_concurrent ?? null,
      held_out: heldOut || leaf.schedule?.held_out === true,
    };
    return [
      key,
      { ...leaf, schedule, samplingArgs: mergeSamplingArgs(leaf.samplingArgs, readSamplingArgs(samplingArgs)) },
    ];
  });
  return { name, spec, heldOut, leaves };
}

/** Several environments as one. A row's `source` says which of them runs it. */
export class EnvGroup implements EnvDefinition {
  readonly kind = "group";

  constructor(options: EnvGroupOptions) {
    const given = Object.entries(validate(optionsSchema, options, "INVALID_ENV", "EnvGroup").sources);
    const members = given.map(([name, member]) => readMember(name, member));
    const sources = new Map(members.flatMap((member) => member.leaves));
    const leaves = [...sources.values()];
    const splits = members.map(({ name, heldOut, spec: { dataset, evalDataset, sources: nested } }) => {
      const train = dataset && new RowSource(dataset);
      return {
        name,
        nested: nested !== undefined,
        train: heldOut ? undefined : train,
        eval: evalDataset ? new RowSource(evalDataset) : train,
      };
    });
    const builder = (split: "train" | "eval"): (() => AsyncIterable<unknown>) | undefined =>
      splits.some((one) => one[split])
        ? async function* () {
            for (const one of splits) if (one[split]) yield* labelled(one[split], one.name, one.nested);
          }
        : undefined;
    const common = envOptionsSchema.parse({
      dataset: builder("train"),
      evalDataset: leaves.some((leaf) => leaf.evalDataset || leaf.schedule?.held_out) ? builder("eval") : undefined,
      models: [...new Set(leaves.flatMap((leaf) => leaf.models))],
      close: () => closeAll(leaves),
    });
    define(this, common, { maxTurns: 0, tools: null, sources });
  }
}

async function* labelled(rows: RowSource, name: string, nested: boolean): AsyncGenerator<unknown> {
  let position = 0;
  for await (const row of rows) {
    // What is not a row is left for the row check to refuse.
    yield isObject(row) ? { ...row, example_id: idOf(row, position), ...labelsOf(row, name, nested) } : row;
    position++;
  }
}

/** A dataset's own `source` column is kept: as the row's `task`, or else in its `info`. */
export function labelsOf({ source, task, info }: Record<string, unknown>, name: string, nested: boolean): object {
  if (nested) return { source: `${name}/${source}` };
  if (source === undefined || source === null) return { source: name };
  if (task === undefined || task === null) return { source: name, task: source };
  return { source: name, info: { source, ...(isObject(info) && info) } };
}

async function closeAll(specs: readonly EnvSpec[]): Promise<void> {
  const closed = await Promise.allSettled(
    Array.from(new Set(specs.map(({ close }) => close)), async (close) => close?.()),
  );
  for (const one of closed) if (one.status === "rejected") throw one.reason;
}
