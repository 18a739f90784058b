import { RollpoolError } from "../core/errors.js";
import { isObject, type Json, type JsonObject, toJson } from "../core/json.js";
import { option, words } from "../core/wording.js";
import { isFiltered } from "../records/finish-reason.js";
import { type Message, type ToolCall, textOf } from "../records/messages.js";
import type { Usage } from "../records/result.js";
import { withoutExtraEncoding } from "./encoded-arguments.js";
import { readUsage } from "./usage.js";

export interface ModelReply {
  message: Message & { content: string | null };
  finishReason: string | null;
  usage: Usage | null;
  /** The reply and its first choice as the server sent them. Token ids are read from these only if they were asked for. */
  body: JsonObject;
  choice: JsonObject;
  /** In a feed, the policy's version when the request that got this reply was sent. */
  policyVersion?: number;
}

/**
 * Reads a reply, and fills in what the server left out. `sent` is the choice's message.
 * `turn` is part of each tool call id that has to be made up, so that no id occurs twice in a conversation.
 */
export function readReply(body: JsonObject, choice: JsonObject, sent: JsonObject, turn: number): ModelReply {
  const calls = Array.isArray(sent.tool_calls) ? readToolCalls(sent.tool_calls, turn) : [];
  const content = readContent(sent.content) ?? (calls.length > 0 ? null : "");
  const message: ModelReply["message"] = { role: "assistant", content };
  if (calls.length > 0) message.tool_calls = calls;
  if (typeof sent.refusal === "string" && sent.refusal !== "") message.refusal = sent.refusal;
  // Reasoning stays under the name that it came with, even when empty, because some servers need it back next turn.
  if (typeof sent.reasoning === "string") message.reasoning = sent.reasoning;
  if (typeof sent.reasoning_content === "string") message.reasoning_content = sent.reasoning_content;
  if (sent.reasoning_details) message.reasoning_details = toJson(sent.reasoning_details, "reasoning_details");
  return { message, finishReason: readFinishReason(choice), usage: readUsage(body.usage), body, choice };
}

export function readFinishReason({ finish_reason, native_finish_reason }: JsonObject): string | null {
  // OpenRouter gives the provider's own reason beside its translation, which does not know every name of a filter.
  const reason = isFiltered(native_finish_reason) && !isFiltered(finish_reason) ? native_finish_reason : finish_reason;
  return typeof reason === "string" && reason !== "" ? reason : null;
}

/** Returns the text of a message's content, which is a string or a list of parts. */
export function readContent(content: Json | undefined): string | null {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return null;
  return content.map((part) => (isObject(part) && typeof part.text === "string" ? part.text : "")).join("");
}

function readToolCalls(sent: readonly Json[], turn: number): ToolCall[] {
  const usedIds = new Set<string>();
  return sent.map((call, index) => {
    const { id: givenId, function: called, extra_content } = isObject(call) ? call : {};
    const { name, arguments: args } = isObject(called) ? called : {};
    const isUsableId = typeof givenId === "string" && givenId !== "" && !usedIds.has(givenId);
    const id = isUsableId ? givenId : `call_${turn}_${index}`;
    usedIds.add(id);
    // Gemini signs its calls in `extra_content`, and refuses a history in which that is missing.
    const signed = extra_content ? { extra_content: toJson(extra_content, "extra_content") } : undefined;
    return {
      id,
      type: "function",
      function: { name: typeof name === "string" ? name : "", arguments: readArguments(args) },
      ...signed,
    };
  });
}

/** Returns a tool call's arguments as JSON text, although some servers send them as an object. */
function readArguments(args: Json | undefined): string {
  if (typeof args === "string") return withoutExtraEncoding(args);
  return JSON.stringify(toJson(args ?? {}, "A tool call's arguments"));
}

export interface ReplyTokens {
  promptIds: number[];
  completionIds: number[];
  logprobs: number[];
}

/** Reads the token ids and their logprobs. vLLM and SGLang take the same flag, but put the ids in different places. */
export function readTokens({ body, choice }: ModelReply): ReplyTokens {
  const promptIds = body.prompt_token_ids ?? choice.prompt_token_ids;
  const completionIds = choice.token_ids ?? choice.response_token_ids;
  if (!isIdList(promptIds) || !isIdList(completionIds)) {
    throw new RollpoolError(
      "MODEL_ERROR",
      words`${option("returnTokens")} is on, but the server sent no token ids. It must support return_token_ids, as vLLM and SGLang do and llama.cpp does not.`,
    );
  }
  const entries = isObject(choice.logprobs) && Array.isArray(choice.logprobs.content) ? choice.logprobs.content : [];
  const logprobs: number[] = [];
  for (const entry of entries) {
    if (isObject(entry) && typeof entry.logprob === "number" && Number.isFinite(entry.logprob)) {
      logprobs.push(entry.logprob);
    }
  }
  if (logprobs.length !== completionIds.length || logprobs.length !== entries.length) {
    const sent = `${completionIds.length} completion token ids and ${logprobs.length} logprobs`;
    throw new RollpoolError("MODEL_ERROR", `The server sent ${sent}; there must be one of each for every token.`);
  }
  return { promptIds, completionIds, logprobs };
}

/** Token ids are stored as 32-bit integers, so each must be one. */
function isIdList(value: Json | undefined): value is number[] {
  return Array.isArray(value) && value.every((id) => typeof id === "number" && (id | 0) === id);
}

/** A reply that a result holds, as if its server had just given it. */
export function recordedReply(saved: Message, finishReason: string | null, usage: Usage | null): ModelReply {
  const message = { ...saved, content: saved.content === null ? null : textOf(saved) };
  return { message, finishReason, usage, body: { object: "chat.completion" }, choice: { index: 0 } };
}
