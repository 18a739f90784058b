import type { MessageInput } from "../records/messages.js";

/** Where a model server is, and which API it has. Workers call it themselves. */
export interface ClientSettings {
  /** `chat` (the default), `anthropic`, `responses`, `google`, or the name of an installed AI SDK provider package. */
  provider?: string;
  /** Up to and without `/chat/completions`. Default `OPENAI_BASE_URL`, or the provider's own. The policy may have several. */
  baseUrl?: string | readonly string[];
  /** The variable that holds the key. Default the provider's own, such as `OPENAI_API_KEY`; if that is unset, no key is sent. */
  apiKeyVar?: string;
  apiKey?: string;
  headers?: Record<string, string>;
}

export interface ChatRequest {
  model: string;
  messages: readonly MessageInput[];
}

/** Any object with the OpenAI SDK's `chat.completions.create`. It stays in the caller's process. */
export interface ChatClient {
  chat: { completions: { create(body: ChatRequest, options?: { signal?: AbortSignal | null }): unknown } };
}
