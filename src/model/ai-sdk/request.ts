// Turns a chat completions request into the options of an AI SDK model.
import { z } from "zod";
import { jsonObjectSchema } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import { assertMessages, type Message } from "../../records/messages.js";
import { toPrompt } from "./prompt.js";
import type { LanguageModel, PromptMessage } from "./specification.js";

const descriptionFields = { description: z.string().nullish(), strict: z.boolean().nullish() };
const number = z.number().nullish();

const requestSchema = z.looseObject({
  model: z.string().default(""),
  max_tokens: number,
  max_completion_tokens: number,
  temperature: number,
  top_p: number,
  top_k: number,
  presence_penalty: number,
  frequency_penalty: number,
  seed: number,
  stop: z.union([z.string(), z.array(z.string())], "must be text or a list of texts").nullish(),
  reasoning_effort: z.string().nullish(),
  tools: z
    .array(
      z.object({
        function: z.object({ name: z.string(), parameters: jsonObjectSchema.nullish(), ...descriptionFields }),
      }),
    )
    .nullish(),
  tool_choice: z
    .union(
      [z.enum(["auto", "none", "required"]), z.object({ function: z.object({ name: z.string() }) })],
      'must be "auto", "none", "required" or a named function',
    )
    .nullish(),
  response_format: z
    .discriminatedUnion("type", [
      z.object({ type: z.enum(["text", "json_object"]) }),
      z.object({
        type: z.literal("json_schema"),
        json_schema: z.object({ name: z.string().nullish(), schema: jsonObjectSchema.nullish(), ...descriptionFields }),
      }),
    ])
    .nullish(),
  providerOptions: z.record(z.string(), jsonObjectSchema, "must have an object for each provider").nullish(),
});
type Settings = z.infer<typeof requestSchema>;
export type ChatCallRequest = Settings & { messages: readonly Message[] };

/** These keys are not settings for a provider to send on: they say what is asked, and how the reply is read. */
const NOT_SETTINGS = ["messages", "stream", "stream_options", "n"];

export function readChatRequest(body: unknown): ChatCallRequest {
  const subject = "A request to an AI SDK model";
  const settings = validate(requestSchema, body, "MODEL_ERROR", subject);
  const { messages } = settings;
  assertMessages(messages, `${subject}: messages`);
  return { ...settings, messages };
}

/** The settings of a request for which the AI SDK has no option. */
export function otherSettingsOf(request: ChatCallRequest): [name: string, value: unknown][] {
  return Object.entries(request).filter(([key]) => !(key in requestSchema.shape || NOT_SETTINGS.includes(key)));
}

export function toCallOptions(request: ChatCallRequest, model: LanguageModel): { prompt: PromptMessage[] } {
  const { messages, stop, tools } = request;
  const hasTools = Boolean(tools?.length);
  return {
    prompt: toPrompt(messages, model.specificationVersion),
    ...withoutNulls({
      maxOutputTokens: request.max_completion_tokens ?? request.max_tokens,
      temperature: request.temperature,
      topP: request.top_p,
      topK: request.top_k,
      presencePenalty: request.presence_penalty,
      frequencyPenalty: request.frequency_penalty,
      seed: request.seed,
      stopSequences: typeof stop === "string" ? [stop] : stop,
      reasoning: model.specificationVersion === "v4" ? request.reasoning_effort : null,
      tools: hasTools ? tools?.map(toTool) : null,
      toolChoice: hasTools ? toToolChoice(request) : null,
      responseFormat: toResponseFormat(request),
      providerOptions: toProviderOptions(request, model),
    }),
  };
}

function toTool({ function: { parameters, ...rest } }: NonNullable<Settings["tools"]>[number]): object {
  return { type: "function", ...withoutNulls(rest), inputSchema: parameters ?? { type: "object", properties: {} } };
}

function toToolChoice({ tool_choice: choice }: Settings): object | undefined {
  if (!choice) return undefined;
  return typeof choice === "string" ? { type: choice } : { type: "tool", toolName: choice.function.name };
}

function toResponseFormat({ response_format: format }: Settings): object | undefined {
  if (!format) return undefined;
  if (format.type !== "json_schema") return { type: format.type === "text" ? "text" : "json" };
  const { strict: _isProviderOption, ...rest } = format.json_schema;
  return { type: "json", ...withoutNulls(rest) };
}

/**
 * A setting for which the AI SDK has no option goes to the model's provider, as an option of its own. An
 * OpenAI-compatible provider sends such options on as they are.
 */
function toProviderOptions(request: ChatCallRequest, { provider }: LanguageModel): object {
  const name = provider.split(".")[0]?.trim() ?? "";
  const { top_k, max_completion_tokens, response_format: format, providerOptions: given } = request;
  const derived = withoutNulls({
    ...Object.fromEntries(otherSettingsOf(request)),
    top_k,
    max_completion_tokens,
    reasoningEffort: request.reasoning_effort,
    parallelToolCalls: name === "openai" || name === "azure" ? request.parallel_tool_calls : null,
    strictJsonSchema: format?.type === "json_schema" && name === "openai" ? (format.json_schema.strict ?? false) : null,
  });
  // A server that wants max_completion_tokens refuses max_tokens beside it.
  if ("max_completion_tokens" in derived) derived.max_tokens = undefined;
  if (Object.keys(derived).length === 0) return given ?? {};
  return { ...given, [name]: { ...derived, ...given?.[name] } };
}

function withoutNulls(object: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null && value !== undefined));
}
