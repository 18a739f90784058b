// OpenAI's Responses API.
import { createOpenAI } from "@ai-sdk/openai";
import type { JsonObject } from "../../core/json.js";
import type { ChatCallRequest } from "../ai-sdk/request.js";
import type { PreparedRequest, ProviderAdapter } from "./adapter.js";
import { withGapsFilled } from "./responses-gaps.js";
import { splitNativeSettings, withProviderOptions } from "./settings.js";

/** OpenAI refuses to be asked for the encrypted reasoning of these. */
const DOES_NOT_REASON = /(^|[/:])(gpt-[34]|chatgpt|gpt-5-chat)/;

export const adapter: ProviderAdapter = {
  createModel: (settings, modelId) =>
    createOpenAI({ ...settings, fetch: withGapsFilled(settings.fetch) }).responses(modelId),
  prepare,
};

function prepare(given: ChatCallRequest): PreparedRequest {
  const split = splitNativeSettings(given);
  const { reasoning_effort, parallel_tool_calls, user, verbosity, ...request } = split.request;
  // Each request holds the whole conversation, so that it can be cached, resumed, or sent to another replica.
  const options: JsonObject = { store: false };
  if (!DOES_NOT_REASON.test(given.model)) options.include = ["reasoning.encrypted_content"];
  if (typeof parallel_tool_calls === "boolean") options.parallelToolCalls = parallel_tool_calls;
  if (typeof user === "string") options.user = user;
  if (typeof verbosity === "string") options.textVerbosity = verbosity;
  if (reasoning_effort) {
    options.reasoningEffort = reasoning_effort;
    // The package would drop the effort for a model whose name it does not know.
    if (!DOES_NOT_REASON.test(given.model)) options.forceReasoning = true;
  }
  // Unlike chat completions, this API makes a tool strict unless told not to, and then every parameter is required.
  request.tools = request.tools?.map((tool) => ({
    function: { ...tool.function, strict: tool.function.strict ?? false },
  }));
  return { request: withProviderOptions(request, "openai", options), nativeSettings: split.nativeSettings };
}
