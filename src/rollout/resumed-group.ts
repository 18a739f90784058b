// Runs a group again for a resumed run, which keeps the group's good rollouts and wants results only for the others.

import type { EarlierRollout } from "../records/earlier-rollouts.js";
import type { Member, MembersRequest, PlayRowRequest } from "../records/group-request.js";
import { groupWithImages } from "../records/shared-images.js";
import { chooseDriver } from "./drivers/choose.js";
import { conclude, seedOf } from "./group.js";
import { encodeGroup } from "./group-record.js";
import type { GroupScope } from "./group-scope.js";
import { scoreTogether } from "./group-scoring.js";
import { runInSlots } from "./group-slots.js";
import { ResumedRollout } from "./resumed-rollout.js";
import type { Rollout } from "./rollout.js";
import type { GroupLabels, ScoredRollout } from "./rollout-record.js";

/** Resolves to a block with a result for each rollout that ran. A kept one runs only to be compared with the others. */
export async function runResumedGroup(
  scope: GroupScope,
  members: readonly Member[],
  request: PlayRowRequest | MembersRequest,
  labels: GroupLabels,
): Promise<Buffer> {
  const { spec, settings, abort } = scope;
  abort.throwIfAborted();
  const earlier = groupWithImages<EarlierRollout>(JSON.parse(request.earlier ?? "[]"));
  const needsSiblings = spec.rubric.some((entry) => entry.scoreGroup);
  const places = members.map((member, index) => {
    const before = earlier[index] ?? { is_kept: false };
    if (before.is_kept && !needsSiblings) return undefined;
    const identity = { member, index, seed: seedOf(member, settings.env_seed) };
    return new ResumedRollout(scope, identity, before, chooseDriver(request.kind, member, spec));
  });
  const scored = needsSiblings
    ? await finishTogether(
        scope,
        places.filter((place) => place !== undefined),
      )
    : await finishOneByOne(scope, places, { group: request.group, attempt: labels.attempt });
  abort.throwIfAborted();
  for (const { rollout } of scored) rollout.sheet.warnings.push(...rollout.models.closeCache(rollout.sheet.failed));
  return encodeGroup(scored, request.group, labels);
}

/** A kept rollout has nothing to do, and so gives its slot back at once. */
async function finishOneByOne(
  { caller, abort }: GroupScope,
  places: readonly (ResumedRollout | undefined)[],
  attempt: { group: number; attempt: number },
): Promise<ScoredRollout[]> {
  const scored: ScoredRollout[] = [];
  const jobs = places.map((place) => async (): Promise<void> => {
    if (!place) return;
    const rollout = await place.play();
    scored.push(conclude(rollout));
    await rollout.cleanUp();
    rollout.clock.finish();
  });
  await runInSlots(jobs, attempt, caller, abort);
  return scored.sort((one, other) => one.rollout.identity.index - other.rollout.identity.index);
}

/** The group keeps all its slots to the end, since it may have to start over. */
async function finishTogether(scope: GroupScope, places: readonly ResumedRollout[]): Promise<ScoredRollout[]> {
  let rollouts = await Promise.all(places.map((place) => place.play()));
  await scoreTogether(scope, rollouts);
  if (!scope.abort.reason && places.some((place) => place.lacksState)) {
    // A `scoreGroup` entry needs state that is lost, so the policy plays siblings for the failed rollouts too.
    await cleanUp(rollouts);
    rollouts = await Promise.all(places.map((place) => place.playAfresh()));
    await scoreTogether(scope, rollouts);
  }
  const scored = rollouts.map(conclude);
  await cleanUp(rollouts);
  return scored;
}

function cleanUp(rollouts: readonly Rollout[]): Promise<unknown> {
  return Promise.all(rollouts.map((rollout) => rollout.cleanUp()));
}
