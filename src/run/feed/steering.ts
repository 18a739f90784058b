// What a trainer may change while its feed runs.
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { type JsonObject, jsonObjectSchema } from "../../core/json.js";
import { secretsIn } from "../../core/redact.js";
import { suggest, validateOptions, wholeNumber } from "../../core/validation.js";
import { readSamplingArgs, stackOverrides } from "../../records/sampling.js";
import type { FeedSource } from "./feed-source.js";
import { SourceMix } from "./mix.js";
import type { TaskFinder } from "./task-finder.js";

export interface FeedChanges {
  /** New ratios, by source. The others keep theirs, and 0 pauses a source. */
  ratios?: Record<string, number>;
  /** Laid over the sampling so far, key by key. A null removes a key. */
  samplingArgs?: object;
  /** The name that the policy's server is asked for, such as a new adapter's. */
  model?: string;
  /** Tasks that never run again: rollouts, dropped tasks, or ids. In a mix, `"SOURCE/ID"` names one source's task. */
  retire?: readonly (string | number | { example_id: string | number | null; source?: string | null })[];
}

const exampleId = z.union([z.string(), z.number()]);
const task = z.union(
  [exampleId, z.object({ example_id: exampleId, source: z.string().nullish() })],
  "must be an example id, a rollout or a dropped task",
);
const ratios = z.record(z.string(), z.number("must be a finite number").min(0, "must be 0 or more").max(1e15));
const model = z.string("must be a string").min(1, "must not be empty").max(1000);

export const changesSchema = z.strictObject({
  ratios: ratios.optional(),
  samplingArgs: z.unknown().optional(),
  model: model.optional(),
  retire: z.array(task, "must be a list of tasks").optional(),
});
export type CheckedChanges = Omit<z.output<typeof changesSchema>, "samplingArgs"> & { samplingArgs: JsonObject };

export function checkChanges(given: unknown): CheckedChanges {
  const changes = validateOptions(changesSchema, given, "The changes of steer");
  return { ...changes, samplingArgs: readSamplingArgs(changes.samplingArgs) };
}

/** A position must hold the steering as it is, to restore it. So a feed that saves its position takes no secret. */
export function refuseSecrets({ samplingArgs }: CheckedChanges): void {
  if (secretsIn(samplingArgs).length === 0) return;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    "The samplingArgs of steer hold a secret, which would be saved in runDir. Give it in the samplingArgs of batches.",
  );
}

/** All the changes so far, as a position holds them. */
export const steeringSchema = z.object({
  ratios,
  sampling_args: jsonObjectSchema,
  model: model.nullable(),
  retired_rows: z.array(wholeNumber(0)),
});
export type Steering = z.output<typeof steeringSchema>;

export function withChanges(steering: Steering | undefined, changes: CheckedChanges, tasks: TaskFinder): Steering {
  const newlyRetired = (changes.retire ?? []).flatMap((name) => tasks.rowsOf(name));
  return {
    ratios: { ...steering?.ratios, ...changes.ratios },
    sampling_args: stackOverrides(steering?.sampling_args ?? {}, changes.samplingArgs),
    model: changes.model ?? steering?.model ?? null,
    retired_rows: [...new Set([...(steering?.retired_rows ?? []), ...newlyRetired])],
  };
}

/** How batches are shared out under these ratios. It throws if no batch could be filled. */
export function mixOf(
  sources: readonly FeedSource[],
  givenRatios: Steering["ratios"],
  retiredRows: ReadonlySet<number>,
  batchSize: number,
): SourceMix<FeedSource> {
  const steered = new Map(Object.entries(givenRatios));
  const names = sources.map(({ name }) => name);
  const unknown = [...steered.keys()].find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const advice = names.includes("") ? " This environment has no sources." : suggest(unknown, names);
    throw new RollpoolError("INVALID_OPTIONS", `ratios names "${unknown}", which is no source of the feed.${advice}`);
  }
  const ratioOf = (source: FeedSource): number => {
    const hasTasks = source.rows.some((row) => !retiredRows.has(row));
    return hasTasks ? (steered.get(source.name) ?? source.ratio) : 0;
  };
  const bySource = new Map(sources.map((source) => [source, ratioOf(source)]));
  if ([...bySource.values()].some((ratio) => ratio > 0)) return new SourceMix(bySource, batchSize);
  throw new RollpoolError(
    "INVALID_OPTIONS",
    "That would leave nothing to train on: every task would be retired, or in a source whose ratio is 0.",
  );
}
