import { Abort } from "../core/abort.js";
import { RollpoolError, wrapError } from "../core/errors.js";
import { preview } from "../core/validation.js";
import type { SlotNeed } from "../records/slots.js";
import { collectReasons } from "../scoring/rubric/reasons.js";
import type { RewardEntry } from "../scoring/rubric/rubric.js";
import { Deadline } from "./deadline.js";
import type { GroupScope } from "./group-scope.js";
import type { HookOwner } from "./hook-timer.js";
import type { Rollout } from "./rollout.js";
import { awaitHooks, runHook } from "./run-hook.js";
import { ScoringSlots } from "./scoring-slots.js";

/** What came of one `scoreGroup` entry. */
type GroupScores =
  | { kind: "scores"; scores: unknown[]; noted: string[][] }
  | { kind: "failed"; thrown: unknown }
  | { kind: "timed_out"; error: RollpoolError };

/**
 * Runs each `scoreGroup` entry of the rubric over the rollouts that have not failed. Never rejects.
 * A group that has given slots back passes `need`, with which it can ask for them again.
 */
export async function scoreTogether(scope: GroupScope, rollouts: readonly Rollout[], need?: SlotNeed): Promise<void> {
  let timeout: RollpoolError | undefined;
  for (const entry of scope.spec.rubric) {
    if (!entry.scoreGroup || scope.abort.reason) continue;
    const healthy = rollouts.filter((rollout) => rollout.error === null);
    if (healthy.length === 0) continue;
    const outcome = await scoreEntry(scope, entry, healthy, need);
    if (outcome.kind === "timed_out") timeout = outcome.error;
  }
  // A metric that ran out of time fails no rollout, so it is told to stop only once the other entries have run.
  if (timeout) for (const rollout of rollouts) rollout.abort.abort(timeout);
}

async function scoreEntry(
  scope: GroupScope,
  entry: RewardEntry,
  rollouts: readonly Rollout[],
  need: SlotNeed | undefined,
): Promise<GroupScores> {
  for (const { models } of rollouts) models.beginRubricEntry(entry.name);
  const timed = rollouts.map((rollout) => ({ rollout, span: rollout.clock.openSpan("scoring", entry.name) }));
  const { outcome, usedMs } = await runEntry(scope, entry, rollouts, need);
  if (scope.exitGate?.isClosed) await scope.exitGate.hold();
  for (const [index, { rollout, span }] of timed.entries()) {
    rollout.clock.closeSpan(span);
    rollout.clock.spend(entry, usedMs);
    try {
      recordOutcome(rollout, index, entry, outcome);
    } catch (thrown) {
      rollout.fail(wrapError(thrown, "REWARD_FAILED", "Scoring failed"));
    }
  }
  return outcome;
}

/** The entry may take as long as the rollout with the most time left still has. */
async function runEntry(
  scope: GroupScope,
  entry: RewardEntry,
  rollouts: readonly Rollout[],
  need: SlotNeed | undefined,
): Promise<{ outcome: GroupScores; usedMs: number }> {
  const timeout = new RollpoolError(
    "TIMEOUT",
    `Scoring the group with "${entry.name}" took longer than timeoutMs allows.`,
  );
  const waiting = new Abort();
  const stopWaiting = (): void => waiting.abort(scope.abort.reason ?? timeout);
  const leftMs = rollouts.reduce((most, rollout) => Math.max(most, rollout.clock.leftMsFor(entry)), 1);
  const deadline = new Deadline(scope.loop, leftMs, stopWaiting);
  const slots = need && scope.models.others.length > 0 ? new ScoringSlots(scope.caller, need, deadline) : undefined;
  for (const { models, clock } of rollouts) {
    models.scoringSlots = slots;
    clock.groupDeadline = deadline;
  }
  scope.abort.on(stopWaiting);
  let outcome: GroupScores;
  try {
    const noted = rollouts.map(({ episode }) => collectReasons(episode.context));
    const score = async (): Promise<unknown> => entry.scoreGroup?.(rollouts.map(({ episode }) => episode.context));
    const owner: HookOwner = { caller: scope.caller, ranFor: (ms) => deadline.ranFor(ms) };
    const scores = await awaitHooks(scope, owner, waiting, () => runHook(scope, owner, score));
    if (deadline.leftMs(performance.now()) <= 0) throw timeout;
    outcome = checkScores(scores, noted);
  } catch (thrown) {
    outcome = thrown === timeout ? { kind: "timed_out", error: timeout } : { kind: "failed", thrown };
  }
  // Pauses, and the time for which a neighbour blocked the worker, are not taken from the entries that follow.
  const usedMs = Math.max(leftMs - deadline.leftMs(performance.now()), 0);
  deadline.clear();
  for (const { clock } of rollouts) clock.groupDeadline = undefined;
  slots?.close();
  scope.abort.off(stopWaiting);
  return { outcome, usedMs };
}

function checkScores(scores: unknown, noted: string[][]): GroupScores {
  const count = noted.length;
  if (Array.isArray(scores) && scores.length === count) return { kind: "scores", scores, noted };
  return { kind: "failed", thrown: `it returned ${preview(scores)}, and not one score for each of ${count} rollouts.` };
}

/** Throws if the entry has a weight and gave this rollout no valid score. */
function recordOutcome(rollout: Rollout, index: number, entry: RewardEntry, outcome: GroupScores): void {
  if (outcome.kind === "scores") {
    rollout.sheet.recordWithReasons(entry, outcome.scores[index], outcome.noted[index] ?? []);
  } else if (outcome.kind === "failed") {
    rollout.sheet.fail(entry, outcome.thrown);
  } else if (entry.weight === 0) {
    rollout.sheet.fail(entry, outcome.error);
  } else {
    rollout.abort.abort(outcome.error);
    throw outcome.error;
  }
}
