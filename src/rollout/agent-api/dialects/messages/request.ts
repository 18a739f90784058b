// Turns a Messages request into a chat request.

import type { JsonObject } from "../../../../core/json.js";
import { thinkingBudget } from "../../../../model/providers/settings.js";
import type { Message, ToolDefinition } from "../../../../records/messages.js";
import { ChatHistory, type ContentPart, textPart } from "../chat-history.js";
import type { ChatRequest } from "../dialect.js";
import { chatRequest, functionTool, namedToolChoice, unknownSettings } from "../translating.js";
import {
  type ContentBlock,
  type MessagesRequest,
  requestSchema,
  type Tool,
  type ToolResult,
  type Turn,
} from "./schema.js";
import { idForPolicy } from "./tool-ids.js";

/** These say how a request is billed, cached or sent, and cannot change the reply. */
const HINTS = ["stream", "metadata", "cache_control", "service_tier", "inference_geo", "speed"];
/** Claude Code sends this as a system block. It is meant for Anthropic's server, and may differ in each request. */
const BILLING_HEADER = "x-anthropic-billing-header:";

export function toChatRequest(request: MessagesRequest): ChatRequest {
  const { max_tokens, temperature, top_p, top_k, stop_sequences, tool_choice: choice } = request;
  const format = request.output_config?.format ?? request.output_format;
  const toolSettings = {
    tools: offeredTools(request).map(toToolDefinition),
    tool_choice: toToolChoice(choice),
    isParallel: !choice?.disable_parallel_tool_use,
  };
  return chatRequest(toMessages(request), toolSettings, {
    max_tokens,
    temperature,
    top_p,
    top_k,
    stop: stop_sequences?.length ? stop_sequences : undefined,
    reasoning_effort: effortOf(request),
    response_format: format && { type: "json_schema", json_schema: { name: "output", schema: format.schema } },
  });
}

export function droppedSettings(body: JsonObject, request: MessagesRequest): string[] {
  const dropped = unknownSettings(body, [...Object.keys(requestSchema.shape), ...HINTS]);
  const { effort: _, format: __, ...otherOutput } = request.output_config ?? {};
  dropped.push(...Object.keys(otherOutput).map((name) => `output_config.${name}`));
  if (request.context_management?.edits.some((edit) => edit.keep !== "all")) dropped.push("context_management");
  const isRedacted = ({ type }: { type: string }): boolean => type === "redacted_thinking";
  if (request.messages.some(({ content }) => content.some(isRedacted))) dropped.push("redacted_thinking");
  return dropped;
}

function toMessages({ system, messages }: MessagesRequest): Message[] {
  const history = new ChatHistory();
  history.addInstructions((system ?? []).filter(({ text }) => !text.startsWith(BILLING_HEADER)).flatMap(toParts));
  const lastUserTurn = messages.findLastIndex(({ role }) => role === "user");
  for (const [index, turn] of messages.entries()) {
    const isCleared = turn.role === "system" && turn.clear_at === "next_user_message" && index < lastUserTurn;
    if (!isCleared) addTurn(history, turn);
  }
  return history.finish();
}

function addTurn(history: ChatHistory, turn: Turn): void {
  if (turn.role === "system") {
    history.addInstructions(turn.content.flatMap((block) => (block.type === "text" ? toParts(block) : [])));
  } else if (turn.role === "user") {
    for (const block of turn.content) {
      if (block.type === "tool_result") history.addToolResult(idForPolicy(block.tool_use_id), resultParts(block));
    }
    history.addUser(turn.content.flatMap((block) => (block.type === "tool_result" ? [] : toParts(block))));
  } else {
    history.addReplyText("");
    for (const block of turn.content) {
      if (block.type === "text") history.addReplyText(block.text);
      else if (block.type === "thinking") history.addReasoning(block.thinking);
      else if (block.type === "tool_use")
        history.addToolCall(idForPolicy(block.id), block.name, JSON.stringify(block.input));
    }
  }
}

/** A tool message has no flag for an error, so its text must say so. */
function resultParts({ content, is_error }: ToolResult): ContentPart[] {
  const parts = (content ?? []).flatMap(toParts);
  if (!is_error) return parts;
  const [first, ...rest] = parts;
  if (first?.type !== "text") return [textPart("Error"), ...parts];
  return /^\W*\w*error/i.test(first.text.slice(0, 100)) ? parts : [textPart(`Error: ${first.text}`), ...rest];
}

function toParts(block: ContentBlock): ContentPart[] {
  if (block.type === "text") return [textPart(block.text)];
  if (block.type === "tool_reference") return [textPart(`The tool ${block.tool_name} can now be called.`)];
  if (block.type === "image") {
    return [
      { type: "image_url", image_url: { url: block.source.type === "url" ? block.source.url : dataUrl(block.source) } },
    ];
  }
  const { source, title, context } = block;
  const about = [title, context].flatMap((text) => (text ? textPart(text) : []));
  if (source.type === "text") return [...about, textPart(source.data)];
  return [...about, { type: "file", file: { filename: "document.pdf", file_data: dataUrl(source) } }];
}

function dataUrl({ media_type, data }: { media_type: string; data: string }): string {
  return `data:${media_type};base64,${data}`;
}

/** A deferred tool is offered once the conversation refers to it. A system turn may also add or remove a tool. */
function offeredTools({ tools, messages }: MessagesRequest): Tool[] {
  const known = new Map(tools?.map((tool) => [tool.name, tool]));
  const offered = new Set(tools?.filter((tool) => !tool.defer_loading).map(({ name }) => name));
  for (const turn of messages) {
    for (const block of turn.content) {
      if (block.type === "tool_result") {
        for (const part of block.content ?? []) if (part.type === "tool_reference") offered.add(part.tool_name);
      } else if (block.type === "tool_addition" || block.type === "tool_removal") {
        const { tool } = block;
        const { name } = tool.type === "tool_definition" ? tool.definition : tool;
        if (tool.type === "tool_definition") known.set(name, tool.definition);
        if (block.type === "tool_addition") offered.add(name);
        else offered.delete(name);
      }
    }
  }
  return [...offered].flatMap((name) => known.get(name) ?? []);
}

function toToolDefinition({ name, description, input_schema, input_examples, strict }: Tool): ToolDefinition {
  const examples = (input_examples ?? []).map((example) => `Example input: ${JSON.stringify(example)}`);
  const described = [description ?? "", ...examples].filter((text) => text !== "").join("\n\n");
  return functionTool({ name, description: described, parameters: input_schema, strict });
}

function toToolChoice(choice: MessagesRequest["tool_choice"]): string | object | undefined {
  if (choice?.type === "tool") return namedToolChoice(choice.name);
  return choice?.type === "any" ? "required" : choice?.type;
}

export function wantsThinking({ thinking }: MessagesRequest): boolean {
  return Boolean(thinking) && thinking?.type !== "disabled";
}

function effortOf(request: MessagesRequest): string | undefined {
  if (request.thinking?.type === "disabled") return undefined;
  const configs = [request, ...request.messages].map((one) => ("output_config" in one ? one.output_config : null));
  const effort = configs.findLast((config) => config?.effort)?.effort;
  if (effort) return effort;
  if (!wantsThinking(request)) return undefined;
  // With no budget, Anthropic's own default is high.
  const budget = request.thinking?.budget_tokens ?? Number.POSITIVE_INFINITY;
  return ["low", "medium"].find((level) => budget <= thinkingBudget(level)) ?? "high";
}
