import { Abort } from "../core/abort.js";
import { messageOf, RollpoolError, wrapError } from "../core/errors.js";
import type { GroupRequest, Member } from "../records/group-request.js";
import { groupSeed } from "../records/identity.js";
import { encodeGroup, type GroupLabels, type Scored } from "./group-record.js";
import type { GroupScope } from "./group-scope.js";
import { runsHooks } from "./rescoring.js";
import { Rollout } from "./rollout.js";
import { scoreTogether } from "./scoring.js";
import { recordState } from "./state-columns.js";

const CLEANUP_TIMEOUT_MS = 60_000;

/** Runs a group's rollouts at once, scores them together and cleans up. Resolves to their block. */
export async function runGroup(
  scope: GroupScope,
  members: readonly Member[],
  request: GroupRequest,
  labels: GroupLabels,
): Promise<Buffer> {
  const { spec, settings, abort } = scope;
  abort.throwIfAborted();
  let seed = 0;
  const rollouts = members.map((member, index) => {
    const { row, hash, anonymous } = member;
    if (member !== members[index - 1])
      seed = groupSeed(settings.env_seed, row.source, anonymous ? hash : row.example_id);
    return new Rollout(scope, member, index, seed);
  });
  if (request.kind === "fail") {
    for (const rollout of rollouts) rollout.error = new RollpoolError(request.error.code, request.error.message);
    return encodeGroup(rollouts.map(conclude), request.request.group, labels);
  }

  abort.on(() => {
    for (const rollout of rollouts) if (abort.reason) rollout.abort.abort(abort.reason);
  });
  await Promise.all(rollouts.map((rollout) => rollout.run()));
  for (const entry of spec.rubric) if (entry.scoreGroup && !abort.reason) await scoreTogether(scope, entry, rollouts);
  const scored = rollouts.map(conclude);
  // A cancellation that comes during clean-up finds the work done.
  const interrupted = abort.reason;
  if (spec.cleanup) await Promise.all(rollouts.filter(runsHooks).map(cleanUp));
  if (interrupted) throw interrupted;
  if (settings.cache) for (const { models, sheet } of rollouts) sheet.warnings.push(...models.closeCache(sheet.failed));
  return encodeGroup(scored, request.group, labels);
}

/** Takes the reward and the state columns, before `cleanup` can change the state. */
function conclude(rollout: Rollout): Scored {
  const { state, before } = recordState(rollout);
  let reward: number | null = null;
  try {
    if (!rollout.error) reward = rollout.sheet.reward();
  } catch (thrown) {
    rollout.error = wrapError(thrown, "REWARD_FAILED", "Scoring failed");
  }
  return { rollout, reward, state, before };
}

export async function cleanUp(rollout: Rollout): Promise<void> {
  const waiting = new Abort();
  const limitMs = Math.min(CLEANUP_TIMEOUT_MS, Math.max(rollout.group.settings.timeout_ms, 1000));
  const timer = setTimeout(
    () => waiting.abort(new RollpoolError("TIMEOUT", `It had not ended after ${limitMs} ms.`)),
    limitMs,
  );
  const span = rollout.clock.openSpan("env", "cleanup");
  try {
    await waiting.race(rollout.episode.close());
  } catch (thrown) {
    rollout.sheet.warnings.push({ code: "CLEANUP_FAILED", name: "cleanup", message: messageOf(thrown) });
  }
  clearTimeout(timer);
  rollout.clock.closeSpan(span);
}
