// What model servers answer when they refuse a request, and which side each answer belongs on.
//
// Each message is from the public source beside it, with account names, links and closing advice left out, and numbers
// put in where the source has a placeholder. Where a source gives only the message, the status and the body around it are
// that API's usual ones. None of these servers was called for this table.

/** A stop condition is scored, MODEL_ERROR fails the row, the other codes stop the run, and "wait" is tried again. */
export type Side =
  "prompt_too_long" | "max_tokens_reached" | "content_filter" | "MODEL_ERROR" | "MODEL_AUTH" | "MODEL_QUOTA" | "wait";

export interface ServerAnswer {
  api: string;
  side: Side;
  status: number;
  message: string;
  body: unknown;
  source: string;
  /** The wait that the body asks for. */
  waitMs?: number;
}

type Shape = (message: string, status: number) => unknown;
type Entry = Omit<ServerAnswer, "api" | "body"> & { shape?: Shape };

const openAi =
  (fields: object = {}): Shape =>
  (message) => ({ error: { message, type: "invalid_request_error", param: null, code: null, ...fields } });
const anthropic =
  (type = "invalid_request_error"): Shape =>
  (message) => ({ type: "error", error: { type, message } });
const google =
  (status: string, ...details: object[]): Shape =>
  (message, code) => ({ error: { code, message, status, details } });
const openRouter =
  (metadata?: object): Shape =>
  (message, code) => ({ error: { code, message, metadata } });
const liteLlm: Shape = (message, status) => ({ error: { message, type: null, param: null, code: String(status) } });
const unwrapped: Shape = (message) => ({ object: "error", message, param: null });
const onlyMessage: Shape = (message) => ({ message });
const errorAsText: Shape = (error) => ({ error });

/** OpenRouter passes a provider's body on as text. */
const passedOn =
  (provider_name: string, shape: Shape): Shape =>
  (message, code) => {
    const body = shape(message, code);
    const raw = typeof body === "string" ? body : JSON.stringify(body);
    return { error: { message: "Provider returned error", code, metadata: { raw, provider_name } } };
  };
const googleQuota = (quotaId: string) => ({
  "@type": "type.googleapis.com/google.rpc.QuotaFailure",
  violations: [{ quotaId }],
});
const googleRetry = (retryDelay: string) => ({ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay });

const github = (path: string) => `https://github.com/${path}`;
const PI_OVERFLOW = github("earendil-works/pi/blob/0716f20c/packages/ai/src/utils/overflow.ts");
const VLLM_PARAMS = github("vllm-project/vllm/blob/045e9051/vllm/renderers/params.py");
const OPENROUTER_ERRORS = "https://openrouter.ai/docs/errors";
const OUT_OF_QUOTA = "You exceeded your current quota, please check your plan and billing details.";
const GEMINI_QUOTA = `${OUT_OF_QUOTA} For more information on this error, head to: https://ai.google.dev/gemini-api/docs/rate-limits.`;
const GEMINI_METRIC =
  "* Quota exceeded for metric: generativelanguage.googleapis.com/generate_content_free_tier_requests";
const azureLimit = (seconds: number) =>
  `Requests to the ChatCompletions_Create Operation under Azure OpenAI API version 2024-02-01 have exceeded token rate limit of your current OpenAI S0 pricing tier. Please retry after ${seconds} seconds.`;

function from(api: string, usual: Shape, entries: Entry[]): ServerAnswer[] {
  return entries.map(({ shape = usual, ...entry }) => ({ api, ...entry, body: shape(entry.message, entry.status) }));
}

function says(status: number, side: Side, message: string, source: string, more: Partial<Entry> = {}): Entry {
  return { status, side, message, source: source.startsWith("https:") ? source : github(source), ...more };
}

// biome-ignore format: Each answer is its message, and then its source and anything unusual about its body.
export const SERVER_ANSWERS: ServerAnswer[] = [
  from("OpenAI", openAi(), [
    says(400, "prompt_too_long", "This model's maximum context length is 4097 tokens. However, your messages resulted in 4294 tokens. Please reduce the length of the messages.",
      "chathub-dev/chathub/issues/126", { shape: openAi({ code: "context_length_exceeded" }) }),
    says(400, "prompt_too_long", "Your input exceeds the context window of this model.",
      PI_OVERFLOW),
    says(400, "content_filter", "Invalid prompt: your prompt was flagged as potentially violating our usage policy. Please try again with a different prompt.",
      "BeehiveInnovations/pal-mcp-server/issues/178", { shape: openAi({ code: "invalid_prompt" }) }),
    says(400, "MODEL_ERROR", "max_tokens is too large: 8000. This model supports at most 4096 completion tokens, whereas you provided 8000.",
      "Zaki-1052/GPTPortal/issues/34"),
    says(429, "MODEL_QUOTA", OUT_OF_QUOTA,
      "langchain-ai/chat-langchain/issues/428", { shape: openAi({ type: "insufficient_quota", code: "insufficient_quota" }) }),
    says(429, "MODEL_ERROR", "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Requested 30601. The input or output tokens must be reduced in order to run successfully.",
      "DrShushen/climb/issues/13", { shape: openAi({ type: "tokens", code: "rate_limit_exceeded" }) }),
  ]),
  from("Azure", openAi(), [
    says(400, "prompt_too_long", "Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 289650 tokens.",
      "cline/cline/issues/5474"),
    says(400, "max_tokens_reached", "Could not finish the message because max_tokens or model output limit was reached. Please try again with higher max_tokens.",
      "decolua/9router/issues/972"),
    says(400, "content_filter", "The response was filtered due to the prompt triggering Azure OpenAI's content management policy. Please modify your prompt and retry.",
      "vibrantlabsai/ragas/issues/649", { shape: openAi({ type: null, code: "content_filter", innererror: { code: "ResponsibleAIPolicyViolation" } }) }),
    says(429, "wait", azureLimit(60),
      "DmitryKatson/bc-code-interpreter/issues/2", { waitMs: 60_000 }),
    says(429, "MODEL_QUOTA", azureLimit(86_400),
      "alex-wolf-ps/dbchatprov2/issues/2"),
  ]),
  from("Anthropic", anthropic(), [
    says(400, "prompt_too_long", "prompt is too long: 208310 tokens > 200000 maximum",
      "anthropics/claude-code/issues/12186"),
    says(400, "MODEL_QUOTA", "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.",
      "anthropics/claude-code/issues/66314"),
    says(400, "MODEL_QUOTA", "You have reached your specified workspace API usage limits. You will regain access on 2026-06-01 at 00:00 UTC.",
      "anthropics/claude-code/issues/55998"),
    says(400, "content_filter", "Output blocked by content filtering policy",
      "anthropics/claude-code/issues/55789"),
    says(413, "MODEL_ERROR", "Request exceeds the maximum size",
      PI_OVERFLOW, { shape: anthropic("request_too_large") }),
    says(429, "wait", "This request would exceed your account's rate limit. Please try again later.",
      "anthropics/claude-code/issues/55789", { shape: anthropic("rate_limit_error") }),
  ]),
  from("Bedrock", onlyMessage, [
    says(400, "prompt_too_long", "The model returned the following errors: Input is too long for requested model.",
      "continuedev/continue/issues/9592"),
    says(400, "MODEL_ERROR", "The maximum tokens you requested exceeds the model limit of 32768",
      "charmbracelet/crush/issues/946"),
    says(429, "wait", "Too many tokens, please wait before trying again.",
      "RooCodeInc/Roo-Code/issues/5050"),
    says(429, "MODEL_QUOTA", "Too many tokens per day, please wait before trying again.",
      "minorun365/agent-book/issues/29"),
  ]),
  from("Gemini", google("RESOURCE_EXHAUSTED"), [
    says(400, "prompt_too_long", "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).",
      "google-gemini/gemini-cli/issues/6678", { shape: google("INVALID_ARGUMENT") }),
    says(400, "prompt_too_long", "The input token count (134123) exceeds the maximum number of tokens allowed (131072).",
      "google-gemini/gemini-cli/issues/12214", { shape: (message, code) => [google("INVALID_ARGUMENT")(message, code)] }),
    says(400, "MODEL_AUTH", "API key not valid. Please pass a valid API key.",
      "cequence-io/openai-scala-client/issues/109", { shape: google("INVALID_ARGUMENT", { reason: "API_KEY_INVALID" }) }),
    says(429, "wait", "Resource has been exhausted (e.g. check quota).",
      "eastlondoner/vibe-tools/issues/35"),
    // This is the next answer with the id of a quota for a minute, which this source tells from the others.
    says(429, "wait", `${GEMINI_QUOTA}\n${GEMINI_METRIC}, limit: 10, model: gemini-2.5-flash\nPlease retry in 55.9s.`,
      "google-gemini/gemini-cli/blob/0306c596/packages/core/src/utils/googleQuotaErrors.ts",
      { shape: google("RESOURCE_EXHAUSTED", googleQuota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"), googleRetry("55s")), waitMs: 55_900 }),
    says(429, "MODEL_QUOTA", `${GEMINI_QUOTA}\n${GEMINI_METRIC}, limit: 20, model: gemini-2.5-flash\nPlease retry in 58.821668433s.`,
      "ogkalu2/comic-translate/issues/403", { shape: google("RESOURCE_EXHAUSTED", googleQuota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")) }),
    says(429, "MODEL_QUOTA", `${GEMINI_QUOTA}\n${GEMINI_METRIC}, limit: 0, model: gemini-3-pro\nPlease retry in 45.578569677s.`,
      "continuedev/continue/issues/9570"),
  ]),
  from("xAI", errorAsText, [
    says(400, "prompt_too_long", "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
      PI_OVERFLOW),
    says(400, "MODEL_AUTH", "Incorrect API key provided: na***ys. You can obtain an API key from https://console.x.ai.",
      "continuedev/continue/issues/10778"),
    says(403, "MODEL_QUOTA", "You have run out of credits or need a Grok subscription.",
      "Wei-Shaw/sub2api/issues/4069"),
    says(429, "MODEL_QUOTA", "Your team 1 has either used all available credits or reached its monthly spending limit.",
      "continuedev/continue/issues/10373"),
  ]),
  from("Mistral", unwrapped, [
    says(400, "prompt_too_long", "Prompt contains 34000 tokens and 0 draft tokens, too large for model with 32768 maximum context length",
      PI_OVERFLOW),
    says(429, "wait", "Service tier capacity exceeded for this model.",
      "continuedev/continue/issues/6185"),
  ]),
  from("DeepSeek", openAi({ code: "invalid_request_error" }), [
    says(400, "prompt_too_long", "This model's maximum context length is 65536 tokens. However, you requested 69648 tokens (69648 in the messages, 0 in the completion).",
      "RooCodeInc/Roo-Code/issues/1767"),
    says(400, "content_filter", "Content Exists Risk",
      "666ghj/BettaFish/issues/108"),
    says(402, "MODEL_QUOTA", "Insufficient Balance",
      "continuedev/continue/issues/11787"),
  ]),
  from("Groq", openAi({ type: "tokens", code: "rate_limit_exceeded" }), [
    says(400, "prompt_too_long", "Please reduce the length of the messages or completion.",
      PI_OVERFLOW, { shape: openAi() }),
    says(413, "MODEL_ERROR", "Request too large for model `llama-3.1-70b-versatile` in organization `org_1` on tokens per minute (TPM): Limit 6000, Requested 14368, please reduce your message size and try again.",
      "assafelovic/gpt-researcher/issues/985"),
    says(429, "wait", "Rate limit reached for model `llama-3.1-8b-instant` in organization `org_1` service tier `on_demand` on tokens per minute (TPM): Limit 6000, Used 5034, Requested 1443. Please try again in 4.77s.",
      "elizaOS/eliza/issues/4040", { waitMs: 4770 }),
    says(429, "MODEL_QUOTA", "Rate limit reached for model `llama-3.3-70b-versatile` in organization `org_1` service tier `on_demand` on tokens per day (TPD): Limit 100000, Used 97050, Requested 3619. Please try again in 9m38.016s.",
      "continuedev/continue/issues/10920"),
  ]),
  from("Together", openAi(), [
    says(400, "prompt_too_long", "The input (34000 tokens) is longer than the model's context length (32768 tokens).",
      PI_OVERFLOW),
  ]),
  from("Perplexity", openAi({ type: "requested_too_many_tokens", code: 400 }), [
    // The source's prompt is shorter, and leaves room.
    says(400, "prompt_too_long", "Requested 115120 to generate tokens, following a prompt of length 140055, which exceeds the max limit of 128000 tokens.",
      "OpenRouterTeam/ai-sdk-provider/issues/121"),
  ]),
  from("OpenRouter", openRouter(), [
    // The source's prompt is shorter, and leaves room.
    says(400, "prompt_too_long", "This endpoint's maximum context length is 131072 tokens. However, you requested about 141607 tokens (140607 of text input, 1000 in the output).",
      "Aider-AI/aider/issues/3721"),
    // This is Anthropic's answer from above, in the source's wrapping.
    says(400, "prompt_too_long", "prompt is too long: 208310 tokens > 200000 maximum",
      "reVrost/go-openrouter/pull/21", { shape: passedOn("Anthropic", anthropic()) }),
    says(400, "MODEL_ERROR", "Model 'moonshotai/kimi-k2.6' supports at most 1 image per prompt.",
      "diegosouzapw/OmniRoute/issues/3044", { shape: passedOn("Crucible", openAi()) }),
    says(401, "MODEL_AUTH", "Invalid credentials",
      OPENROUTER_ERRORS),
    says(402, "MODEL_QUOTA", "This request requires more credits, or fewer max_tokens. You requested up to 64000 tokens, but can only afford 2666.",
      "astrio-labs/forall/issues/76"),
    says(403, "content_filter", "Your chosen model requires moderation and your input was flagged",
      OPENROUTER_ERRORS, { shape: openRouter({ reasons: ["violence"], flagged_input: "q" }) }),
    says(429, "wait", "z-ai/glm-5.3-flash is temporarily rate-limited upstream. Please retry shortly.",
      "open-webui/computer/issues/293", { shape: passedOn("BaseTen", (message) => message) }),
    says(429, "MODEL_QUOTA", "Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests per day",
      "Gitlawb/openclaude/issues/936"),
  ]),
  from("LiteLLM", liteLlm, [
    says(400, "prompt_too_long", "litellm.ContextWindowExceededError: Context Window exceeded for given call.",
      PI_OVERFLOW),
    // The source's prompt is shorter, and leaves room.
    says(400, "prompt_too_long", `litellm.BadRequestError: AnthropicException - b'{"type":"error","error":{"type":"invalid_request_error","message":"input length and \`max_tokens\` exceed context limit: 200000 + 64000 > 200000, decrease input length or \`max_tokens\` and try again"}}'`,
      "Aider-AI/aider/issues/3618"),
    says(400, "content_filter", "litellm.BadRequestError: litellm.ContentPolicyViolationError: AzureException - The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
      "BerriAI/litellm/pull/16231"),
    says(400, "MODEL_QUOTA", "litellm.BadRequestError: OpenAIException - Budget has been exceeded! Current cost: 114.2, Max budget: 100.",
      "BerriAI/litellm/issues/14144"),
    says(429, "MODEL_QUOTA", `litellm.RateLimitError: RateLimitError: OpenAIException - ${OUT_OF_QUOTA} For more information on this error, read the docs.`,
      "BerriAI/litellm/issues/13467"),
  ]),
  from("vLLM", openAi({ type: "BadRequestError", code: 400 }), [
    says(400, "prompt_too_long", "This model's maximum context length is 16384 tokens. However, you requested 122946 tokens (112946 in the messages, 10000 in the completion).",
      "vllm-project/vllm/issues/20409", { shape: unwrapped }),
    says(400, "prompt_too_long", "max_tokens must be at least 1, got -186.",
      "vllm-project/vllm/issues/4667", { shape: unwrapped }),
    says(400, "prompt_too_long", "This model's maximum context length is 8192 tokens. However, your prompt contains at least 8193 input tokens, which exceeds this limit even without any output tokens.",
      VLLM_PARAMS),
  ]),
  from("SGLang", unwrapped, [
    // The source's prompt is shorter, and leaves room.
    says(400, "prompt_too_long", "Requested token count exceeds the model's maximum context length of 202752 tokens. You requested a total of 234752 tokens: 202752 tokens from the input messages and 32000 tokens for the completion.",
      "anomalyco/opencode/pull/25230"),
  ]),
  from("TGI", errorAsText, [
    says(422, "prompt_too_long", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 65537. Given: 79993 `inputs` tokens and 1024 `max_new_tokens`",
      "bytedance/UI-TARS-desktop/issues/626"),
    says(422, "prompt_too_long", "Input validation error: `inputs` must have less than 512 tokens",
      "opea-project/GenAIExamples/pull/340"),
  ]),
  from("LM Studio", errorAsText, [
    says(400, "prompt_too_long", "Trying to keep the first 14538 tokens when context the overflows. However, the model is loaded with context length of only 2048 tokens, which is not enough.",
      "dyad-sh/dyad/issues/925"),
    says(400, "prompt_too_long", "The number of tokens to keep from the initial prompt is greater than the context length.",
      "anomalyco/opencode/issues/2259"),
    says(400, "prompt_too_long", "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)",
      "anomalyco/opencode/issues/11141"),
  ]),
  from("llama.cpp", openAi({ type: "exceed_context_size_error", code: 400 }), [
    says(400, "prompt_too_long", "the request exceeds the available context size, try increasing it",
      PI_OVERFLOW),
  ]),
].flat();
