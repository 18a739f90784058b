// Makes a rubric entry of each of a module's `reward_funcs`, and of its environment's `get_reward`.
import type { RunContext } from "../../records/context.js";
import type { StoredStep } from "../../records/result.js";
import { DetailedScore } from "../../scoring/rubric/detailed-score.js";
import { accessOf } from "../rollout-access.js";
import { type PythonFault, toError } from "./messages.js";
import { copyColumns, type PythonColumns } from "./state.js";
import type { TrlEpisodes } from "./trl-episodes.js";

export interface TrlRewardNames {
  rewards: { name: string; weight: number; is_async: boolean }[];
  /** The name of the environment's class, if it has `get_reward`. */
  own_reward: string | null;
}

interface Outcome {
  score: number | null;
  reason: string | null;
  error: PythonFault | null;
  metrics: Record<string, number | null>;
  columns: PythonColumns;
}

interface Scored {
  /** For each reward that was asked for, its outcome for each rollout. */
  outcomes: Outcome[][];
  /** The attributes that were read of environments which only stand for saved states. */
  keys_read: string[];
}

const NO_IDS = "and these rollouts have no token ids. Play them with returnTokens.";
const NO_SINGLE_SEQUENCE = "and the server tokenised an earlier turn anew, so the turns make no single sequence.";

/** Returns a list of rubrics, so that a repeated name gets a number. */
export function trlRubric({ rewards, own_reward }: TrlRewardNames, episodes: TrlEpisodes): object[] {
  const scorer = new Scorer(episodes);
  // TRL awaits its async rewards together. A metric is left out, since it must not hold up a reward.
  const together = rewards.flatMap(({ weight, is_async }, position) => (is_async && weight !== 0 ? position : []));
  const entries: object[] = rewards.map(({ name, weight }, position) => {
    const batch = together.includes(position) ? together : [position];
    return { [name]: { weight, scoreGroup: (contexts: RunContext[]) => scorer.score(position, batch, contexts) } };
  });
  if (own_reward === null) return entries;
  const position = rewards.length;
  const scoreGroup = (contexts: RunContext[]): Promise<unknown[]> => scorer.score(position, [position], contexts);
  // It needs no siblings, but it must follow the other rewards, as it does in TRL.
  const score = async (context: RunContext): Promise<unknown> => (await scoreGroup([context]))[0];
  return [...entries, { [own_reward]: rewards.length > 0 ? { scoreGroup } : { score } }];
}

class Scorer {
  readonly #episodes: TrlEpisodes;
  /** Each rollout's outcomes so far, by the position of the reward. */
  readonly #outcomes = new WeakMap<RunContext, Map<number, Outcome>>();

  constructor(episodes: TrlEpisodes) {
    this.#episodes = episodes;
  }

  /** The first reward of a batch runs them all, and the others only collect their outcomes. */
  async score(position: number, batch: readonly number[], contexts: readonly RunContext[]): Promise<unknown[]> {
    if (position === batch[0]) await this.#run(batch, contexts);
    return contexts.map((context) => {
      const outcome = this.#outcomes.get(context)?.get(position);
      if (!outcome) return undefined;
      const { score, reason, error, metrics, columns } = outcome;
      copyColumns(context, columns);
      return { score: new DetailedScore(error ? { thrown: toError(error) } : { score }, metrics), reason };
    });
  }

  async #run(batch: readonly number[], contexts: readonly RunContext[]): Promise<void> {
    const [first] = contexts;
    if (!first) return;
    const rollout = accessOf(first);
    const rows = [...new Set(contexts.map((context) => accessOf(context).row))];
    const rollouts = contexts.map((context) => {
      const { row, steps, savedState = null } = accessOf(context);
      const { prompt, completion, seed } = context;
      const completion_ids = completion.length === 0 ? [] : completionIds(steps);
      const id = this.#episodes.idOf(context);
      return { id, row: rows.indexOf(row), prompt, completion, completion_ids, seed, saved_state: savedState };
    });
    const python = await this.#episodes.processFor(contexts);
    const args = { rewards: batch, rows, rollouts, columns: rollout.stateColumns };
    const { outcomes, keys_read } = await python.call<Scored>("score", args, { rollout });
    for (const [index, context] of contexts.entries()) {
      // Reading a key that a run did not save refuses the rescoring, as it does for any rubric.
      if (accessOf(context).savedState) for (const key of keys_read) Reflect.get(Object(context.state), key);
      const own = this.#outcomes.get(context) ?? new Map<number, Outcome>();
      this.#outcomes.set(context, own);
      for (const [at, position] of batch.entries()) {
        const outcome = outcomes[at]?.[index];
        if (outcome) own.set(position, outcome);
      }
    }
  }
}

/** Every token after the first prompt, with those of tool results, as in TRL. Text says why there are none. */
function completionIds(steps: readonly StoredStep[]): number[] | string {
  if (steps.length === 0) return NO_IDS;
  const parts: number[][] = [];
  let length = 0;
  for (const [index, { tokens }] of steps.entries()) {
    if (!tokens) return NO_IDS;
    if (tokens.kept_tokens !== length) return NO_SINGLE_SEQUENCE;
    if (index > 0) parts.push(tokens.prompt_ids);
    parts.push(tokens.completion_ids);
    length += tokens.prompt_ids.length + tokens.completion_ids.length;
  }
  return parts.flat();
}
