import type { RequestBody, Wrapper } from "../model-call.js";
import type { ServerMemory } from "../server-memory.js";

/** Sends a request again in a form that the server takes, where its refusal says which. */
export function withRepairs(memory: ServerMemory): Wrapper {
  return (next) => async (request, context) => {
    if (!("max_tokens" in request)) return next(request, context);
    if (!memory.wantsMaxCompletionTokens) {
      const outcome = await next(request, context);
      if (outcome.kind !== "renamed") return outcome;
      memory.wantsMaxCompletionTokens = true;
    }
    return next(withMaxCompletionTokens(request), context);
  };
}

function withMaxCompletionTokens(request: RequestBody): RequestBody {
  return { ...request, max_tokens: undefined, max_completion_tokens: request.max_tokens };
}
