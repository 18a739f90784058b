// The parts of a Responses request that can be translated. Keys such as an item's `status` are read past.

import { z } from "zod";
import { isObject, jsonObjectSchema, jsonSchema } from "../../../../core/json.js";
import { listOrText, refusedField, UNTRANSLATABLE } from "../translating.js";

const described = { name: z.string(), description: z.string().nullish(), defer_loading: z.boolean().nullish() };

const functionTool = z.object({
  type: z.literal("function"),
  ...described,
  parameters: jsonObjectSchema.nullish(),
  strict: z.boolean().nullish(),
});
const customTool = z.object({
  type: z.literal("custom"),
  ...described,
  format: z.object({ syntax: z.string().optional(), definition: z.string().optional() }).nullish(),
});
const callableTool = z.discriminatedUnion("type", [functionTool, customTool], UNTRANSLATABLE);
export type CallableTool = z.infer<typeof callableTool>;

/** A tool with any other type is one that OpenAI defines or runs, and the request does not describe it. */
const tool = z.discriminatedUnion(
  "type",
  [
    functionTool,
    customTool,
    z.object({ type: z.literal("namespace"), name: z.string(), tools: z.array(callableTool) }),
    z.object({
      type: z.literal("tool_search"),
      execution: z.literal("client", 'must be "client", since no server runs a tool_search here'),
      description: z.string().nullish(),
      parameters: jsonObjectSchema.nullish(),
    }),
  ],
  UNTRANSLATABLE,
);
export type Tool = z.infer<typeof tool>;

const part = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal(["input_text", "output_text"]), text: z.string() }),
    z.object({ type: z.literal("refusal"), refusal: z.string() }),
    z.object({
      type: z.literal("input_image"),
      file_id: refusedField,
      image_url: z.string(),
      detail: z.string().nullish(),
    }),
    z.object({
      type: z.literal("input_file"),
      file_id: refusedField,
      file_url: refusedField,
      file_data: z.string(),
      filename: z.string().nullish(),
    }),
  ],
  UNTRANSLATABLE,
);
export type Part = z.infer<typeof part>;

const content = listOrText(part, (text) => ({ type: "input_text", text }));
const call = { call_id: z.string(), name: z.string(), namespace: z.string().nullish() };
const texts = z.array(z.object({ text: z.string() })).nullish();

const typedItem = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal("message"), role: z.enum(["system", "developer", "user", "assistant"]), content }),
    z.object({ type: z.literal("reasoning"), summary: texts, content: texts }),
    z.object({ type: z.literal("function_call"), ...call, arguments: z.string() }),
    z.object({ type: z.literal("custom_tool_call"), ...call, input: z.string() }),
    z.object({ type: z.literal("tool_search_call"), call_id: z.string(), arguments: jsonSchema }),
    z.object({
      type: z.literal(["function_call_output", "custom_tool_call_output"]),
      call_id: z.string(),
      output: content,
    }),
    z.object({ type: z.literal("tool_search_output"), call_id: z.string(), tools: z.array(tool) }),
    z.object({ type: z.literal("additional_tools"), tools: z.array(tool) }),
    z.object({ type: z.literal("item_reference"), id: z.string() }),
  ],
  UNTRANSLATABLE,
);

/** A message and a reference may leave out their type. */
function withType(item: unknown): unknown {
  if (!isObject(item) || item.type) return item;
  return { ...item, type: "role" in item ? "message" : "item_reference" };
}

type InputItem = z.infer<typeof typedItem>;
/** An item of a conversation, once references have been looked up. */
export type Item = Exclude<InputItem, { type: "item_reference" }>;

const toolChoice = z.preprocess(
  (choice) => (typeof choice === "string" ? { type: choice } : choice),
  z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.literal(["auto", "none", "required"]) }),
      z.object({ type: z.literal(["function", "custom"]), name: z.string(), namespace: z.string().nullish() }),
    ],
    UNTRANSLATABLE,
  ),
);

const format = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal(["text", "json_object"]) }),
    z.object({
      type: z.literal("json_schema"),
      name: z.string(),
      description: z.string().nullish(),
      schema: jsonObjectSchema,
      strict: z.boolean().nullish(),
    }),
  ],
  UNTRANSLATABLE,
);

const number = z.number().nullish();

export const requestSchema = z.object({
  model: z.string().default(""),
  input: listOrText(z.preprocess(withType, typedItem), (text) => ({ role: "user", content: text })).default([]),
  instructions: z.string().nullish(),
  previous_response_id: z.string().nullish(),
  store: z.boolean().nullish(),
  include: z.array(z.string()).nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: toolChoice.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  max_output_tokens: number,
  temperature: number,
  top_p: number,
  reasoning: z.object({ effort: z.string().nullish() }).nullish(),
  text: z.object({ format: format.nullish(), verbosity: z.string().nullish() }).nullish(),
  truncation: z.string().nullish(),
  background: refusedField,
  conversation: refusedField,
  prompt: refusedField,
});
export type ResponsesRequest = z.infer<typeof requestSchema>;
