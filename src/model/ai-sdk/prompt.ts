import { isObject, type JsonObject } from "../../core/json.js";
import { type Message, textOf } from "../../records/messages.js";
import { assistantParts } from "./assistant.js";
import { cannotSend, toolOutput, userParts } from "./parts.js";
import type { PromptMessage, Version } from "./specification.js";

/** OpenAI chat messages as a provider's prompt. */
export function toPrompt(messages: readonly Message[], version: Version): PromptMessage[] {
  const prompt: PromptMessage[] = [];
  const toolNames = new Map<string, string>();
  for (const message of messages) {
    const { role } = message;
    const providerOptions = optionsOf(message);
    if (role === "system" || role === "developer") {
      prompt.push({ role: "system", content: textOf(message), providerOptions });
    } else if (role === "user") {
      prompt.push({ role, content: userParts(message, version), providerOptions });
    } else if (role === "assistant") {
      for (const call of message.tool_calls ?? []) toolNames.set(call.id, call.function.name);
      prompt.push({ role, content: assistantParts(message), providerOptions });
    } else if (role === "tool") {
      const toolCallId = message.tool_call_id ?? "";
      const toolName = toolNames.get(toolCallId) ?? message.name;
      if (!toolName) throw cannotSend(`a tool message whose tool_call_id ("${toolCallId}") is in no earlier message`);
      const part = { type: "tool-result", toolCallId, toolName, output: toolOutput(message, version), providerOptions };
      // Some providers want all the results of one turn in one message.
      const last = prompt.at(-1);
      if (last?.role === "tool" && Array.isArray(last.content)) last.content.push(part);
      else prompt.push({ role, content: [part] });
    } else {
      throw cannotSend(`a message with the role "${role}". Use system, developer, user, assistant or tool`);
    }
  }
  return prompt;
}

function optionsOf({ providerOptions }: Message & { providerOptions?: JsonObject }): JsonObject | undefined {
  return isObject(providerOptions) ? providerOptions : undefined;
}
