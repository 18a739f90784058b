import { z } from "zod";
import { jsonObjectSchema } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import { assertMessages } from "../../records/messages.js";
import { toPrompt } from "./prompt.js";
import type { LanguageModel, PromptMessage } from "./specification.js";

const described = { description: z.string().nullish(), strict: z.boolean().nullish() };
const number = z.number().nullish();

const requestSchema = z.looseObject({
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
    .array(z.object({ function: z.object({ name: z.string(), parameters: jsonObjectSchema.nullish(), ...described }) }))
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
        json_schema: z.object({ name: z.string().nullish(), schema: jsonObjectSchema.nullish(), ...described }),
      }),
    ])
    .nullish(),
  providerOptions: z.record(z.string(), jsonObjectSchema, "must have an object for each provider").nullish(),
});
type Request = z.infer<typeof requestSchema>;

/** Keys that mean nothing to a provider: the model is fixed, and its reply is read whole. */
const NOT_SENT = ["model", "messages", "stream", "stream_options", "n"];

/** A chat completion request as the options of `doGenerate`. */
export function toCallOptions(body: unknown, model: LanguageModel): { prompt: PromptMessage[] } {
  const subject = "A request to an AI SDK model";
  const request = validate(requestSchema, body, "MODEL_ERROR", subject);
  const { messages, stop, tools, tool_choice: choice } = request;
  assertMessages(messages, `${subject}: messages`);
  const hasTools = Boolean(tools?.length);
  const toolChoice =
    typeof choice === "string" ? { type: choice } : choice && { type: "tool", toolName: choice.function.name };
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
      toolChoice: hasTools ? toolChoice : null,
      responseFormat: toResponseFormat(request),
      providerOptions: toProviderOptions(request, model),
    }),
  };
}

function toTool({ function: { parameters, ...rest } }: NonNullable<Request["tools"]>[number]): object {
  return { type: "function", ...withoutNulls(rest), inputSchema: parameters ?? { type: "object", properties: {} } };
}

function toResponseFormat({ response_format: format }: Request): object | undefined {
  if (format?.type !== "json_schema") return format ? { type: format.type === "text" ? "text" : "json" } : undefined;
  const { strict: _, ...rest } = format.json_schema;
  return { type: "json", ...withoutNulls(rest) };
}

/** What has no common option goes to the model's own provider. An OpenAI-compatible one sends it on as it is. */
function toProviderOptions(request: Request, { provider }: LanguageModel): object {
  const name = provider.split(".")[0]?.trim() ?? "";
  const { top_k, max_completion_tokens, response_format: format, providerOptions: given } = request;
  const others = Object.entries(request).filter(([key]) => !(key in requestSchema.shape || NOT_SENT.includes(key)));
  const own = withoutNulls({
    ...Object.fromEntries(others),
    top_k,
    max_completion_tokens,
    reasoningEffort: request.reasoning_effort,
    parallelToolCalls: name === "openai" || name === "azure" ? request.parallel_tool_calls : null,
    strictJsonSchema: format?.type === "json_schema" && name === "openai" ? (format.json_schema.strict ?? false) : null,
  });
  // A server that wants the newer name of the limit refuses the older one beside it.
  if ("max_completion_tokens" in own) own.max_tokens = undefined;
  return Object.keys(own).length === 0 ? (given ?? {}) : { ...given, [name]: { ...own, ...given?.[name] } };
}

function withoutNulls(object: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null && value !== undefined));
}
