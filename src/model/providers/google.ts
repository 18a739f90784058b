// Google's Gemini API.
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { RollpoolError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { ChatCallRequest } from "../ai-sdk/request.js";
import type { PreparedRequest, ProviderAdapter } from "./adapter.js";
import { splitNativeSettings, thinkingBudget, withProviderOptions } from "./settings.js";

export const adapter: ProviderAdapter = {
  createModel: (settings, modelId) => createGoogleGenerativeAI(settings).languageModel(modelPath(modelId)),
  prepare,
};

/** A model's name is part of the URL. On a host it comes from a client, who must reach nothing else with the host's key. */
function modelPath(name: string): string {
  const segments = name.split("/");
  if (segments.some((segment) => !/^[\w@][\w@.+-]*$/.test(segment))) {
    throw new RollpoolError("MODEL_NOT_FOUND", `${JSON.stringify(name)} cannot be the name of a Gemini model.`);
  }
  return /^(models|tunedModels)\//.test(name) ? name : `models/${name}`;
}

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
