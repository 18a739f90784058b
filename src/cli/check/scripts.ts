// Stand-ins for models. A reply depends only on its request, so that a rollout can be repeated.

import { isObject, type Json } from "../../core/json.js";
import type { ChatClient } from "../../model/client.js";
import type { Message, ToolDefinition } from "../../records/messages.js";

interface Request {
  model: string;
  messages: Message[];
  tools?: ToolDefinition[];
}
export type Reply = (request: Request) => Omit<Message, "role"> & { finish_reason?: string };

export interface Script {
  name: string;
  /** Absent for the environment's own baseline. */
  reply?: Reply;
}

/** Each reply counts as one token, so that `maxTotalTokens` bounds the calls of any kind, an agent included. */
export const MAX_CALLS = 6;

export function scriptedClient(reply: Reply): ChatClient {
  const create = async (request: Request): Promise<object> => {
    const { finish_reason, ...message } = reply(request);
    const reason = finish_reason ?? (message.tool_calls ? "tool_calls" : "stop");
    return {
      choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason: reason }],
      usage: { prompt_tokens: 0, completion_tokens: 1, total_tokens: 1 },
    };
  };
  return { chat: { completions: { create } } };
}

export function says(content: string | null): Reply {
  return () => ({ content });
}

/** Calls every tool once, and then answers. */
function calls(argumentsOf: (tool: ToolDefinition) => string): Reply {
  return ({ messages, tools = [] }) => {
    if (tools.length === 0 || messages.at(-1)?.role === "tool") return { content: "1" };
    const tool_calls = tools.map((tool, at) => ({
      id: `call_${messages.length}_${at}`,
      type: "function" as const,
      function: { name: tool.function.name, arguments: argumentsOf(tool) },
    }));
    return { content: null, tool_calls };
  };
}

/** A plain value that is likely to satisfy a JSON Schema. */
function exampleOf(schema: Json | undefined): Json {
  if (!isObject(schema)) return {};
  const [choice] = [schema.anyOf ?? schema.oneOf ?? []].flat();
  const [listed] = [schema.enum ?? []].flat();
  const known = schema.const ?? schema.default ?? listed;
  if (known !== undefined) return known;
  if (choice !== undefined) return exampleOf(choice);
  if (schema.type === "string") return "test";
  if (schema.type === "boolean") return true;
  if (schema.type === "array") return [exampleOf(schema.items)];
  if (schema.type === "number" || schema.type === "integer")
    return Math.min(Math.max(1, Number(schema.minimum ?? 1)), Number(schema.maximum ?? Number.POSITIVE_INFINITY));
  const properties = isObject(schema.properties) ? Object.entries(schema.properties) : [];
  return Object.fromEntries(properties.map(([name, property]) => [name, exampleOf(property)]));
}

export const STAND_IN = says("This is a stand-in's reply.");
export const BASELINE: Script = { name: "the baseline" };
export const NOTHING: Script = { name: "an empty reply", reply: says("") };
export const PLAUSIBLE: Script = {
  name: "a plausible reply",
  reply: calls((tool) => JSON.stringify(exampleOf(tool.function.parameters))),
};

export const ODD_SCRIPTS: readonly Script[] = [
  NOTHING,
  { name: "a reply with null content", reply: says(null) },
  { name: "a reply of white space", reply: says(" \n\t\n") },
  { name: "a reply in prose", reply: says("Sorry, I do not know.") },
  { name: 'the reply "null"', reply: says("null") },
  { name: "a reply with unclosed markup", reply: says('<think><answer>\\boxed{1/0 #### ```json\n{"a": [') },
  { name: "a reply with unusual characters", reply: says("答え 🙂 \u0000 \ud83d %s ( * \\ __proto__") },
  { name: "a long reply", reply: says("and so on ".repeat(2000)) },
  { name: "a reply that was cut off", reply: () => ({ content: "The answer is", finish_reason: "length" }) },
  { name: "tool calls with no arguments", reply: calls(() => "{}") },
  PLAUSIBLE,
];
