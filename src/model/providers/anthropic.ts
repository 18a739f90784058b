// Anthropic's Messages API.
import { createAnthropic } from "@ai-sdk/anthropic";
import { isObject, type JsonObject } from "../../core/json.js";
import { type Message, textOf } from "../../records/messages.js";
import type { ChatCallRequest } from "../ai-sdk/request.js";
import type { PreparedRequest, ProviderAdapter } from "./adapter.js";
import { splitNativeSettings, thinkingBudget, withProviderOptions } from "./settings.js";

/** The API needs a limit. Anthropic's own SDK holds that an unstreamed reply of this length still comes in time. */
const DEFAULT_MAX_TOKENS = 16_384;
/** Models up to Claude 4.5 think for a number of tokens, and later ones with an effort. */
const TAKES_BUDGET = /claude-(3|\w+-4([-.][015])?(?![-.]\d(?!\d)))/;
const CACHE_MARK = { anthropic: { cacheControl: { type: "ephemeral" } } };

export const adapter: ProviderAdapter = {
  createModel: (settings, modelId) => createAnthropic(settings).languageModel(modelId),
  prepare,
  parsesArguments: true,
};

function prepare(given: ChatCallRequest): PreparedRequest {
  const split = splitNativeSettings(given);
  const { reasoning_effort, parallel_tool_calls, user, ...request } = split.request;
  const { nativeSettings } = split;
  const options = thinkingOptions(reasoning_effort, given.model);
  if (parallel_tool_calls === false) options.disableParallelToolUse = true;
  if (typeof user === "string") options.metadata = { userId: user };

  // The API refuses an empty message, which is what a model that said nothing leaves in the conversation.
  request.messages = request.messages.filter((message) => message.role !== "assistant" || hasContent(message));
  if (wantsCacheMarks(given)) request.messages = withCacheMarks(request.messages);
  if (nativeSettings.cache_control === false) delete nativeSettings.cache_control;

  const hasLimit = typeof (request.max_completion_tokens ?? request.max_tokens) === "number";
  if (!hasLimit) request.max_tokens = DEFAULT_MAX_TOKENS + nativeBudget(nativeSettings);
  return {
    request: withProviderOptions(request, "anthropic", options),
    nativeSettings,
    ownChoices: hasLimit ? [] : ["maxOutputTokens"],
  };
}

function thinkingOptions(effort: string | null | undefined, model: string): JsonObject {
  if (!effort) return {};
  if (effort === "none") return { thinking: { type: "disabled" } };
  if (TAKES_BUDGET.test(model)) return { thinking: { type: "enabled", budgetTokens: thinkingBudget(effort) } };
  return { thinking: { type: "adaptive" }, effort: effort === "minimal" ? "low" : effort };
}

function nativeBudget({ thinking }: JsonObject): number {
  return isObject(thinking) && typeof thinking.budget_tokens === "number" ? thinking.budget_tokens : 0;
}

function hasContent(message: Message): boolean {
  return textOf(message) !== "" || Boolean(message.tool_calls?.length || message.refusal);
}

/** Writing to the cache costs more than plain input, so a lone question, which nothing will follow, is not marked. */
function wantsCacheMarks({ messages, tools, cache_control, providerOptions }: ChatCallRequest): boolean {
  if (cache_control !== undefined || providerOptions?.anthropic?.cacheControl) return false;
  // The API takes only four marks, so a caller who sets any has them all.
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  if ([...messages, ...parts].some((one) => "providerOptions" in one)) return false;
  return Boolean(tools?.length) || messages.some(({ role }) => role === "assistant");
}

/** Marks what other rollouts share (the system prompt, and examples), and the end, from which the next turn goes on. */
function withCacheMarks(messages: readonly Message[]): Message[] {
  const marked = [
    messages.findLastIndex(({ role }) => role === "system" || role === "developer"),
    messages.findLastIndex(({ role }) => role === "assistant"),
    messages.length - 1,
  ];
  return messages.map((message, at) => (marked.includes(at) ? { ...message, providerOptions: CACHE_MARK } : message));
}
