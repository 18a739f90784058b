// Turns a streamed reply into the reply that the server would have sent at once, so that one reader serves both.
import { createParser } from "eventsource-parser";
import { isObject, type Json, type JsonObject, tryParseJson } from "../core/json.js";
import { readContent } from "./reply.js";
import { joinReasoningDetails } from "./stream-parts/reasoning-details.js";
import { joinToolCalls } from "./stream-parts/tool-calls.js";

const END_OF_STREAM = "[DONE]";

// A chunk holds the whole value of each of these fields, and a later value replaces an earlier one.
const WHOLE_IN_REPLY = ["id", "created", "model", "service_tier", "system_fingerprint", "usage", "prompt_token_ids"];
const WHOLE_IN_CHOICE = ["native_finish_reason", "prompt_token_ids"];
const WHOLE_IN_MESSAGE = ["role"];

// A chunk holds the next piece of each of these fields.
const PIECES_IN_CHOICE = ["token_ids", "response_token_ids"];
const PIECES_IN_LOGPROBS = ["content", "refusal"];
const PIECES_IN_MESSAGE = ["refusal", "reasoning", "reasoning_content", "reasoning_details", "tool_calls"];

/** Returns the chunks of a server-sent event stream, or undefined if one of them is not JSON. */
export function parseEvents(text: string): { chunks: Json[]; done: boolean } | undefined {
  const events: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(data) });
  // The blank line ends a last event that the server left open.
  parser.feed(`${text}\n\n`);
  const chunks = events.filter((data) => data !== END_OF_STREAM && data !== "").map(tryParseJson);
  if (!chunks.every((chunk) => chunk !== undefined)) return undefined;
  return { chunks, done: events.includes(END_OF_STREAM) };
}

/** Joins a stream's chunks into a reply, or returns the error among them. `done` says that the stream marked its end. */
export function joinChunks(chunks: readonly Json[], done: boolean): JsonObject {
  const reply: JsonObject = {};
  const choices: JsonObject[] = [];
  for (const chunk of chunks) {
    if (!isObject(chunk)) continue;
    if (chunk.error || chunk.object === "error") return chunk;
    replaceFields(reply, chunk, WHOLE_IN_REPLY);
    const choice = Array.isArray(chunk.choices) ? chunk.choices[0] : undefined;
    if (!isObject(choice)) continue;
    if (choice.error) return { error: choice.error };
    choices.push(choice);
  }

  const choice = joinChoices(choices);
  if (!done && !choice.finish_reason) return { error: { message: "The stream ended before the reply did." } };
  return { ...reply, choices: choices.length > 0 ? [choice] : [] };
}

function joinChoices(pieces: readonly JsonObject[]): JsonObject {
  const choice: JsonObject = { index: 0 };
  const logprobs: JsonObject = {};
  const deltas: JsonObject[] = [];
  for (const piece of pieces) {
    // A gateway may close with a plain "stop" of its own, which must not hide that the reply was cut off or filtered.
    const hidesReason = piece.finish_reason === "stop" && choice.finish_reason !== undefined;
    if (piece.finish_reason && !hidesReason) choice.finish_reason = piece.finish_reason;
    replaceFields(choice, piece, WHOLE_IN_CHOICE);
    appendFields(choice, piece, PIECES_IN_CHOICE);
    if (isObject(piece.logprobs)) appendFields(logprobs, piece.logprobs, PIECES_IN_LOGPROBS);
    if (isObject(piece.delta)) deltas.push(piece.delta);
  }
  return { ...choice, message: joinDeltas(deltas), logprobs };
}

function joinDeltas(deltas: readonly JsonObject[]): JsonObject {
  const joined: JsonObject = {};
  for (const delta of deltas) {
    replaceFields(joined, delta, WHOLE_IN_MESSAGE);
    appendFields(joined, delta, PIECES_IN_MESSAGE);
  }

  const { tool_calls, reasoning_details, ...message } = joined;
  const calls = Array.isArray(tool_calls) ? joinToolCalls(tool_calls) : [];
  if (calls.length > 0) message.tool_calls = calls;
  if (deltas.some((delta) => delta.content !== undefined)) message.content = joinContent(deltas, calls.length > 0);
  if (Array.isArray(reasoning_details)) {
    // OpenRouter puts an empty list in the chunks that have no reasoning.
    if (reasoning_details.length > 0) message.reasoning_details = joinReasoningDetails(reasoning_details);
  } else if (reasoning_details) {
    message.reasoning_details = reasoning_details;
  }
  return message;
}

/** Content may be a list of parts in one chunk and a string in the next. */
function joinContent(deltas: readonly JsonObject[], hasToolCalls: boolean): string | null {
  // Servers announce the role with empty content, even for a reply that has only tool calls and so has null content.
  const isPlaceholder = (delta: JsonObject): boolean => hasToolCalls && Boolean(delta.role) && delta.content === "";
  const texts = deltas.filter((delta) => !isPlaceholder(delta)).flatMap((delta) => readContent(delta.content) ?? []);
  return texts.length > 0 ? texts.join("") : null;
}

function replaceFields(whole: JsonObject, piece: JsonObject, fields: readonly string[]): void {
  for (const field of fields) {
    const value = piece[field];
    if (value) whole[field] = value;
  }
}

function appendFields(whole: JsonObject, piece: JsonObject, fields: readonly string[]): void {
  for (const field of fields) {
    const before = whole[field];
    const added = piece[field];
    if (added === undefined || added === null) continue;
    if (typeof before === "string" && typeof added === "string") {
      whole[field] = before + added;
    } else if (Array.isArray(before) && Array.isArray(added)) {
      // A list of token ids can be too long to spread into the arguments of one call.
      for (const item of added) before.push(item);
    } else {
      // A list is copied, because later pieces are added to it.
      whole[field] = Array.isArray(added) ? [...added] : added;
    }
  }
}
