import { extendsHistory, rebuildCalls } from "../../records/actors.js";
import type { Message } from "../../records/messages.js";
import type { ActorOutcome, RolloutResult } from "../../records/result.js";

/**
 * Turns a rollout into conversations to fine-tune on. Each is what the model really saw, and ends with its own reply.
 * A rollout gives one conversation for each actor, and one more each time that a history was rewritten. A rollout
 * that failed or was cut short gives none.
 */
export function toConversations(
  { prompt, completion, trajectory, tools, error, is_truncated, actors }: RolloutResult,
  keepsActor: (outcome: ActorOutcome) => boolean,
): object[] {
  if (error || is_truncated) return [];
  const histories: Message[][] = [];
  /** Where each actor's latest history is among them. */
  const places = new Map<string | null, number>();
  for (const { step, before, sent } of rebuildCalls(prompt, trajectory)) {
    const outcome = step.actor === null ? undefined : actors?.[step.actor];
    if (outcome && !keepsActor(outcome)) continue;
    const continued = before && extendsHistory(before, step) ? places.get(step.actor) : undefined;
    const place = continued ?? histories.length;
    histories[place] = [...sent, step.reply];
    places.set(step.actor, place);
  }
  // A completion that was only scored has no steps.
  const lastReply = completion.findLastIndex(({ role }) => role === "assistant");
  if (trajectory.length === 0 && lastReply >= 0) histories.push([...prompt, ...completion.slice(0, lastReply + 1)]);
  return histories.map((messages) => ({ messages, ...(tools?.length && { tools }) }));
}
