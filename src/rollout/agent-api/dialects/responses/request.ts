// Turns a Responses request into a chat request.

import type { JsonObject } from "../../../../core/json.js";
import type { Message } from "../../../../records/messages.js";
import { ChatHistory, type ContentPart, textPart } from "../chat-history.js";
import type { ChatRequest } from "../dialect.js";
import { chatRequest, namedToolChoice, unknownSettings, untranslatable } from "../translating.js";
import { type Item, type Part, type ResponsesRequest, requestSchema } from "./schema.js";
import { functionName, OfferedTools, TOOL_SEARCH } from "./tools.js";

/** These say how a request is billed, cached or sent, and cannot change the reply. */
const HINTS = [
  "stream",
  "stream_options",
  "metadata",
  "client_metadata",
  "user",
  "safety_identifier",
  "service_tier",
  "prompt_cache_key",
  "prompt_cache_options",
  "prompt_cache_retention",
];
export const ENCRYPTED_REASONING = "reasoning.encrypted_content";

/** `items` is the whole conversation, which may begin before the request's own input. */
export function toChatRequest(request: ResponsesRequest, items: readonly Item[], tools: OfferedTools): ChatRequest {
  const { tool_choice: choice, temperature, top_p, text } = request;
  const toolSettings = {
    tools: tools.definitions,
    tool_choice: choice && "name" in choice ? namedToolChoice(functionName(choice)) : choice?.type,
    isParallel: request.parallel_tool_calls !== false,
  };
  return chatRequest(toMessages(request.instructions, items), toolSettings, {
    max_tokens: request.max_output_tokens,
    temperature,
    top_p,
    reasoning_effort: request.reasoning?.effort,
    verbosity: text?.verbosity,
    response_format: toResponseFormat(text),
  });
}

export function droppedSettings(body: JsonObject, { include, truncation }: ResponsesRequest): string[] {
  return [
    ...unknownSettings(body, [...Object.keys(requestSchema.shape), ...HINTS]),
    ...(include ?? []).filter((name) => name !== ENCRYPTED_REASONING).map((name) => `include.${name}`),
    ...(truncation === "auto" ? ["truncation"] : []),
  ];
}

function toResponseFormat(text: ResponsesRequest["text"]): object | undefined {
  if (!text?.format || text.format.type === "text") return undefined;
  const { type, ...json_schema } = text.format;
  return type === "json_schema" ? { type, json_schema } : { type };
}

function toMessages(instructions: string | null | undefined, items: readonly Item[]): Message[] {
  const history = new ChatHistory();
  history.addInstructions([textPart(instructions ?? "")]);
  for (const item of items) addItem(history, item);
  const messages = history.finish();
  if (messages.length === 0) throw untranslatable("A Responses request with no input");
  return messages;
}

/** One reply is several items: its reasoning, its text, and then each of its tool calls. */
function addItem(history: ChatHistory, item: Item): void {
  switch (item.type) {
    case "message":
      if (item.role === "assistant") addReplyText(history, item.content.map(toPart));
      else if (item.role === "user") history.addUser(item.content.map(toPart));
      else history.addInstructions(item.content.map(toPart));
      break;
    case "reasoning": {
      const texts = item.content?.length ? item.content : (item.summary ?? []);
      if (history.endsWithReplyText) history.endReply();
      history.addReasoning(texts.map(({ text }) => text).join("\n\n"));
      break;
    }
    case "function_call":
      history.addToolCall(item.call_id, functionName(item), item.arguments);
      break;
    case "custom_tool_call":
      history.addToolCall(item.call_id, functionName(item), JSON.stringify({ input: item.input }));
      break;
    case "tool_search_call":
      history.addToolCall(item.call_id, TOOL_SEARCH, JSON.stringify(item.arguments));
      break;
    case "function_call_output":
    case "custom_tool_call_output":
      history.addToolResult(item.call_id, item.output.map(toPart));
      break;
    case "tool_search_output": {
      const names = new OfferedTools([], [item]).definitions.map((tool) => tool.function.name);
      const found = names.length > 0 ? `These tools can now be called: ${names.join(", ")}.` : "No tool was found.";
      history.addToolResult(item.call_id, [textPart(found)]);
      break;
    }
    case "additional_tools":
      break;
  }
}

function addReplyText(history: ChatHistory, parts: readonly ContentPart[]): void {
  if (history.endsWithReplyText) history.endReply();
  for (const part of parts) {
    if (part.type !== "text") throw untranslatable("An image or a file in the assistant's message");
    history.addReplyText(part.text);
  }
}

function toPart(part: Part): ContentPart {
  switch (part.type) {
    case "refusal":
      return textPart(part.refusal);
    case "input_image": {
      // Chat completions know no detail above high.
      const detail = part.detail === "original" ? "high" : part.detail;
      return { type: "image_url", image_url: { url: part.image_url, ...(detail && detail !== "auto" && { detail }) } };
    }
    case "input_file":
      return { type: "file", file: { filename: part.filename ?? "document.pdf", file_data: part.file_data } };
    default:
      return textPart(part.text);
  }
}
