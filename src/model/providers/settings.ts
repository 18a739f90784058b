// Sorts a chat request's settings for a built-in provider, so that none is lost without a warning.
import { isObject, type JsonObject, toJson } from "../../core/json.js";
import { type ChatCallRequest, otherSettingsOf } from "../ai-sdk/request.js";

/** Settings of chat completions that the other APIs would refuse. An adapter translates those that it can. */
const CHAT_ONLY: ReadonlySet<string> = new Set([
  "logit_bias",
  "logprobs",
  "parallel_tool_calls",
  "return_token_ids",
  "top_logprobs",
  "user",
  "verbosity",
]);

/**
 * Takes out the settings that the AI SDK has no option for and that chat completions do not define. They are taken to
 * be in the provider's own words, so its server gets them as they are, and refuses any that it does not know.
 */
export function splitNativeSettings(given: ChatCallRequest): { request: ChatCallRequest; nativeSettings: JsonObject } {
  const request = { ...given };
  const nativeSettings: JsonObject = {};
  for (const [name, value] of otherSettingsOf(given)) {
    if (CHAT_ONLY.has(name)) continue;
    nativeSettings[name] = toJson(value, name);
    delete request[name];
  }
  return { request, nativeSettings };
}

/** Gives the package these options, except where the request has its own. */
export function withProviderOptions(request: ChatCallRequest, name: string, options: JsonObject): ChatCallRequest {
  const given = request.providerOptions;
  return { ...request, providerOptions: { ...given, [name]: { ...options, ...given?.[name] } } };
}

/** Objects are merged at every depth, and any other value of `upper` replaces that of `lower`. */
export function layOver(lower: JsonObject, upper: JsonObject): JsonObject {
  const merged = Object.entries(upper).map(([key, value]) => {
    const below = lower[key];
    return [key, isObject(below) && isObject(value) ? layOver(below, value) : value];
  });
  return { ...lower, ...Object.fromEntries(merged) };
}

/** The tokens of thought for each `reasoning_effort`, on a model that takes only a budget. */
export function thinkingBudget(effort: string): number {
  if (effort === "minimal" || effort === "low") return 1024;
  return effort === "medium" ? 8192 : 24_576;
}
