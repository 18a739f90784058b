// The notices of a feed. Each warns its user of something that does not stop the feed.
import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../../core/json.js";
import type { EnvInfo } from "../../records/backend.js";
import type { UserNotice } from "../../records/call.js";
import type { RolloutResult } from "../../records/result.js";
import { mergeSamplingArgs } from "../../records/sampling.js";
import { TOKENS_REWRITTEN } from "../../records/summary.js";
import { MAX_OUTRUNS, type ScheduledSource } from "./schedule.js";

/** The codes of a feed's own notices. A host passes these on to the client whose feed they are about. */
export const FEED_NOTICE_CODES: ReadonlySet<string> = new Set([
  "GROUPS_OF_ONE",
  "TASK_OUTRUN",
  "RESEED_UNUSED",
  "FROZEN_PLAN_DIFFERS",
  TOKENS_REWRITTEN,
  "BATCHES_UNDONE",
  "BATCHES_MISSING",
]);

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

/** `overrides` are the sampling arguments that the feed lays over each source's own. */
export function frozenPlanNotice(
  { frozen_policy }: EnvInfo,
  model: string | undefined,
  overrides: JsonObject,
): UserNotice | undefined {
  if (!frozen_policy) return undefined;
  const { entries, sampling_by_source } = frozen_policy;
  const differences = entries.map((entry) => {
    const found = new Set<string>();
    // The new name is left out, since a trainer may give one with each version, and one notice is enough.
    if (entry.model !== null && entry.model !== model) found.add(`another model than "${entry.model}"`);
    for (const own of Object.values(sampling_by_source)) {
      const frozen = mergeSamplingArgs(own, entry.sampling);
      const used = mergeSamplingArgs(own, overrides);
      for (const key of Object.keys({ ...frozen, ...used })) {
        if (!isDeepStrictEqual(frozen[key], used[key])) found.add(`another ${key}`);
      }
    }
    return [...found];
  });
  const [fewest = []] = differences.sort((one, other) => one.length - other.length);
  if (fewest.length === 0) return undefined;
  return {
    code: "FROZEN_PLAN_DIFFERS",
    message: `The plan is frozen, and the feed uses ${fewest.join(" and ")}. Its rewards cannot be compared with those of the plan's runs.`,
  };
}
