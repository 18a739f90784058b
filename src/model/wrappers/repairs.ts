import { hasBrokenArguments, withoutBrokenArguments } from "../broken-arguments.js";
import type { Failure, Room } from "../failures/failure.js";
import { replyLimitOf } from "../failures/room.js";
import type { RequestBody, Wrapper } from "../model-call.js";
import type { ServerMemory } from "../server-memory.js";

/** This is enough to rename the limit, mend the history, and then lower the limit three times. */
const MAX_REPAIRS = 5;
const NAMES_THE_LIMIT = /max_(\w+_)?tokens/;

/** Sends a request again in a form that the server takes, where its refusal says which. Records keep the first form. */
export function withRepairs(memory: ServerMemory): Wrapper {
  return (next) => async (original, context) => {
    let request = withKnownRepairs(original, memory);
    let outcome = await next(request, context);
    for (let repairs = 0; outcome.kind !== "reply" && repairs < MAX_REPAIRS; repairs++) {
      const failure: Failure = outcome;
      const repaired = repair(request, failure, memory);
      if (!repaired) break;
      const hasMendedHistory = repaired.messages !== request.messages;
      request = repaired;
      outcome = await next(request, context);
      if (hasMendedHistory && outcome.kind === "reply") memory.refusesBrokenArguments = true;
      // The room that is left may be less than the least that the server takes, and then the context is full after all.
      if (failure.kind === "overflow" && outcome.kind === "rejected" && NAMES_THE_LIMIT.test(outcome.detail)) {
        return failure;
      }
    }
    return outcome;
  };
}

function withKnownRepairs(request: RequestBody, memory: ServerMemory): RequestBody {
  const renamed = memory.wantsMaxCompletionTokens ? withMaxCompletionTokens(request) : request;
  return memory.refusesBrokenArguments ? withoutBrokenArguments(renamed) : renamed;
}

/** Undefined if no change to the request would help. */
function repair(request: RequestBody, failure: Failure, memory: ServerMemory): RequestBody | undefined {
  if (failure.kind === "renamed" && request.max_tokens !== undefined) {
    memory.wantsMaxCompletionTokens = true;
    return withMaxCompletionTokens(request);
  }
  if (failure.room !== undefined) return withinRoom(request, failure.room);
  // Each server words this refusal differently, and most give only their JSON parser's message.
  const mayBeTheHistory =
    failure.kind === "rejected" || (failure.kind === "transient" && failure.verdict?.blame === "request");
  return mayBeTheHistory && hasBrokenArguments(request) ? withoutBrokenArguments(request) : undefined;
}

function withMaxCompletionTokens(request: RequestBody): RequestBody {
  if (request.max_tokens === undefined) return request;
  return { ...request, max_tokens: undefined, max_completion_tokens: request.max_tokens };
}

function withinRoom(request: RequestBody, room: Room): RequestBody | undefined {
  const limit = replyLimitOf(request);
  const unlimited = { ...request, max_tokens: undefined, max_completion_tokens: undefined };
  // The room is less than the limit was, so the reply keeps to the limit without being told.
  if (room === "unstated") return limit === undefined ? undefined : unlimited;
  if (room < 1 || (limit !== undefined && room >= limit)) return undefined;
  const name = typeof request.max_completion_tokens === "number" ? "max_completion_tokens" : "max_tokens";
  return { ...unlimited, [name]: room };
}
