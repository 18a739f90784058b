import { isObject, type JsonObject, tryParseJson } from "../../../core/json.js";
import type { Message, ToolCall } from "../../../records/messages.js";
import { type Content, type MediaFiles, toContent } from "./content.js";
import type { Entry } from "./conversations.js";
import type { CallFacts } from "./metrics.js";

interface AtifToolCall {
  tool_call_id: string;
  function_name: string;
  arguments: JsonObject;
  extra?: object;
}

export interface Step extends Partial<CallFacts> {
  step_id: number;
  source: "system" | "user" | "agent";
  message: Content["content"];
  reasoning_content?: string;
  tool_calls?: AtifToolCall[];
  observation?: { results: object[] };
  is_copied_context?: true;
  llm_call_count?: 1;
}

const SOURCES = new Map<string, Step["source"]>([
  ["system", "system"],
  ["developer", "system"],
  ["assistant", "agent"],
]);
const PLAIN_ROLES = ["system", "user", "assistant"];

/** A tool's result is no step in ATIF, but part of the step that called the tool. */
export function toSteps(entries: readonly Entry[], calls: readonly CallFacts[], media: MediaFiles): Step[] {
  const steps: Step[] = [];
  for (const { message, call, isCopy } of entries) {
    const { role, name, tool_call_id, refusal } = message;
    const { content, otherParts } = toContent(message, media);
    const caller = role === "tool" ? steps.findLast((step) => hasCall(step, tool_call_id)) : undefined;
    if (caller) {
      caller.observation ??= { results: [] };
      const extra = withValues({ other_parts: otherParts });
      caller.observation.results.push({ source_call_id: tool_call_id, content, extra });
      continue;
    }
    const facts = call === undefined ? undefined : calls[call];
    const otherRole = PLAIN_ROLES.includes(role) ? undefined : role;
    steps.push({
      step_id: steps.length + 1,
      source: SOURCES.get(role) ?? "user",
      message: content,
      ...(role === "assistant" && agentFields(message)),
      ...(facts && { ...facts, source: "agent", llm_call_count: 1 }),
      is_copied_context: isCopy || undefined,
      extra: withValues({ ...facts?.extra, role: otherRole, name, tool_call_id, refusal, other_parts: otherParts }),
    });
  }
  // ATIF needs a step, and a rollout can fail before it has a prompt.
  return steps.length > 0 ? steps : [{ step_id: 1, source: "system", message: "" }];
}

function hasCall({ tool_calls }: Step, id: Message["tool_call_id"]): boolean {
  return tool_calls?.some(({ tool_call_id }) => tool_call_id === id) ?? false;
}

function agentFields({ reasoning_content, reasoning, tool_calls }: Message): Partial<Step> {
  return {
    reasoning_content: reasoning_content ?? reasoning ?? undefined,
    tool_calls: tool_calls?.length ? tool_calls.map(toToolCall) : undefined,
  };
}

function toToolCall({ id, function: called }: ToolCall): AtifToolCall {
  const named = { tool_call_id: id, function_name: called.name };
  const parsed = tryParseJson(called.arguments);
  if (isObject(parsed)) return { ...named, arguments: parsed };
  return { ...named, arguments: {}, extra: { raw_arguments: called.arguments } };
}

/** Returns the fields that have a value, or undefined if none has. */
function withValues(fields: object): object | undefined {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
  return present.length > 0 ? Object.fromEntries(present) : undefined;
}
