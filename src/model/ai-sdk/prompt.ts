import { isObject, type JsonObject } from "../../core/json.js";
import { type Message, textOf } from "../../records/messages.js";
import { assistantParts } from "./assistant.js";
import { cannotSend, toolOutput, userParts } from "./parts.js";
import type { Part, PromptMessage, Version } from "./specification.js";

/** Turns chat messages into a provider's prompt. */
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
      addToolResult(prompt, toolResult(message, toolNames, version));
    } else {
      throw cannotSend(`a message with the role "${role}". Use system, developer, user, assistant or tool`);
    }
  }
  return prompt;
}

/** `toolNames` holds the tool of each earlier call, by the call's id. */
function toolResult(message: Message, toolNames: ReadonlyMap<string, string>, version: Version): Part {
  const toolCallId = message.tool_call_id ?? "";
  const toolName = toolNames.get(toolCallId) ?? message.name;
  if (!toolName) throw cannotSend(`a tool message whose tool_call_id ("${toolCallId}") is in no earlier message`);
  const output = toolOutput(message, version);
  return { type: "tool-result", toolCallId, toolName, output, providerOptions: optionsOf(message) };
}

/** Some providers want all the results of one turn in one message. */
function addToolResult(prompt: PromptMessage[], result: Part): void {
  const last = prompt.at(-1);
  if (last?.role === "tool" && Array.isArray(last.content)) last.content.push(result);
  else prompt.push({ role: "tool", content: [result] });
}

function optionsOf({ providerOptions }: Message & { providerOptions?: JsonObject }): JsonObject | undefined {
  return isObject(providerOptions) ? providerOptions : undefined;
}
