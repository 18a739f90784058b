import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import { functionOf, validate } from "../../core/validation.js";
import type { AnyRow, Context, MaybePromise, RunContext } from "../../records/context.js";

/** `null` says that the function does not apply to this rollout. */
export type Score = number | boolean | null;

/** A score, alone or with a reason for the result's `reasons`. */
type GivenScore = Score | { score: Score; reason?: string | null };

interface RewardSettings {
  /** Default 1. With 0 the score is recorded, and never rewarded. */
  weight?: number;
  /** Whether the score is kept from the policy. */
  hidden?: boolean;
}

export type Reward<S = unknown, R = AnyRow, M extends string = never> =
  | ((context: Context<S, R, M>) => MaybePromise<GivenScore>)
  | (RewardSettings & {
      score: (context: Context<S, R, M>) => MaybePromise<GivenScore>;
      scoreGroup?: never;
      scoreActor?: never;
    })
  | (RewardSettings & {
      /** Gets the group's rollouts that have no error, and returns one score each. */
      scoreGroup: (contexts: Context<S, R, M>[]) => MaybePromise<readonly GivenScore[]>;
      score?: never;
      scoreActor?: never;
    })
  | (RewardSettings & {
      /** In self-play, scores each actor in turn. The context's `prompt`, `completion` and `text` are that actor's. */
      scoreActor: (context: Context<S, R, M> & { actor: string }) => MaybePromise<GivenScore>;
      score?: never;
      scoreGroup?: never;
    });

export type Rewards<S = unknown, R = AnyRow, M extends string = never> = Record<string, Reward<S, R, M>>;

/** Named rewards, a `Rubric`, or a list of those to be combined. */
export type RubricInput<S = unknown, R = AnyRow, M extends string = never> =
  Rewards<S, R, M> | Rubric<S, R, M> | readonly (Rewards<S, R, M> | Rubric<S, R, M>)[];

const MARKER = Symbol.for("rollpool.rubric");

/** Rewards that are defined apart from their environment. */
export class Rubric<S = unknown, R = AnyRow, M extends string = never> {
  readonly rewards: RubricInput<S, R, M>;

  constructor(rewards: RubricInput<S, R, M>) {
    readRubric(rewards);
    this.rewards = rewards;
    Object.defineProperty(this, MARKER, { value: true });
  }
}

const entrySchema = z
  .strictObject({
    weight: z.number("must be a finite number").default(1),
    hidden: z.boolean().default(false),
    score: functionOf<(context: RunContext) => unknown>().optional(),
    scoreGroup: functionOf<(contexts: RunContext[]) => unknown>().optional(),
    scoreActor: functionOf<(context: RunContext) => unknown>().optional(),
  })
  .refine(
    ({ score, scoreGroup, scoreActor }) => [score, scoreGroup, scoreActor].filter(Boolean).length === 1,
    "it needs either score or scoreGroup, or in self-play scoreActor",
  );

export type RewardEntry = z.infer<typeof entrySchema> & { name: string };

export function readRubric(rubric: unknown): RewardEntry[] {
  if (Array.isArray(rubric)) return combine(rubric.flatMap(readRubric));
  if (!isObject(rubric)) {
    throw new RollpoolError("INVALID_ENV", "A rubric must be an object of named reward functions.");
  }
  if (MARKER in rubric) return readRubric(rubric.rewards);
  return Object.entries(rubric).map(([name, reward]) => {
    const entry = typeof reward === "function" ? { score: reward } : reward;
    return { name, ...validate(entrySchema, entry, "INVALID_ENV", `The reward "${name}"`) };
  });
}

/** Every entry keeps a metric of its own: a repeated name gets `_2`, `_3` and so on. */
function combine(entries: readonly RewardEntry[]): RewardEntry[] {
  const taken = new Set(entries.map(({ name }) => name));
  const seen = new Set<string>();
  return entries.map((entry) => {
    let { name } = entry;
    for (let copy = 2; seen.has(entry.name) && taken.has(name); copy++) name = `${entry.name}_${copy}`;
    seen.add(entry.name);
    taken.add(name);
    return { ...entry, name };
  });
}
