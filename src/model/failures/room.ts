// Reads how much room is left for a reply, from a server that refuses a prompt and `max_tokens` together.
import type { RequestBody } from "../request-body.js";
import type { Room } from "./failure.js";
import type { ServerWords } from "./server-words.js";

/** Each gives the `context`, the tokens asked for the `reply`, and either the `prompt` or the `total` of the two. */
const COUNTS = [
  // OpenAI, Azure, DeepSeek, OpenRouter and older vLLM
  /context length is (?<context>\d+) tokens[.,] however,? you requested (?:about )?(?<total>\d+) tokens \([^()]*?(?<reply>\d+) (?:in|for) the (?:completion|output)\)/,
  // vLLM
  /too large: (?<reply>\d+)\. This model\S{1,7} maximum context length is (?<context>\d+) tokens and your request has (?<prompt>\d+) input tokens/,
  /context length is (?<context>\d+) tokens\. However, you requested (?<reply>\d+) output tokens and your prompt contains (?<prompt>\d+) input tokens/,
  // SGLang
  /context length of (?<context>\d+) tokens\. You requested a total of \d+ tokens: (?<prompt>\d+) tokens from the input messages and (?<reply>\d+) tokens for the completion/,
  // TGI and Together
  /must be <= (?<context>\d+)\. Given: (?<prompt>\d+) `?inputs`? tokens and (?<reply>\d+) `?max_new_tokens/,
  // Anthropic
  /exceed context limit: (?<prompt>\d+) \+ (?<reply>\d+) > (?<context>\d+)/,
  // Perplexity
  /requested (?<reply>\d+) to generate tokens, following a prompt of length (?<prompt>\d+), which exceeds the max limit of (?<context>\d+)/,
];

/** vLLM stops counting a prompt at the first token too many, so these counts say nothing of the room. */
const PROMPT_NOT_COUNTED =
  /you requested [1-9]\d* output tokens and your prompt contains (?:at least \d+|\d+ characters)|you passed \d+ input (?:tokens|characters) and requested [1-9]\d* output tokens/;

/** SGLang and vLLM refuse a `max_tokens` that is larger than the whole context before they count the prompt. */
const LARGER_THAN_CONTEXT =
  /(?:is too large: \d+\. ?This model supports at most|cannot be greater than max_model_len=(?:max_total_tokens=)?) ?(?<context>\d+)(?: completion tokens)?\./;

/** The limit on a reply's tokens that a request sets, under either of its names. */
export function replyLimitOf(request: RequestBody): number | undefined {
  return [request.max_completion_tokens, request.max_tokens].find((limit) => typeof limit === "number");
}

/** Undefined if the server gave no counts. It is 0 or less if the prompt alone fills the context. */
export function roomLeft(words: ServerWords, request: RequestBody): Room | undefined {
  const [counts] = COUNTS.flatMap((phrase) => words.findAll(phrase, "unquoted"));
  if (!counts?.groups) return words.says(PROMPT_NOT_COUNTED, "unquoted") ? "unstated" : undefined;

  const reply = Number(counts.groups.reply);
  const total = Number(counts.groups.total ?? Number(counts.groups.prompt) + reply);
  // Some versions of SGLang also refuse a request that fills the context exactly.
  const excess = Math.max(total - Number(counts.groups.context), 1);
  // A provider may have added to the request's limit, as Anthropic's adds the budget for thinking.
  return Math.min(reply, replyLimitOf(request) ?? reply) - excess;
}

/** The size of the context, if the server says that `max_tokens` alone is larger. */
export function contextBelowLimit(words: ServerWords): number | undefined {
  const [match] = words.findAll(LARGER_THAN_CONTEXT, "unquoted");
  return match && Number(match.groups?.context);
}
