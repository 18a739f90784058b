// The parts of a Messages request that can be translated. Keys such as `cache_control` are read past.

import { z } from "zod";
import { isObject, jsonObjectSchema } from "../../../../core/json.js";
import { listOrText, refusedField, UNTRANSLATABLE } from "../translating.js";

const textBlock = (text: string): object => ({ type: "text", text });
const text = z.object({ type: z.literal("text"), text: z.string() });
const base64 = z.object({ type: z.literal("base64"), media_type: z.string(), data: z.string() });

const image = z.object({
  type: z.literal("image"),
  source: z.discriminatedUnion("type", [base64, z.object({ type: z.literal("url"), url: z.string() })], UNTRANSLATABLE),
});

const document = z.object({
  type: z.literal("document"),
  title: z.string().nullish(),
  context: z.string().nullish(),
  source: z.discriminatedUnion(
    "type",
    [base64, z.object({ type: z.literal("text"), data: z.string() })],
    UNTRANSLATABLE,
  ),
});

const resultBlock = z.discriminatedUnion(
  "type",
  [text, image, document, z.object({ type: z.literal("tool_reference"), tool_name: z.string() })],
  UNTRANSLATABLE,
);
export type ContentBlock = z.infer<typeof resultBlock>;

const toolResult = z.object({
  type: z.literal("tool_result"),
  tool_use_id: z.string(),
  content: listOrText(resultBlock, textBlock).nullish(),
  is_error: z.boolean().nullish(),
});
export type ToolResult = z.infer<typeof toolResult>;

/** A tool with any other type is one that Anthropic defines or runs, and the request does not describe it. */
const customTool = z.object({
  type: z.literal("custom"),
  name: z.string(),
  description: z.string().nullish(),
  input_schema: jsonObjectSchema,
  input_examples: z.array(jsonObjectSchema).nullish(),
  strict: z.boolean().nullish(),
  defer_loading: z.boolean().nullish(),
});
const tool = z.preprocess(
  (given) => (isObject(given) ? { ...given, type: given.type ?? "custom" } : given),
  z.discriminatedUnion("type", [customTool], UNTRANSLATABLE),
);
export type Tool = z.infer<typeof tool>;

const toolChange = z.object({
  type: z.literal(["tool_addition", "tool_removal"]),
  tool: z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.literal("tool_reference"), name: z.string() }),
      z.object({ type: z.literal("tool_definition"), definition: tool }),
    ],
    UNTRANSLATABLE,
  ),
});

const assistantBlock = z.discriminatedUnion(
  "type",
  [
    text,
    z.object({ type: z.literal("thinking"), thinking: z.string() }),
    z.object({ type: z.literal("redacted_thinking") }),
    z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: jsonObjectSchema }),
  ],
  UNTRANSLATABLE,
);
const userBlock = z.discriminatedUnion("type", [text, image, document, toolResult], UNTRANSLATABLE);
const systemBlock = z.discriminatedUnion("type", [text, toolChange], UNTRANSLATABLE);

const outputFormat = z.object({ type: z.literal("json_schema", UNTRANSLATABLE), schema: jsonObjectSchema });
const outputConfig = z.looseObject({ effort: z.string().nullish(), format: outputFormat.nullish() });

const turn = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.literal("user"), content: listOrText(userBlock, textBlock) }),
    z.object({ role: z.literal("assistant"), content: listOrText(assistantBlock, textBlock) }),
    z.object({
      role: z.literal("system"),
      content: listOrText(systemBlock, textBlock).default([]),
      clear_at: z.string().nullish(),
      output_config: outputConfig.nullish(),
    }),
  ],
  UNTRANSLATABLE,
);
export type Turn = z.infer<typeof turn>;

const oneAtATime = { disable_parallel_tool_use: z.boolean().nullish() };
const number = z.number().nullish();

export const requestSchema = z.object({
  model: z.string().default(""),
  messages: z.array(turn).min(1, "must hold a message"),
  system: listOrText(text, textBlock).nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .discriminatedUnion(
      "type",
      [
        z.object({ type: z.literal(["auto", "any", "none"]), ...oneAtATime }),
        z.object({ type: z.literal("tool"), name: z.string(), ...oneAtATime }),
      ],
      UNTRANSLATABLE,
    )
    .nullish(),
  max_tokens: number,
  temperature: number,
  top_p: number,
  top_k: number,
  stop_sequences: z.array(z.string()).nullish(),
  thinking: z.object({ type: z.string(), budget_tokens: number }).nullish(),
  output_config: outputConfig.nullish(),
  output_format: outputFormat.nullish(),
  context_management: z.object({ edits: z.array(jsonObjectSchema).default([]) }).nullish(),
  mcp_servers: z.array(z.never(UNTRANSLATABLE)).nullish(),
  container: refusedField,
  compaction: refusedField,
  resumption: refusedField,
  thread: refusedField,
});
export type MessagesRequest = z.infer<typeof requestSchema>;
