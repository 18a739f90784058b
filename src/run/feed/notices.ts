// What a feed tells its user, and goes on.
import type { UserNotice } from "../../records/call.js";
import type { RolloutResult } from "../../records/result.js";
import { TOKENS_REWRITTEN } from "../../records/summary.js";
import { MAX_OUTRUNS, type ScheduledSource } from "./schedule.js";

export function groupsOfOneNotice(sources: readonly ScheduledSource[]): UserNotice | undefined {
  const names = sources.filter(({ groupSize }) => groupSize === 1).map(({ name }) => name);
  if (names.length === 0) return undefined;
  const whose = names.includes("") ? "The feed's groups" : `The groups of "${names.join('" and "')}"`;
  return {
    code: "GROUPS_OF_ONE",
    message: `${whose} have one rollout each, so every advantage is null. For advantages, set rolloutsPerExample, or a source's group size, to 2 or more.`,
  };
}

export function noStepVersionsNotice(): UserNotice {
  return {
    code: "NO_STEP_VERSIONS",
    message:
      "The host or the nodes are of an older release, so each step's policy_version is null. A rollout's still says when its group began. Upgrade them to get both.",
  };
}

export function rewrittenTokensNotice(rollouts: readonly RolloutResult[]): UserNotice | undefined {
  for (const { id, warnings } of rollouts) {
    const warning = warnings.find(({ code }) => code === TOKENS_REWRITTEN);
    if (warning)
      return {
        code: TOKENS_REWRITTEN,
        message: `The rollout ${id} is the first with this warning. ${warning.message}`,
      };
  }
  return undefined;
}

export function outrunNotice(): UserNotice {
  return {
    code: "TASK_OUTRUN",
    message: `A task lost its turn: it went stale ${MAX_OUTRUNS} times while its batch waited, so slow tasks are under-trained. Raise maxOffPolicySteps, or announce versions less often.`,
  };
}
