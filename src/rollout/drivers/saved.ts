import { RollpoolError } from "../../core/errors.js";
import { hint, words } from "../../core/wording.js";
import type { StoredResult } from "../../records/result.js";
import { SavedState } from "../saved-state.js";
import type { DrivenRollout, Driver } from "./driver.js";
import { restoreStart, withSaved } from "./saved-result.js";

/** Puts an episode where a saved one stood at its end, from the record alone. No hook of the environment runs. */
export function savedDriver(saved: StoredResult): Driver {
  return {
    runsHooks: false,
    drive: async (rollout) => restore(rollout, saved),
    amendResult: (result, hasEnded) => withSaved(result, saved, hasEnded),
  };
}

function restore(rollout: DrivenRollout, saved: StoredResult): string {
  const { episode, group, models } = rollout;
  const stopCondition = restoreStart(rollout, saved);
  // What one rollout of a run did not save, the others did not save either, so a refusal stops the whole run.
  const refuse = (error: RollpoolError): void => group.abort.abort(error);
  if (group.spec.scoresWorkspace) refuse(workspaceNotSaved());
  episode.add(saved.completion);
  for (const reward of saved.before_scoring?.step_rewards ?? []) episode.addReward(reward);
  const reader = { entry: () => models.rubricEntry, canReplay: !group.spec.agent, refuse };
  episode.useSavedState(new SavedState(saved, reader));
  return stopCondition;
}

function workspaceNotSaved(): RollpoolError {
  const why = 'The rubric entry "passed" checks the files that a rollout left, which a run does not save.';
  return new RollpoolError(
    "STATE_NOT_SAVED",
    words`${why} ${hint("add-replay", "Replay the run")} to run its commands again in a new folder.`,
  );
}
