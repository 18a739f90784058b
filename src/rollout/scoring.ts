import { Abort } from "../core/abort.js";
import { RollpoolError, wrapError } from "../core/errors.js";
import { preview } from "../core/validation.js";
import { isThenable } from "../records/context.js";
import type { RewardEntry } from "../scoring/rubric/rubric.js";
import { Deadline } from "./deadline.js";
import type { GroupScope } from "./group-scope.js";
import type { Rollout } from "./rollout.js";

/** Runs the rewards that need no siblings, in the rubric's order. Rejects if a weighted one fails. */
export async function scoreAlone({ group, episode, sheet, clock, models }: Rollout): Promise<void> {
  const span = clock.openSpan("scoring", "rubric");
  for (const entry of group.spec.rubric) {
    if (!entry.score) continue;
    models.rubricEntry = entry.name;
    let outcome: { value: unknown } | { thrown: unknown };
    try {
      const { score } = entry;
      const value = clock.charge(() => score(episode.context));
      outcome = { value: isThenable(value) ? await value : value };
    } catch (thrown) {
      outcome = { thrown };
    }
    clock.check();
    if ("value" in outcome) sheet.record(entry, outcome.value);
    else sheet.fail(entry, outcome.thrown);
  }
  clock.closeSpan(span);
}

/** Runs one `scoreGroup` entry over the rollouts that have no error. Never rejects. */
export async function scoreTogether(
  scope: GroupScope,
  entry: RewardEntry,
  rollouts: readonly Rollout[],
): Promise<void> {
  const live = rollouts.filter((rollout) => rollout.error === null);
  if (live.length === 0) return;
  for (const { models } of live) models.rubricEntry = entry.name;
  const waiting = new Abort();
  const stopWaiting = (): void => waiting.abort(scope.abort.reason ?? timedOut);
  const timedOut = new RollpoolError(
    "TIMEOUT",
    `Scoring the group with "${entry.name}" took longer than timeoutMs allows.`,
  );
  const leftMs = live.reduce((most, rollout) => Math.max(most, rollout.clock.leftMs), 1);
  const deadline = new Deadline(scope.loop, leftMs, stopWaiting);
  const spans = live.map((rollout) => [rollout, rollout.clock.openSpan("scoring", entry.name)] as const);
  const startedAt = performance.now();
  scope.abort.on(stopWaiting);

  let apply: (rollout: Rollout, index: number) => void;
  try {
    const scoring = (async () => entry.scoreGroup?.(live.map((rollout) => rollout.episode.context)))();
    deadline.ranFor(performance.now() - startedAt);
    const scores = await waiting.race(scoring);
    if (deadline.leftMs(performance.now()) <= 0) throw timedOut;
    const wrong = `it returned ${preview(scores)}, and not one score for each of ${live.length} rollouts.`;
    apply =
      Array.isArray(scores) && scores.length === live.length
        ? ({ sheet }, index) => sheet.record(entry, scores[index])
        : ({ sheet }) => sheet.fail(entry, wrong);
  } catch (thrown) {
    apply = (rollout) => {
      if (thrown !== timedOut || entry.weight === 0) return rollout.sheet.fail(entry, thrown);
      rollout.abort.abort(timedOut);
      throw timedOut;
    };
  }
  deadline.clear();
  scope.abort.off(stopWaiting);
  for (const [index, [rollout, span]] of spans.entries()) {
    rollout.clock.closeSpan(span);
    rollout.clock.leftMs -= span.duration_ms;
    try {
      apply(rollout, index);
    } catch (thrown) {
      rollout.error = wrapError(thrown, "REWARD_FAILED", "Scoring failed");
    }
  }
}
