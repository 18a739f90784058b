// A saved rollout's way through a group: restored, scored like any other, and recorded with what made it.

import { RollpoolError } from "../core/errors.js";
import { hint, words } from "../core/wording.js";
import type { SavedRollout } from "../records/group-request.js";
import type { StoredResult, StoredStep } from "../records/result.js";
import { STATE_MISSING } from "../records/summary.js";
import { replaySaved } from "./drivers/replay.js";
import type { Rollout } from "./rollout.js";
import { SavedState } from "./saved-state.js";

/** How a saved rollout's episode ended. Undefined if it failed before that, and so has nothing to score. */
function endingOf({ error, stop_condition, before_scoring }: StoredResult): string | undefined {
  return error ? before_scoring?.stop_condition : stop_condition;
}

/** Whether `setup` is run for a rollout, and so `cleanup` too. An agent's own loop cannot be replayed. */
export function runsHooks({ member: { saved }, group }: Rollout): boolean {
  return !saved || (saved.replay && !group.spec.agent && endingOf(saved.result) !== undefined);
}

/** Brings a rollout to where a saved one stood when its episode ended. Resolves to its `stop_condition`. */
export async function restore(rollout: Rollout, { result }: SavedRollout): Promise<string> {
  const ending = endingOf(result);
  if (ending === undefined) throw new RollpoolError(result.error?.code ?? "INTERNAL", result.error?.message ?? "");
  rollout.episode.setPrompt(result.prompt);
  rollout.trajectory.steps.push(...stepsOf(result));
  if (runsHooks(rollout)) await replaySaved(rollout, result, ending);
  else giveSavedState(rollout, result);
  return ending;
}

/** A step that only repeated the old rollout's reward loses it. */
function stepsOf({ trajectory, before_scoring }: StoredResult): StoredStep[] {
  const own = new Set(before_scoring?.rewarded_steps);
  return trajectory.map((step, at) => ({ ...step, reward: own.has(at) ? step.reward : null }));
}

function giveSavedState(rollout: Rollout, result: StoredResult): void {
  const { episode, group, models } = rollout;
  const refuse = (error: RollpoolError): void => group.abort.abort(error);
  if (group.spec.scoresWorkspace) {
    const why = 'The rubric entry "passed" checks the files that a rollout left, which a run does not save.';
    refuse(
      new RollpoolError(
        "STATE_NOT_SAVED",
        words`${why} ${hint("add-replay", "Replay the run")} to run its commands again in a new folder.`,
      ),
    );
  }
  episode.add(result.completion);
  for (const reward of result.before_scoring?.step_rewards ?? []) episode.addReward(reward);
  const saved = new SavedState(result, { entry: () => models.rubricEntry, canReplay: !group.spec.agent, refuse });
  rollout.savedState = saved;
  Object.defineProperty(episode.context, "state", { enumerable: true, get: () => saved.read() });
  rollout.changed = result.before_scoring?.changed ?? [];
  for (const key of rollout.changed) {
    const get = (): never => saved.refuse(`${key}, which a hook changed, and a run does not save that change`);
    Object.defineProperty(episode.context, key, { enumerable: true, get });
  }
}

/** The new scores, with all that made the completion. One that was not scored stays as fit to be rescored as it was. */
export function withSaved(fresh: StoredResult, saved: StoredResult, wasRestored: boolean): StoredResult {
  const { prompt, completion, tools, seed, is_truncated, policy_version } = saved;
  const token_usage = { ...fresh.token_usage, policy: saved.token_usage.policy };
  const kept = { ...fresh, prompt, completion, tools, seed, is_truncated, policy_version, token_usage };
  if (wasRestored) return kept;
  const ending = endingOf(saved);
  const notMissing = fresh.warnings.filter(({ code }) => code !== STATE_MISSING);
  return {
    ...kept,
    ...(ending === undefined && { error: saved.error, stop_condition: saved.stop_condition }),
    warnings: [...notMissing, ...saved.warnings.filter(({ code }) => code === STATE_MISSING)],
    trajectory: stepsOf(saved),
    state: saved.state,
    before_scoring: ending === undefined ? saved.before_scoring : { ...saved.before_scoring, stop_condition: ending },
  };
}
