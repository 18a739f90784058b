import type { Wrapper } from "../model-call.js";

/** Answers with the reply that an earlier attempt at the rollout got for the same request, and saves each new one. */
export function withSavedReplies(model: string): Wrapper {
  return (next) => (request, context) => {
    const { saved } = context;
    if (!saved) return next(request, context);
    const { replies, call } = saved;
    const reply = replies.take(call);
    if (reply) return Promise.resolve({ kind: "reply", reply });
    return next(request, context).then((outcome) => {
      const isRolesModel = request.model === model;
      if (outcome.kind === "reply") replies.add({ call, reply: outcome.reply, isRolesModel });
      else replies.abandon(call);
      return outcome;
    });
  };
}
