import { RollpoolError } from "../../core/errors.js";
import { hint, words } from "../../core/wording.js";
import type { StoredResult } from "../../records/result.js";
import { SavedState } from "../saved-state.js";
import type { DrivenRollout, Driver } from "./driver.js";
import { restoreStart, withSaved } from "./saved-result.js";

/** Is told that the rubric needs something which the run did not save. */
type Refuse = (error: RollpoolError, rollout: DrivenRollout) => void;

/** What one rollout of a run did not save, the others did not save either. */
const stopTheRun: Refuse = (error, { group }) => group.abort.abort(error);

/** Puts an episode where a saved one stood at its end, from the record alone. No hook of the environment runs. */
export function savedDriver(saved: StoredResult, onRefusal = stopTheRun): Driver {
  return {
    runsHooks: false,
    drive: async (rollout) => restore(rollout, saved, onRefusal),
    amendResult: (result, hasEnded) => withSaved(result, saved, hasEnded),
  };
}

function restore(rollout: DrivenRollout, saved: StoredResult, onRefusal: Refuse): string {
  const { episode, group, models } = rollout;
  const stopCondition = restoreStart(rollout, saved);
  const refuse = (error: RollpoolError): void => onRefusal(error, rollout);
  if (group.spec.scoresWorkspace) refuse(workspaceNotSaved(group.spec.rubric[0]?.name));
  episode.add(saved.completion);
  for (const reward of saved.before_scoring?.step_rewards ?? []) episode.addReward(reward);
  const canReplay = !group.spec.agent || group.spec.repeatsAgent === true;
  const reader = { entry: () => models.rubricEntry, canReplay, refuse };
  episode.useSavedState(new SavedState(saved, reader));
  return stopCondition;
}

function workspaceNotSaved(entry: string | undefined): RollpoolError {
  const why = `The rubric entry "${entry}" checks the files that a rollout left, which a run does not save.`;
  return new RollpoolError(
    "STATE_NOT_SAVED",
    words`${why} ${hint("add-replay", "Replay the run")} to run its commands again in a new folder.`,
  );
}
