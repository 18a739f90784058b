import type { Message } from "../../records/messages.js";
import type { RolloutResult } from "../../records/result.js";

/**
 * Turns a rollout into conversations to fine-tune on. Each is what the model really saw, and ends with its own reply.
 * A rollout gives one conversation, and one more each time that its history was rewritten. A rollout that failed or
 * was cut short gives none.
 */
export function toConversations({
  prompt,
  completion,
  trajectory,
  tools,
  error,
  is_truncated,
}: RolloutResult): object[] {
  if (error || is_truncated) return [];
  const histories: Message[][] = [];
  let context = prompt;
  for (const [at, { kept_messages, messages, reply }] of trajectory.entries()) {
    const continues = at > 0 && extendsHistory(context, kept_messages, messages);
    context = [...context.slice(0, kept_messages), ...messages, reply];
    if (continues) histories.pop();
    histories.push(context);
  }
  // A completion that was only scored has no steps.
  const lastReply = completion.findLastIndex(({ role }) => role === "assistant");
  if (trajectory.length === 0 && lastReply >= 0) histories.push([...prompt, ...completion.slice(0, lastReply + 1)]);
  return histories.map((messages) => ({ messages, ...(tools?.length && { tools }) }));
}

/** Whether a step only adds to the history. An SDK may send the last reply back with keys of its own, which counts. */
function extendsHistory(context: readonly Message[], kept: number, [first]: readonly Message[]): boolean {
  if (kept === context.length) return true;
  const replacesLastReply = kept === context.length - 1 && first?.role === "assistant";
  return replacesLastReply && (first.content ?? "") === (context.at(-1)?.content ?? "");
}
