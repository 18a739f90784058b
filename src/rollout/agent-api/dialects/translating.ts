// What the translations of Messages and Responses have in common.

import { z } from "zod";
import { RollpoolError } from "../../../core/errors.js";
import { isObject, type JsonObject, tryParseJson } from "../../../core/json.js";
import type { ChatCompletion } from "../../../records/context.js";
import type { Message, ToolDefinition } from "../../../records/messages.js";
import type { ChatRequest } from "./dialect.js";

const CANNOT = "cannot be translated for the policy";
/** The error of a schema. The message then gives the place in the request, and the value that was there. */
export const UNTRANSLATABLE = `is of a kind that ${CANNOT}`;

/** A field that asks for something which only the vendor's own server can do. */
export const refusedField = z.literal([null, false], `is set, and ${CANNOT}`).optional();

export function untranslatable(what: string): RollpoolError {
  return new RollpoolError("ENV_ERROR", `${what} ${CANNOT}.`);
}

/** A list, for which text may stand. A union would hide which of the list's items is wrong. */
export function listOrText<T>(item: z.ZodType<T>, fromText: (text: string) => object): z.ZodType<T[]> {
  return z.preprocess((value) => (typeof value === "string" ? [fromText(value)] : value), z.array(item));
}

/** The keys of `body` that are set, and that are not `known`. */
export function unknownSettings(body: JsonObject, known: readonly string[]): string[] {
  return Object.keys(body).filter((key) => body[key] !== null && !known.includes(key));
}

interface FunctionTool {
  name: string;
  description?: string | null;
  parameters?: JsonObject | null;
  strict?: boolean | null;
}

export function functionTool({ name, description, parameters, strict }: FunctionTool): ToolDefinition {
  const optional = {
    ...(description && { description }),
    ...(parameters && { parameters }),
    ...(strict && { strict }),
  };
  return { type: "function", function: { name, ...optional } };
}

interface ToolSettings {
  tools: ToolDefinition[];
  tool_choice: string | object | undefined;
  isParallel: boolean;
}

/**
 * Leaves out the settings that are not set, since a null would remove the environment's own. Servers refuse settings
 * about tools in a request that has none.
 */
export function chatRequest(
  messages: Message[],
  { tools, tool_choice, isParallel }: ToolSettings,
  sampling: Record<string, unknown>,
): ChatRequest {
  const aboutTools = tools.length > 0 && { tools, tool_choice, parallel_tool_calls: isParallel ? undefined : false };
  const entries = Object.entries({ ...aboutTools, ...sampling });
  return { messages, ...Object.fromEntries(entries.filter(([, value]) => value !== undefined && value !== null)) };
}

export function namedToolChoice(name: string): object {
  return { type: "function", function: { name } };
}

/** For an API whose tool calls hold an object. Broken arguments are wrapped, so that no tool runs as if it had none. */
export function argumentsObject(text: string): JsonObject {
  const parsed = text.trim() === "" ? {} : tryParseJson(text);
  return isObject(parsed) ? parsed : { INVALID_JSON: text };
}

export function reasoningOf({ choices: [{ message }] }: ChatCompletion): string {
  return message.reasoning_content || message.reasoning || "";
}
