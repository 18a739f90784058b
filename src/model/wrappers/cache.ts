import type { Wrapper } from "../model-call.js";

/** Answers from the rollout's reply cache where it can. Such a call never reaches the server, and waits for nothing. */
export function withCache(role: string): Wrapper {
  return (next) => async (request, context) => {
    if (!context.cache?.replies.covers(role)) return next(request, context);
    const { replies, onKey } = context.cache;
    const key = replies.nextKey(role, request);
    // An earlier attempt at this rollout may have filled the entry, and then this run has paid for the reply.
    const reply = context.saved?.replies.has(context.saved.call) ? undefined : replies.read(key, request);
    onKey(key, reply !== undefined);
    if (reply) return { kind: "reply", reply };
    const outcome = await next(request, context);
    if (outcome.kind === "reply") replies.write(key, request, outcome.reply);
    return outcome;
  };
}
