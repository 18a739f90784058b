import { RollpoolError } from "../../core/errors.js";
import { Conversation, wasCutOff } from "../conversation.js";
import type { Rollout } from "../rollout.js";

/** The one rollout loop: drives an episode with the policy, and resolves to the `stop_condition`. */
export async function playEpisode(rollout: Rollout): Promise<string> {
  const { episode, group } = rollout;
  const { maxTurns, step, tools, replays } = group.spec;
  const conversation = new Conversation(rollout, rollout.abort);
  const extras = { tools, sampling: group.models.sampling };

  for (let turn = 0; turn < maxTurns; turn++) {
    const answer = await conversation.turn([...episode.prompt, ...episode.completion], extras);
    if (!answer.reply || answer.limit) {
      // `score` sees only the completion, and must not step a reply that this rollout did not.
      if (answer.reply) episode.add([{ ...answer.reply.message, ...(replays && { finish_reason: "length" }) }]);
      rollout.isTruncated = true;
      return answer.limit ?? "completed";
    }
    const { message } = answer.reply;
    episode.add([message]);
    if (!step) return "completed";

    const { stop, reward } = await rollout.runHook("step", () => episode.step(message));
    answer.step.reward = reward;
    if (stop !== null) return stop;
  }
  return "max_turns_reached";
}

/** Drives an episode with the replies of a completion that was made elsewhere, for a kind whose steps are its score. */
export async function replayEpisode(rollout: Rollout): Promise<string> {
  const { episode, member, group } = rollout;
  const completion = member.completion ?? [];
  const replies = completion.filter(({ role }, at) => role === "assistant" && !wasCutOff(completion, at));
  // A score for only the start of a transcript would pass for a score of all of it.
  const tooLong = (why: string): RollpoolError =>
    new RollpoolError("INVALID_INPUT", `The completion has ${replies.length} replies, but ${why}`);
  const { maxTurns } = group.spec;
  if (replies.length > maxTurns) throw tooLong(`maxTurns is ${maxTurns}. Raise that, or shorten the completion.`);
  for (const [at, reply] of replies.entries()) {
    episode.add([reply]);
    const { stop } = await rollout.runHook("step", () => episode.step(reply));
    if (stop === null) continue;
    if (at === replies.length - 1) return stop;
    throw tooLong(
      `the episode ends at reply ${at + 1} (${stop}). Score it with the row and envSeed that it was played with, or cut it there.`,
    );
  }
  const last = completion.at(-1);
  if (last?.finish_reason !== "length") return "completed";
  episode.add([last]);
  rollout.isTruncated = true;
  return "max_tokens_reached";
}
