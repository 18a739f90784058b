import { RollpoolError, wrapError } from "../core/errors.js";
import type { GroupRequest, Member, MembersRequest, PlayRowRequest } from "../records/group-request.js";
import { groupSeed } from "../records/identity.js";
import type { SlotNeed } from "../records/slots.js";
import { roundMs } from "./clock.js";
import { chooseDriver } from "./drivers/choose.js";
import { encodeGroup } from "./group-record.js";
import type { GroupScope } from "./group-scope.js";
import { scoreTogether } from "./group-scoring.js";
import { runInSlots } from "./group-slots.js";
import { Rollout } from "./rollout.js";
import type { GroupLabels, ScoredRollout } from "./rollout-record.js";
import { recordState } from "./state-columns.js";

/** Runs a group's rollouts at once, scores them and cleans up. Resolves to the block of their results. */
export async function runGroup(
  scope: GroupScope,
  members: readonly Member[],
  request: GroupRequest,
  labels: GroupLabels,
): Promise<Buffer> {
  const { spec, settings, abort } = scope;
  abort.throwIfAborted();
  if (request.kind === "fail") {
    const failed = createRollouts(scope, members, request.request);
    for (const rollout of failed) rollout.fail(new RollpoolError(request.error.code, request.error.message));
    return encodeGroup(failed.map(conclude), request.request.group, labels);
  }

  const rollouts = createRollouts(scope, members, request);
  const abortRollouts = (): void => {
    if (!abort.reason) return;
    for (const rollout of rollouts) rollout.abort.abort(abort.reason);
  };
  abort.on(abortRollouts);
  const need: SlotNeed = { group: request.group, attempt: labels.attempt, needs: rollouts.length };
  const needsSiblings = spec.rubric.some((entry) => entry.scoreGroup);
  const scored = await (needsSiblings ? finishTogether : finishOneByOne)(scope, rollouts, need);
  // The back end's map of requests keeps `abort` until the next full collection, and it must not keep the rollouts too.
  abort.off(abortRollouts);
  if (settings.cache) {
    for (const { models, sheet } of rollouts) sheet.warnings.push(...models.closeCache(sheet.failed));
  }
  return encodeGroup(scored, request.group, labels);
}

/** Does some work for each rollout, which holds a slot for just that long. */
function inSlots(
  { caller, abort }: GroupScope,
  rollouts: readonly Rollout[],
  need: SlotNeed,
  work: (rollout: Rollout) => Promise<void>,
): Promise<unknown> {
  const jobs = rollouts.map((rollout) => () => work(rollout));
  return runInSlots(jobs, need, caller, abort);
}

/** Each rollout is scored and cleaned up as soon as it ends. */
async function finishOneByOne(
  scope: GroupScope,
  rollouts: readonly Rollout[],
  need: SlotNeed,
): Promise<ScoredRollout[]> {
  const { spec, abort } = scope;
  const scored = new Array<ScoredRollout>(rollouts.length);
  let finished = 0;
  await inSlots(scope, rollouts, need, async (rollout) => {
    await rollout.play();
    scored[rollout.identity.index] = conclude(rollout);
    // It counts before clean-up, because a cancellation during clean-up must not discard finished work.
    if (!abort.reason) finished++;
    if (spec.cleanup) await rollout.cleanUp();
    rollout.clock.finish();
  });
  if (finished < rollouts.length) abort.throwIfAborted();
  return scored;
}

/** A `scoreGroup` entry reads what `cleanup` may destroy, so a rollout that has a `cleanup` holds its slot until then. */
async function finishTogether(
  scope: GroupScope,
  rollouts: readonly Rollout[],
  need: SlotNeed,
): Promise<ScoredRollout[]> {
  const { spec, abort } = scope;
  if (spec.cleanup) {
    await playAndHoldSlots(rollouts);
    await scoreTogether(scope, rollouts);
  } else {
    await inSlots(scope, rollouts, need, (rollout) => rollout.play());
    await scoreTogether(scope, rollouts, need);
  }
  const scored = rollouts.map(conclude);
  // The reason is read before clean-up, because a cancellation during clean-up must not discard finished work.
  const interruption = abort.reason;
  if (spec.cleanup) await Promise.all(rollouts.map((rollout) => rollout.cleanUp()));
  if (interruption) throw interruption;
  return scored;
}

async function playAndHoldSlots(rollouts: readonly Rollout[]): Promise<void> {
  const played = rollouts.map(async (rollout) => {
    await rollout.play();
    return { clock: rollout.clock, endedAt: performance.now() };
  });
  const endings = await Promise.all(played);
  const now = performance.now();
  for (const { clock, endedAt } of endings) clock.heldMs = roundMs(now - endedAt);
}

function createRollouts(
  scope: GroupScope,
  members: readonly Member[],
  { kind }: PlayRowRequest | MembersRequest,
): Rollout[] {
  let seed = 0;
  return members.map((member, index) => {
    // The rollouts of a dataset's row share one member, so their seed is hashed only once.
    if (member !== members[index - 1]) seed = seedOf(member, scope.settings.env_seed);
    return new Rollout(scope, { member, index, seed }, chooseDriver(kind, member, scope.spec));
  });
}

export function seedOf({ row, hash, anonymous }: Member, envSeed: number): number {
  return groupSeed(envSeed, row.source, anonymous ? hash : row.example_id);
}

/** Takes the reward and the state columns, before `cleanup` can change the state. */
export function conclude(rollout: Rollout): ScoredRollout {
  const { state, before, warnings, error } = recordState(rollout.episode, rollout.group, rollout.ending?.columns);
  rollout.sheet.warnings.push(...rollout.models.warnings, ...warnings);
  if (error) rollout.fail(error);
  let reward: number | null = null;
  let actorRewards: (number | null)[] | undefined;
  try {
    if (!rollout.error) {
      actorRewards = rollout.group.spec.actors?.map((actor) => rollout.sheet.reward(actor));
      reward = rollout.sheet.reward();
    }
  } catch (thrown) {
    rollout.fail(wrapError(thrown, "REWARD_FAILED", "Scoring failed"));
  }
  return { rollout, reward, actorRewards, state, before };
}
