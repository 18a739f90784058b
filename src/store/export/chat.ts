import type { Message } from "../../records/messages.js";
import type { RolloutResult } from "../../records/result.js";

/**
 * A rollout as conversations to fine-tune on: what the model really saw, ending with its own last reply. That is one,
 * unless its history was rewritten. A rollout that failed or was cut short teaches nothing, and gives none.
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
    const continues = at > 0 && goesOn(context, kept_messages, messages);
    context = [...context.slice(0, kept_messages), ...messages, reply];
    if (continues) histories.pop();
    histories.push(context);
  }
  // A completion that was only scored has no steps.
  const lastReply = completion.findLastIndex(({ role }) => role === "assistant");
  if (trajectory.length === 0 && lastReply >= 0) histories.push([...prompt, ...completion.slice(0, lastReply + 1)]);
  return histories.map((messages) => ({ messages, ...(tools?.length && { tools }) }));
}

/** An SDK may send the last reply back with keys of its own, which rewrites nothing. */
function goesOn(context: readonly Message[], kept: number, [first]: readonly Message[]): boolean {
  const last = context.at(-1);
  return (
    kept === context.length ||
    (kept === context.length - 1 && first?.role === "assistant" && (first.content ?? "") === (last?.content ?? ""))
  );
}
