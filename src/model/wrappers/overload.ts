import type { Caller } from "../../records/call.js";
import type { Wrapper } from "../model-call.js";

/** Tells a caller that adapts how many rollouts it runs when a model call is first turned away. */
export function withOverloadNotice(caller: Caller): Wrapper {
  return (next) => async (request, context) => {
    const outcome = await next(request, context);
    if (outcome.kind !== "reply" && outcome.overloaded && !context.retry && !context.isProbe)
      caller.notify({ kind: "overload" });
    return outcome;
  };
}
