import { addressedTo } from "../../records/actors.js";
import { CONTENT_FILTER } from "../../records/finish-reason.js";
import { viewOf } from "../actor-view.js";
import { Conversation } from "../conversation.js";
import { MAX_TURNS_REACHED } from "../turn-limit.js";
import { unsentImagesNotice } from "../unsent-images.js";
import type { DrivenRollout, Driver } from "./driver.js";

/** Plays an episode with the policy: the model replies and the environment answers, until one of them stops. */
export const policyDriver: Driver = { runsHooks: true, drive };

async function drive(rollout: DrivenRollout): Promise<string> {
  const { episode, group } = rollout;
  const { step, replays, view, actors } = group.spec;
  await rollout.setUp();
  const notice = unsentImagesNotice(rollout.identity.member.row, episode.prompt);
  if (notice) group.caller.notify({ kind: "environment", ...notice });
  const conversation = new Conversation(rollout, rollout.abort);
  const options = { tools: rollout.tools, sampling: group.models.sampling };

  while (episode.turns.take()) {
    const actor = actors ? await rollout.runHook("step", () => episode.passTurn(actors)) : null;
    const transcript = [...episode.prompt, ...episode.completion];
    const history = actors && actor !== null ? viewOf(actor, transcript, actors) : transcript;
    const answer = await conversation.ask(view ? view(history, episode.context) : history, options, actor);
    if (!answer.reply) return answer.limit;
    const message = addressedTo(actor, answer.reply.message);
    if (answer.limit) {
      // `score` is given only the completion, so the mark tells it not to step a reply that this rollout did not.
      const finish_reason = answer.limit === CONTENT_FILTER ? CONTENT_FILTER : "length";
      episode.add([replays ? { ...message, finish_reason } : message]);
      return answer.limit;
    }
    episode.add([message]);
    if (!step) return "completed";

    const { stop, reward } = await rollout.runHook("step", () => episode.step(message));
    answer.step.reward = reward;
    if (stop !== null) return stop;
  }
  return MAX_TURNS_REACHED;
}
