import type { Agent } from "../../env/definition.js";
import type { StoredResult } from "../../records/result.js";
import { savedColumns } from "../saved-state.js";
import { readColumns } from "../state-columns.js";
import { driveAgent } from "./agent.js";
import type { DrivenRollout, Driver } from "./driver.js";
import { RecordedConversation } from "./recorded-conversation.js";
import { diverged, isSame, replaySteps } from "./replay.js";
import { restoreSteps, withSaved } from "./saved-result.js";

/**
 * Plays a saved episode again from its row, on the saved replies, and fails unless it ends as it did then.
 * A replay for rescoring has no row, so it must start from the saved prompt. It also lets step rewards change.
 */
export function repeatDriver(saved: StoredResult, { isRescoring = false } = {}): Driver {
  return {
    runsHooks: true,
    drive: (rollout) => repeat(rollout, saved, isRescoring),
    amendResult: (result, hasEnded) => withSaved(result, saved, hasEnded),
  };
}

async function repeat(rollout: DrivenRollout, saved: StoredResult, isRescoring: boolean): Promise<string> {
  const { episode, group } = rollout;
  const { agent } = group.spec;
  const stopCondition = restoreSteps(rollout, saved);
  rollout.models.replayCalls(saved.other_calls);
  await rollout.setUp();
  // An agent may set the prompt itself.
  if (agent) await repeatAgent(rollout, agent, saved);
  if (!isSame(episode.prompt, saved.prompt)) throw diverged("The prompt");
  if (!agent) await replaySteps(rollout, saved);
  const hasSameRewards = isSame(episode.stepRewards, saved.before_scoring?.step_rewards ?? []);
  if (!hasSameRewards && !isRescoring) throw diverged("A step's reward");
  const hasColumns = group.settings.state_columns.length > 0;
  if (hasColumns && !isSame(readColumns(episode, group).values, savedColumns(saved))) throw diverged("The state");
  return stopCondition;
}

async function repeatAgent(rollout: DrivenRollout, agent: Agent, saved: StoredResult): Promise<void> {
  const { episode, trajectory } = rollout;
  const conversation = new RecordedConversation(saved, (count) => episode.showPolicyCalls(trajectory.steps, count));
  await driveAgent(rollout, agent, () => conversation);
  const isRepeated = conversation.isUsedUp && isSame(episode.completion, saved.completion);
  if (!isRepeated) throw diverged("What the agent did");
}
