// What each API says for the failures that a status does not tell apart. test/model/server-answers.ts has the whole
// answers, with their sources. Every wording is tried on every server, since a gateway may hide which API is behind it.
import type { FailureKind } from "./failure.js";

export const MEANINGS = ["auth", "quota", "overflow", "cut_off", "filtered"] as const satisfies FailureKind[];
export type Meaning = (typeof MEANINGS)[number];

/**
 * A string is an error's code, and a pattern is a phrase of its message. A phrase does not count if the request contains
 * it. So each takes in as much of its sentence as it can, counts above all, and still counts for a row that has a part of it.
 */
type Wording = Partial<Record<Meaning, (string | RegExp)[]>>;

const WORDINGS: Record<string, Wording> = {
  OpenAI: {
    auth: ["invalid_api_key"],
    quota: [
      "insufficient_quota",
      "billing_hard_limit_reached",
      /insufficient_quota|billing_hard_limit/,
      // Gemini begins its limits for a minute with the same two sentences, and differs only from "read the docs" on.
      /exceeded your current quota, please check your plan and billing details\. For more information on this error, read the docs/,
    ],
    overflow: [
      "context_length_exceeded",
      /maximum context length(?: is [\d,]+(?: tokens)?| of [\d,]+(?: tokens)?)?/,
      /your messages resulted in \d+ tokens/,
      /(?:your input )?exceeds the context window(?: of this model)?/,
    ],
    cut_off: [/could not finish the message because max_tokens(?: or model output limit)?(?: was reached)?/],
    filtered: [
      "content_policy_violation",
      /your prompt was flagged as potentially violating our usage policy/,
      /rejected as a result of (?:our|the) safety system/,
    ],
  },
  Azure: {
    overflow: [/input tokens exceed the configured limit(?: of \d+)?/],
    filtered: ["content_filter", "ResponsibleAIPolicyViolation", /response was filtered due to the prompt triggering/],
  },
  Anthropic: {
    quota: [
      /credit balance is too low(?: to access the \w+ API)?/,
      /reached your specified (?:workspace )?API usage limits/,
    ],
    overflow: [/prompt (?:is )?too long(?:: \d+ tokens)?/, /exceed context limit(?:: \d+)?/],
    filtered: [/output blocked by content filtering policy/],
  },
  Bedrock: {
    overflow: [/input is too long(?: for requested model)?/],
  },
  Gemini: {
    auth: ["API_KEY_INVALID", /API key (?:not valid|expired)(?:\. Please (?:pass a valid|renew the) API key)?/],
    overflow: [
      /input token count(?: \(\d+\)| is \d+)? (?:exceeds|but model only supports)(?: the maximum[a-z ]*\(?\d*)?/,
    ],
  },
  xAI: {
    auth: [/incorrect API key(?: provided(?:: [\w*-]+)?)?/],
    quota: [/used all available credits or reached its monthly spending limit/, /you have run out of credits/],
    overflow: [/maximum prompt length(?: is \d+(?: but the request contains \d+)?)?/],
  },
  Mistral: {
    overflow: [/too large for model with \d+ maximum context length/],
  },
  DeepSeek: {
    quota: [/insufficient balance/],
    filtered: [/content exists risk/],
  },
  Groq: {
    overflow: [/reduce the length of the messages(?: or completion)?/],
  },
  Perplexity: {
    overflow: ["too_many_prompt_tokens", "requested_too_many_tokens"],
  },
  OpenRouter: {
    quota: [/insufficient credits/],
    filtered: ["flagged_input"],
  },
  LiteLLM: {
    quota: ["budget_exceeded", /budget has been exceeded/, /no deployments available - crossed budget/],
  },
  vLLM: {
    overflow: [
      /max_tokens must be at least 1(?:, got -?\d+)?/,
      /(?:\(length \d+\) is )?longer than the maximum model length(?: of \d+)?/,
    ],
  },
  "SGLang and Together": {
    overflow: [
      /(?:\(\d+ tokens\) is )?longer than the model\S{1,7} (?:context|max input) length/,
      /input length \(?\d+(?: tokens)?\)? exceeds (?:the )?maximum (?:allowed )?(?:input )?length/,
    ],
  },
  "TGI and Together": {
    overflow: [
      /tokens \+ `?max_new_tokens`? +must be <= \d+(?:\. Given: \d+)?/,
      /must have less than \d+ tokens(?:\. Given: \d+)?/,
    ],
  },
  "LM Studio": {
    overflow: [
      /trying to keep the first \d+ tokens when context (?:the )?overflows/,
      /tokens to keep from the initial prompt is greater than the context length/,
      /cannot truncate prompt with n_keep \(\d+\)/,
    ],
  },
  "llama.cpp": {
    overflow: [
      "exceed_context_size_error",
      /(?:\(\d+ tokens\) )?exceeds the available context size/,
      /larger than the max context size/,
    ],
  },
  "other servers": {
    overflow: [
      /context[_ ](?:length|window)[_ ](?:exceeded|exceeds limit)/,
      /prompt token count of \d+ exceeds the limit/,
      /exceeded model token limit/,
      /range of input length should be/,
      /current length is \d+ while limit is \d+/,
    ],
  },
};

/** LiteLLM names these from the words of a provider's message, so it may have been misled by a quotation too. */
export const GATEWAY_LABELS: Partial<Record<Meaning, RegExp>> = {
  overflow: /litellm\.ContextWindowExceededError/,
  filtered: /litellm\.ContentPolicyViolationError/,
};

function wordingsOf(meaning: Meaning): (string | RegExp)[] {
  return Object.values(WORDINGS).flatMap((wording) => wording[meaning] ?? []);
}

export function codesOf(meaning: Meaning): string[] {
  return wordingsOf(meaning).filter((wording) => typeof wording === "string");
}

export function phrasesOf(meaning: Meaning): RegExp[] {
  return wordingsOf(meaning).filter((wording) => wording instanceof RegExp);
}
