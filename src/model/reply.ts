import { RollpoolError } from "../core/errors.js";
import { isObject, type Json, type JsonObject, toJson } from "../core/json.js";
import { option, words } from "../core/wording.js";
import type { Message, ToolCall } from "../records/messages.js";
import type { Usage } from "../records/result.js";
import { readUsage } from "./usage.js";

export interface ModelReply {
  message: Message & { content: string | null };
  finishReason: string | null;
  usage: Usage | null;
  /** The server's own reply and first choice, for what is read only on request. */
  body: JsonObject;
  choice: JsonObject;
}

/** Reads a reply leniently. `turn` keeps made-up tool call ids apart within a conversation. */
export function readReply(body: JsonObject, choice: JsonObject, sent: JsonObject, turn: number): ModelReply {
  const calls = Array.isArray(sent.tool_calls) ? readToolCalls(sent.tool_calls, turn) : [];
  const content = readContent(sent.content) ?? (calls.length > 0 ? null : "");
  const message: ModelReply["message"] = { role: "assistant", content };
  if (calls.length > 0) message.tool_calls = calls;
  if (typeof sent.refusal === "string" && sent.refusal !== "") message.refusal = sent.refusal;
  // Reasoning keeps the name it came under, even when empty: some servers need it back on the next turn.
  if (typeof sent.reasoning === "string") message.reasoning = sent.reasoning;
  if (typeof sent.reasoning_content === "string") message.reasoning_content = sent.reasoning_content;
  if (sent.reasoning_details) message.reasoning_details = toJson(sent.reasoning_details, "reasoning_details");
  const finishReason = typeof choice.finish_reason === "string" && choice.finish_reason ? choice.finish_reason : null;
  return { message, finishReason, usage: readUsage(body.usage), body, choice };
}

function readContent(content: Json | undefined): string | null {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return null;
  return content.map((part) => (isObject(part) && typeof part.text === "string" ? part.text : "")).join("");
}

function readToolCalls(sent: readonly Json[], turn: number): ToolCall[] {
  const seen = new Set<string>();
  return sent.map((call, index) => {
    const { id: given, function: called, extra_content } = isObject(call) ? call : {};
    const { name, arguments: args } = isObject(called) ? called : {};
    const id = typeof given === "string" && given !== "" && !seen.has(given) ? given : `call_${turn}_${index}`;
    seen.add(id);
    const text = typeof args === "string" ? args : JSON.stringify(toJson(args ?? {}, "A tool call's arguments"));
    // Gemini signs its calls in `extra_content`, and wants that back.
    const signed = extra_content ? { extra_content: toJson(extra_content, "extra_content") } : undefined;
    return {
      id,
      type: "function",
      function: { name: typeof name === "string" ? name : "", arguments: text },
      ...signed,
    };
  });
}

export interface ReplyTokens {
  promptIds: number[];
  completionIds: number[];
  logprobs: number[];
}

/** vLLM and SGLang take the same flag, and put the ids in different places. */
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
    if (isObject(entry) && typeof entry.logprob === "number" && Number.isFinite(entry.logprob))
      logprobs.push(entry.logprob);
  }
  if (logprobs.length !== completionIds.length || logprobs.length !== entries.length) {
    const sent = `${completionIds.length} completion token ids and ${logprobs.length} logprobs`;
    throw new RollpoolError("MODEL_ERROR", `The server sent ${sent}; there must be one of each for every token.`);
  }
  return { promptIds, completionIds, logprobs };
}

function isIdList(value: Json | undefined): value is number[] {
  return Array.isArray(value) && value.every((id) => typeof id === "number" && (id | 0) === id);
}
