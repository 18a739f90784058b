import { z } from "zod";
import { jsonObjectSchema, jsonSchema, toJson } from "../core/json.js";
import { validate } from "../core/validation.js";
import { requireReadableImages } from "./images.js";

const toolCallSchema = z.object({
  id: z.string(),
  type: z.literal("function").optional(),
  function: z.object({ name: z.string(), arguments: z.string() }),
});
export type ToolCall = z.infer<typeof toolCallSchema>;

const contentPartSchema = z.looseObject({ type: z.string(), text: z.string().optional() });

export const messageSchema = z.object({
  role: z.string().min(1),
  content: z.union([z.string(), z.array(contentPartSchema)], "must be text or a list of content parts").nullish(),
  name: z.string().nullish(),
  tool_calls: z.array(toolCallSchema).nullish(),
  tool_call_id: z.string().nullish(),
  refusal: z.string().nullish(),
  reasoning: z.string().nullish(),
  reasoning_content: z.string().nullish(),
  reasoning_details: jsonSchema.optional(),
  /** `"length"` on a last reply that was cut off, where scoring would otherwise take it for a move. */
  finish_reason: z.string().nullish(),
  /** In self-play, the only actor that sees this message. */
  actor: z.string().nullish(),
});
/** An OpenAI chat message. Keys that are not listed here are kept, and sent on to the model. */
export type Message = z.infer<typeof messageSchema>;

/** A message as a caller gives it. The type is wide enough to admit the message types of the OpenAI SDK. */
export type MessageInput = Message | { role: string; content?: unknown };
/** One message or several. A string stands for one message with that text. */
export type MessagesInput = string | MessageInput | readonly MessageInput[];

export const toolDefinitionSchema = z.object({
  type: z.literal("function"),
  function: z.object({ name: z.string(), description: z.string().optional(), parameters: jsonObjectSchema.optional() }),
});
export type ToolDefinition = z.infer<typeof toolDefinitionSchema>;

const messagesSchema = z.array(messageSchema);

/** Checks messages without using zod's copy of them, which lacks the keys that only one server knows. */
export function assertMessages(value: unknown, subject: string): asserts value is Message[] {
  validate(messagesSchema, value, "INVALID_INPUT", `${subject} must be text or OpenAI chat messages`);
}

/** Returns a checked copy of what a caller or a hook gave: text, which gets `role`, or one message, or several. */
export function toMessages(value: unknown, role: string, subject: string, maxDepth?: number): Message[] {
  if (typeof value === "string") return [{ role, content: value }];
  const messages: unknown = toJson(Array.isArray(value) ? value : [value], subject, maxDepth);
  assertMessages(messages, subject);
  requireReadableImages(messages);
  return messages;
}

export function textOf({ content }: Message): string {
  if (typeof content === "string") return content;
  return content?.map((part) => part.text ?? "").join("") ?? "";
}

/** Adds text from the user. It joins a last user message, because some chat templates refuse two in a row. */
export function appendText(messages: readonly Message[], text: string): Message[] {
  const last = messages.at(-1);
  if (last?.role === "user" && !last.actor && typeof last.content === "string") {
    return messages.with(-1, { ...last, content: last.content === "" ? text : `${last.content}\n\n${text}` });
  }
  return [...messages, { role: "user", content: text }];
}
