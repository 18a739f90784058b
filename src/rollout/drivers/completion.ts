import { RollpoolError } from "../../core/errors.js";
import { CONTENT_FILTER } from "../../records/finish-reason.js";
import type { Message } from "../../records/messages.js";
import { wasCutOff } from "../policy-turn.js";
import type { DrivenRollout, Driver } from "./driver.js";

/** Plays an episode with a completion that was made elsewhere, so that the completion can be scored. */
export function completionDriver(completion: readonly Message[]): Driver {
  return {
    runsHooks: true,
    async drive(rollout) {
      if (rollout.group.spec.actors) {
        const message =
          "An environment with several actors cannot score a given completion. Play it, or rescore a run of it.";
        throw new RollpoolError("INVALID_INPUT", message);
      }
      await rollout.setUp();
      if (rollout.group.spec.replays) return stepThrough(rollout, completion);
      rollout.episode.add(completion);
      const { adoptCompletion } = rollout.group.spec;
      if (adoptCompletion) await rollout.runHook("run", () => adoptCompletion(rollout.episode.context));
      return "completed";
    },
  };
}

/**
 * Steps the environment with each reply, for a kind whose score comes from its steps.
 * Replies that are left over fail the rollout, since a score for part of a completion would pass for a score of it all.
 */
async function stepThrough(rollout: DrivenRollout, completion: readonly Message[]): Promise<string> {
  const { episode } = rollout;
  const replies = completion.filter(({ role }, index) => role === "assistant" && !wasCutOff(completion, index));
  episode.turns.takeAll(replies.length);
  for (const [index, reply] of replies.entries()) {
    episode.add([reply]);
    const { stop } = await rollout.runHook("step", () => episode.step(reply));
    if (stop === null) continue;
    if (index === replies.length - 1) return stop;
    throw new RollpoolError(
      "INVALID_INPUT",
      `The completion has ${replies.length} replies, but the episode ends at reply ${index + 1} (${stop}). ` +
        "Score it with the row and envSeed that it was played with, or cut it there.",
    );
  }
  const last = completion.at(-1);
  if (!last || !wasCutOff(completion, completion.length - 1)) return "completed";
  episode.add([last]);
  return last.finish_reason === CONTENT_FILTER ? CONTENT_FILTER : "max_tokens_reached";
}
