import type { Wrapper } from "../model-call.js";

/** Notes the policy's version as each try is sent, since a call may wait through a weight update for its turn or a retry. */
export const withPolicyVersion: Wrapper = (next) => (request, context) => {
  const version = context.policyVersion?.();
  if (version === undefined) return next(request, context);
  return next(request, context).then((outcome) => {
    if (outcome.kind === "reply") outcome.reply.policyVersion = version;
    return outcome;
  });
};
