import { RollpoolError } from "../../core/errors.js";
import { canonicalJson } from "../../core/json.js";
import { addressedTo } from "../../records/actors.js";
import { savedStopCondition } from "../../records/earlier-rollouts.js";
import { isFiltered } from "../../records/finish-reason.js";
import { type Message, textOf } from "../../records/messages.js";
import type { StoredResult } from "../../records/result.js";
import { CUT_OFF_NOTICE, wasCutOff } from "../policy-turn.js";
import type { DrivenRollout, Driver } from "./driver.js";
import { restoreStart, withSaved } from "./saved-result.js";

/** The stop conditions that only the environment's `step` can give. */
const STEP_STOP_CONDITIONS = ["env_stopped", "no_tools_called"];

/**
 * Runs the hooks again on a saved rollout's replies, and fails unless they answer as they did then.
 * The turn limit does not apply, because the saved episode has already ended within its own.
 */
export function replayDriver(saved: StoredResult): Driver {
  return {
    runsHooks: savedStopCondition(saved) !== undefined,
    drive: (rollout) => replay(rollout, saved),
    amendResult: (result, hasEnded) => withSaved(result, saved, hasEnded),
  };
}

async function replay(rollout: DrivenRollout, saved: StoredResult): Promise<string> {
  const stopCondition = restoreStart(rollout, saved);
  rollout.models.replayCalls(saved.other_calls);
  const opening = await rollout.runHook("setup", () => rollout.episode.setUp());
  if (!endsWith(saved.prompt, opening)) throw diverged("The opening");
  await replaySteps(rollout, saved);
  return stopCondition;
}

/** Gives each saved reply to an episode that has been set up. */
export async function replaySteps(rollout: DrivenRollout, saved: StoredResult): Promise<void> {
  const { episode, group, trajectory } = rollout;
  const { completion } = saved;
  const { actors } = group.spec;
  const endedByStep = STEP_STOP_CONDITIONS.includes(savedStopCondition(saved) ?? "");
  const endsAtLength = saved.is_truncated && saved.trajectory.at(-1)?.finish_reason === "length";
  const endsCutOff = endsAtLength || isFiltered(saved.trajectory.at(-1)?.finish_reason);
  const stepsLeft = trajectory.steps.filter(({ finish_reason }) => finish_reason !== "length");

  for (const [index, message] of completion.entries()) {
    const wasAddedByStep = index < episode.completion.length;
    if (wasAddedByStep) continue;
    const beginsTurn = message.role === "assistant" && completion[index - 1]?.content !== CUT_OFF_NOTICE;
    if (actors && beginsTurn) {
      const actor = await rollout.runHook("step", () => episode.passTurn(actors));
      if (actor !== message.actor) throw diverged(`The actor of completion[${index}]`);
    }
    episode.add([message]);
    const isCutOff = wasCutOff(completion, index) || (endsCutOff && index === completion.length - 1);
    if (message.role !== "assistant" || isCutOff || !group.spec.step) continue;

    // The step is found by its reply, because model calls that wrote a summary lie between those that took a turn.
    const stepIndex = stepsLeft.findIndex(({ reply, actor = null }) => isSame(addressedTo(actor, reply), message));
    const step = stepsLeft[stepIndex];
    if (step) episode.showPolicyCalls(trajectory.steps, trajectory.steps.indexOf(step) + 1);
    const { messages, stop, reward } = await rollout.runHook("step", () => episode.step(message));
    const savedAnswer = completion.slice(index + 1, index + 1 + messages.length);
    // A command's output may hold times and paths, so it is not compared. Only the files are scored.
    if (!group.spec.scoresWorkspace && !isSame(messages, savedAnswer)) {
      throw diverged(`The answer to completion[${index}]`);
    }
    const savedGoesOn = episode.completion.length < completion.length;
    const endsEarly = stop !== null && savedGoesOn;
    const failsToEnd = stop === null && !savedGoesOn && endedByStep;
    if (endsEarly || failsToEnd) throw diverged("The episode's end");

    if (step) step.reward = reward;
    stepsLeft.splice(0, stepIndex + 1);
  }
}

export function diverged(what: string): RollpoolError {
  return new RollpoolError(
    "REPLAY_DIVERGED",
    `${what} differs when replayed, so a score would be of another episode. Make the environment repeatable from its seed, or save its state and score that.`,
  );
}

export function isSame(one: unknown, other: unknown): boolean {
  return canonicalJson(one) === canonicalJson(other);
}

function endsWith(prompt: readonly Message[], opening: string | readonly Message[]): boolean {
  if (typeof opening !== "string") return isSame(prompt.slice(prompt.length - opening.length), opening);
  const last = textOf(prompt.at(-1) ?? { role: "user" });
  return last === opening || last.endsWith(`\n\n${opening}`);
}
