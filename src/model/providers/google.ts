// Google's Gemini API.
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import type { JsonObject } from "../../core/json.js";
import type { ChatCallRequest } from "../ai-sdk/request.js";
import type { PreparedRequest, ProviderAdapter } from "./adapter.js";
import { splitNativeSettings, thinkingBudget, withProviderOptions } from "./settings.js";

export const adapter: ProviderAdapter = {
  createModel: (settings, modelId) => createGoogleGenerativeAI(settings).languageModel(modelId),
  prepare,
};

function prepare(given: ChatCallRequest): PreparedRequest {
  const split = splitNativeSettings(given);
  const { reasoning_effort, ...request } = split.request;
  const options: JsonObject = reasoning_effort ? { thinkingConfig: thinkingConfig(reasoning_effort, given.model) } : {};
  return { request: withProviderOptions(request, "google", options), nativeSettings: split.nativeSettings };
}

/** Gemini 2 thinks for a number of tokens, and later models at a level. */
function thinkingConfig(effort: string, model: string): JsonObject {
  if (effort === "none") return { thinkingBudget: 0 };
  if (model.includes("gemini-2")) return { thinkingBudget: thinkingBudget(effort), includeThoughts: true };
  return { thinkingLevel: effort, includeThoughts: true };
}
