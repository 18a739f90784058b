// OpenAI's chat messages and tools in verifiers' form, which has four roles, two kinds of part, and flat tool calls.
import { isObject } from "../../core/json.js";
import { type Message, type ToolDefinition, textOf } from "../../records/messages.js";

type Part = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

export function toWireMessage(message: Message): object {
  switch (message.role) {
    case "assistant":
      return {
        role: "assistant",
        content: message.content === null || message.content === undefined ? null : textOf(message),
        reasoning_content: message.reasoning_content ?? message.reasoning ?? null,
        tool_calls: message.tool_calls?.map(({ id, function: call }) => ({ id, ...call })) ?? null,
      };
    case "tool":
      return { role: "tool", tool_call_id: message.tool_call_id ?? "", content: contentOf(message) };
    case "system":
    case "developer":
      return { role: "system", content: contentOf(message) };
    default:
      return { role: "user", content: contentOf(message) };
  }
}

function contentOf({ content }: Message): string | Part[] {
  if (!Array.isArray(content)) return content ?? "";
  return content.map(({ type, text, image_url }): Part => {
    const url = isObject(image_url) ? image_url.url : image_url;
    if (type === "image_url" && typeof url === "string") return { type, image_url: { url } };
    return { type: "text", text: text ?? `[${type}]` };
  });
}

/** Whether a message holds an image, a sound or a file. */
export function hasMedia({ content }: Message): boolean {
  return Array.isArray(content) && content.some(({ type, text }) => text === undefined && type !== "refusal");
}

export function toWireTool({ function: { name, description = "", parameters = {} } }: ToolDefinition): object {
  return { name, description, parameters };
}
