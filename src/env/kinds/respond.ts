import { RollpoolError } from "../../core/errors.js";
import type { RunContext } from "../../records/context.js";
import { toMessages } from "../../records/messages.js";
import type { Turn, TurnResult } from "../definition.js";

export type Respond = (context: RunContext) => unknown;

/** Answers a reply with what the environment's `respond` hook returns. */
export async function respondTo(respond: Respond, turn: Turn): Promise<TurnResult> {
  const returned = await respond(turn.context);
  const stopped = turn.stopped();
  const response = stopped ? stopped.last : returned;
  if (response !== undefined && response !== null) {
    turn.say(toMessages(response, "user", "What respond returns", turn.limits.maxDepth));
  } else if (!stopped) {
    throw new RollpoolError("ENV_ERROR", "respond returned nothing. Return text, messages or context.stop().");
  }
  return { stop: stopped ? "env_stopped" : null };
}
