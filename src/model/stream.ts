import { createParser } from "eventsource-parser";
import { isObject, type Json, type JsonObject, tryParseJson } from "../core/json.js";

/** The chunks of a server-sent event stream, or undefined if one is not JSON. */
export function parseEvents(text: string): { chunks: Json[]; done: boolean } | undefined {
  const events: string[] = [];
  createParser({ onEvent: ({ data }) => events.push(data) }).feed(`${text}\n\n`);
  const chunks = events.filter((data) => data !== "[DONE]" && data !== "").map(tryParseJson);
  return chunks.every((chunk) => chunk !== undefined) ? { chunks, done: events.includes("[DONE]") } : undefined;
}

/** Folds a stream's chunks into the reply that the server would have sent at once, or into its error. */
export function joinChunks(chunks: readonly Json[], done: boolean): JsonObject {
  const message: JsonObject = {};
  const choice: JsonObject = {};
  const reply: JsonObject = {};
  const calls = new Map<Json, { id: string; function: JsonObject }>();
  const logprobs: JsonObject = {};
  let sawChoice = false;

  for (const chunk of chunks) {
    if (!isObject(chunk)) continue;
    if (chunk.error || chunk.object === "error") return chunk;
    if (chunk.usage) reply.usage = chunk.usage;
    if (chunk.prompt_token_ids) reply.prompt_token_ids = chunk.prompt_token_ids;
    const part = Array.isArray(chunk.choices) ? chunk.choices[0] : undefined;
    if (!isObject(part)) continue;
    if (part.error) return { error: part.error };
    sawChoice = true;
    if (part.finish_reason) choice.finish_reason = part.finish_reason;
    if (part.prompt_token_ids) choice.prompt_token_ids = part.prompt_token_ids;
    append(choice, part, ["token_ids", "response_token_ids"]);
    if (isObject(part.logprobs)) append(logprobs, part.logprobs, ["content"]);
    if (!isObject(part.delta)) continue;
    append(message, part.delta, ["content", "refusal", "reasoning", "reasoning_content", "reasoning_details"]);
    for (const delta of Array.isArray(part.delta.tool_calls) ? part.delta.tool_calls : []) {
      if (!isObject(delta)) continue;
      // Some servers number no calls: a new id then starts one, and a bare piece continues the last.
      const key = delta.index ?? (delta.id || [...calls.keys()].at(-1) || 0);
      const call = calls.get(key) ?? { id: "", function: {} };
      calls.set(key, call);
      if (typeof delta.id === "string") call.id ||= delta.id;
      if (!isObject(delta.function)) continue;
      call.function.name ||= delta.function.name ?? "";
      append(call.function, delta.function, ["arguments"]);
    }
  }

  if (!done && !choice.finish_reason) return { error: { message: "The stream ended before the reply did." } };
  if (calls.size > 0) message.tool_calls = [...calls.values()];
  return { ...reply, choices: sawChoice ? [{ ...choice, message, logprobs }] : [] };
}

function append(whole: JsonObject, delta: JsonObject, keys: readonly string[]): void {
  for (const key of keys) {
    const [before, added] = [whole[key], delta[key]];
    if (added === undefined || added === null) continue;
    if (typeof before === "string" && typeof added === "string") whole[key] = before + added;
    else if (Array.isArray(before) && Array.isArray(added)) for (const item of added) before.push(item);
    else whole[key] = added;
  }
}
