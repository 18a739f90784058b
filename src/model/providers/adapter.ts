// What differs between providers. Each built-in one has a sibling file, and `other-package.ts` serves the rest.
import type { JsonObject } from "../../core/json.js";
import type { ChatCallRequest } from "../ai-sdk/request.js";

/** The settings that every provider package takes. */
export interface PackageSettings {
  baseURL: string | undefined;
  apiKey: string | undefined;
  fetch: typeof fetch;
  /** Names a tool call that the server gave no id. */
  generateId(): string;
}

export interface PreparedRequest {
  /** The chat request that the package is to translate. */
  request: ChatCallRequest;
  /** Settings in the provider's own words, which are laid over the body that the package makes. */
  nativeSettings?: JsonObject;
  /** The AI SDK's names of settings that rollpool chose itself, and about which the user needs no warning. */
  ownChoices?: readonly string[];
}

export interface ProviderAdapter {
  /** Makes the package's language model. It is called for each model call, since each has its own `fetch`. */
  createModel(settings: PackageSettings, modelId: string): unknown;
  prepare(request: ChatCallRequest): PreparedRequest;
  /** Whether the API's unstreamed replies hold tool arguments as an object, and not as the text that the model wrote. */
  parsesArguments?: boolean;
}
