import { RollpoolError } from "../core/errors.js";
import { checkActor } from "../env/kinds/actors.js";
import { seenBy } from "../records/actors.js";
import type { Message } from "../records/messages.js";

/** What the policy is sent of the whole transcript when it is this actor's turn. */
export function viewOf(actor: string, history: readonly Message[], actors: readonly string[]): Message[] {
  // A misspelt name would otherwise hide a message from everyone.
  for (const message of history) checkActor(message.actor ?? actor, actors, "A message is for the actor");
  const view: Message[] = [];
  for (const message of seenBy(actor, history)) {
    const last = view.at(-1);
    // An actor hears of its own move and then of the others', and some chat templates refuse two user messages in a row.
    if (last && isPlainUserText(last) && isPlainUserText(message)) {
      view[view.length - 1] = { role: "user", content: `${last.content}\n\n${message.content}` };
    } else {
      view.push(message);
    }
  }
  if (view.length === 0 || view.at(-1)?.role === "assistant") {
    throw new RollpoolError(
      "ENV_ERROR",
      `It is the turn of "${actor}", who has been sent nothing to answer. Address a message to that actor, or to all.`,
    );
  }
  return view;
}

function isPlainUserText(message: Message): boolean {
  return message.role === "user" && typeof message.content === "string" && Object.keys(message).length === 2;
}
