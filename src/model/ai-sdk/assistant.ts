import { isObject, type JsonObject, toJson, tryParseJson } from "../../core/json.js";
import { type Message, type ToolCall, textOf } from "../../records/messages.js";
import type { Part } from "./specification.js";

/**
 * Providers sign or number the parts of a reply, and want them back in order. Such parts ride in the message's
 * `reasoning_details`, so that they outlast a worker, a saved run and this process.
 */
const KEPT = "ai-sdk.content";
const REASONING = new Set(["reasoning", "reasoning-file", "custom"]);

/** A reply's content as an OpenAI message. */
export function toAssistantMessage(content: unknown): JsonObject {
  const parts = partsIn(content).filter(
    ({ type, providerExecuted }) =>
      type === "text" || REASONING.has(type) || (type === "tool-call" && !providerExecuted),
  );
  const calls = ofType(parts, "tool-call").map(({ toolCallId, toolName, input }) => ({
    id: String(toolCallId ?? ""),
    type: "function",
    function: { name: String(toolName), arguments: typeof input === "string" ? input : JSON.stringify(input ?? {}) },
  }));
  const message: JsonObject = { role: "assistant", content: joinText(parts, "text") || (calls.length > 0 ? null : "") };
  if (calls.length > 0) message.tool_calls = calls;
  if (ofType(parts, "reasoning").length > 0) message.reasoning_content = joinText(parts, "reasoning");
  if (parts.some(({ providerMetadata }) => isObject(providerMetadata) && Object.keys(providerMetadata).length > 0))
    message.reasoning_details = [{ type: KEPT, parts: toJson(parts.map(inBase64), "The model's reply") }];
  return message;
}

function inBase64(part: Part): Part {
  const bytes = isObject(part.data) && part.data.data;
  if (!(bytes instanceof Uint8Array)) return part;
  return { ...part, data: { type: "data", data: Buffer.from(bytes).toString("base64") } };
}

/** An OpenAI message as the content of a prompt's assistant message. */
export function assistantParts(message: Message): Part[] {
  const text = textOf(message) || (message.refusal ?? "");
  const calls = message.tool_calls ?? [];
  const kept = keptParts(message);
  const keptCalls = ofType(kept, "tool-call");
  const sameCalls =
    keptCalls.length === calls.length && keptCalls.every(({ toolName }, at) => toolName === calls[at]?.function.name);
  if (kept.length > 0 && sameCalls && joinText(kept, "text") === text) {
    // The message's own ids and arguments count: its tool results refer to them.
    return kept.flatMap((part) => {
      const call = calls[keptCalls.indexOf(part)];
      if (call) return { ...callPart(call), providerOptions: part.providerOptions };
      return part.type === "text" && part.text === "" && !part.providerOptions ? [] : part;
    });
  }
  const thought = message.reasoning_content ?? message.reasoning;
  const plain = thought ? [{ type: "reasoning", text: thought }] : [];
  const reasoning = kept.length > 0 ? kept.filter(({ type }) => REASONING.has(type)) : plain;
  return [...reasoning, ...(text === "" ? [] : [{ type: "text", text }]), ...calls.map(callPart)];
}

function keptParts({ reasoning_details }: Message): Part[] {
  const parts = partsIn(ofType(partsIn(reasoning_details), KEPT)[0]?.parts);
  return parts.map(({ providerMetadata, ...part }) => ({ ...part, providerOptions: providerMetadata }));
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
