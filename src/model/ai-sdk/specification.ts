import type { JsonObject } from "../../core/json.js";

/** The versions of `@ai-sdk/provider`'s language model, as AI SDK 5, 6 and 7 use them. */
export const VERSIONS = ["v2", "v3", "v4"] as const;
export type Version = (typeof VERSIONS)[number];

/** A piece of a message. Its other keys depend on its type, and on the version. */
export type Part = { type: string } & Record<string, unknown>;

export interface PromptMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | Part[];
  providerOptions?: JsonObject;
}

interface CallOptions {
  prompt: PromptMessage[];
  abortSignal?: AbortSignal;
}

/** The members of a model that rollpool uses. Their results are read leniently, as a server's replies are. */
export interface LanguageModel {
  specificationVersion: Version;
  provider: string;
  modelId: string;
  doGenerate(options: CallOptions): PromiseLike<unknown>;
  doStream(options: CallOptions): PromiseLike<{ stream: AsyncIterable<Part> }>;
}
