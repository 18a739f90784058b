// Many servers parse the arguments of every tool call in a history, and refuse the request if the model once wrote any badly.
import { isObject, tryParseJson } from "../core/json.js";
import type { RequestBody } from "./request-body.js";

export function hasBrokenArguments({ messages }: RequestBody): boolean {
  return messages.some((message) => toolCallsOf(message).some(isBroken));
}

/** Copies a request, with `{}` for such arguments. The tool's result has already told the model what was wrong. */
export function withoutBrokenArguments(request: RequestBody): RequestBody {
  const messages = request.messages.map((message) => {
    const calls = toolCallsOf(message);
    if (!isObject(message) || !calls.some(isBroken)) return message;
    const tool_calls = calls.map((call) =>
      isBroken(call) ? { ...call, function: { ...call.function, arguments: "{}" } } : call,
    );
    return { ...message, tool_calls };
  });
  return { ...request, messages };
}

function toolCallsOf(message: unknown): unknown[] {
  return isObject(message) && Array.isArray(message.tool_calls) ? message.tool_calls : [];
}

function isBroken(call: unknown): call is { function: object } {
  if (!isObject(call) || !isObject(call.function)) return false;
  const text = call.function.arguments;
  return typeof text === "string" && !isObject(tryParseJson(text));
}
