// Turns an assistant's message from the AI SDK's form into that of chat completions, and back.
import { isObject, type JsonObject, toJson, tryParseJson } from "../../core/json.js";
import { type Message, type ToolCall, textOf } from "../../records/messages.js";
import type { Part } from "./specification.js";

/**
 * Providers sign or number the parts of a reply, and want them back in order. The parts are saved in the message's
 * `reasoning_details`, as an entry of this type, so that they outlast a worker and are part of a saved run.
 */
const SAVED_PARTS = "ai-sdk.content";
const REASONING_TYPES = new Set(["reasoning", "reasoning-file", "custom"]);

/** Turns a reply's content into a chat message. */
export function toAssistantMessage(content: unknown): JsonObject {
  const parts = partsIn(content).filter(belongsInMessage);
  const calls = ofType(parts, "tool-call").map(toToolCall);
  const text = joinText(parts, "text");
  const message: JsonObject = { role: "assistant", content: text === "" && calls.length > 0 ? null : text };
  if (calls.length > 0) message.tool_calls = calls;
  if (ofType(parts, "reasoning").length > 0) message.reasoning_content = joinText(parts, "reasoning");
  if (parts.some(hasMetadata)) {
    message.reasoning_details = [{ type: SAVED_PARTS, parts: toJson(parts.map(withBase64Data), "The model's reply") }];
  }
  return message;
}

/** A tool that the provider ran itself is not one for the environment to run. */
function belongsInMessage({ type, providerExecuted }: Part): boolean {
  return type === "text" || REASONING_TYPES.has(type) || (type === "tool-call" && !providerExecuted);
}

function toToolCall({ toolCallId, toolName, input }: Part): JsonObject {
  const text = typeof input === "string" ? input : JSON.stringify(input ?? {});
  return { id: String(toolCallId ?? ""), type: "function", function: { name: String(toolName), arguments: text } };
}

function hasMetadata({ providerMetadata }: Part): boolean {
  return isObject(providerMetadata) && Object.keys(providerMetadata).length > 0;
}

function withBase64Data(part: Part): Part {
  const bytes = isObject(part.data) && part.data.data;
  if (!(bytes instanceof Uint8Array)) return part;
  return { ...part, data: { type: "data", data: Buffer.from(bytes).toString("base64") } };
}

/** Turns a chat message into the content of a prompt's assistant message. */
export function assistantParts(message: Message): Part[] {
  const text = textOf(message) || (message.refusal ?? "");
  const calls = message.tool_calls ?? [];
  const saved = savedParts(message);
  if (saved.length > 0 && isUnedited(saved, text, calls)) return restoreParts(saved, calls);

  // An environment has written or edited the message, so only its reasoning can keep its signatures.
  const reasoning = saved.length > 0 ? saved.filter(({ type }) => REASONING_TYPES.has(type)) : plainReasoning(message);
  const textParts = text === "" ? [] : [{ type: "text", text }];
  return [...reasoning, ...textParts, ...calls.map(callPart)];
}

function savedParts({ reasoning_details }: Message): Part[] {
  const [entry] = ofType(partsIn(reasoning_details), SAVED_PARTS);
  return partsIn(entry?.parts).map(({ providerMetadata, ...part }) => ({ ...part, providerOptions: providerMetadata }));
}

function isUnedited(saved: readonly Part[], text: string, calls: readonly ToolCall[]): boolean {
  const savedCalls = ofType(saved, "tool-call");
  const hasSameCalls =
    savedCalls.length === calls.length && savedCalls.every(({ toolName }, at) => toolName === calls[at]?.function.name);
  return hasSameCalls && joinText(saved, "text") === text;
}

/** Tool calls take their ids and arguments from the message, because its tool results refer to those. */
function restoreParts(saved: readonly Part[], calls: readonly ToolCall[]): Part[] {
  const savedCalls = ofType(saved, "tool-call");
  return saved.flatMap((part) => {
    const call = calls[savedCalls.indexOf(part)];
    if (call) return { ...callPart(call), providerOptions: part.providerOptions };
    const isEmpty = part.type === "text" && part.text === "" && !part.providerOptions;
    return isEmpty ? [] : part;
  });
}

function plainReasoning({ reasoning_content, reasoning }: Message): Part[] {
  const text = reasoning_content ?? reasoning;
  return text ? [{ type: "reasoning", text }] : [];
}

function callPart({ id, function: { name, arguments: text } }: ToolCall): Part {
  // Providers take only an object. The tool's result has already told the model that its arguments were broken.
  const input = tryParseJson(text);
  return { type: "tool-call", toolCallId: id, toolName: name, input: isObject(input) ? input : {} };
}

function partsIn(list: unknown): Part[] {
  return Array.isArray(list)
    ? list.filter((part): part is Part => isObject(part) && typeof part.type === "string")
    : [];
}

function ofType(parts: readonly Part[], type: string): Part[] {
  return parts.filter((part) => part.type === type);
}

function joinText(parts: readonly Part[], type: string): string {
  return ofType(parts, type)
    .map(({ text }) => text ?? "")
    .join("");
}
