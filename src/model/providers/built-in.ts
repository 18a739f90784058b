// Where each built-in provider is, and where its key is kept. This file loads no provider package.
import { CHAT } from "../../records/call.js";

export interface BuiltInProvider {
  defaultUrl: string;
  /** The variable in which the provider's own SDK looks for another URL. */
  urlVariable: string;
  /** The first of these that is set holds the key. */
  keyVariables: readonly [string, ...string[]];
  /** How the provider's keys begin, where that tells them from other providers' keys. */
  keyPrefix?: string;
  /** What follows the base URL in a request's path. A user may have copied it along with the base URL. */
  endpoint: string;
  /** The version that the provider's own SDK adds to a base URL. */
  version?: string;
}

const OPENAI = {
  defaultUrl: "https://api.openai.com/v1",
  urlVariable: "OPENAI_BASE_URL",
  keyVariables: ["OPENAI_API_KEY"],
} as const;

export const BUILT_IN_PROVIDERS: ReadonlyMap<string, BuiltInProvider> = new Map<string, BuiltInProvider>([
  [CHAT, { ...OPENAI, endpoint: "/chat/completions" }],
  [
    "anthropic",
    {
      defaultUrl: "https://api.anthropic.com/v1",
      urlVariable: "ANTHROPIC_BASE_URL",
      keyVariables: ["ANTHROPIC_API_KEY"],
      keyPrefix: "sk-ant-",
      endpoint: "/messages",
      version: "/v1",
    },
  ],
  ["responses", { ...OPENAI, endpoint: "/responses" }],
  [
    "google",
    {
      defaultUrl: "https://generativelanguage.googleapis.com/v1beta",
      urlVariable: "GOOGLE_GEMINI_BASE_URL",
      keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
      keyPrefix: "AIza",
      endpoint: "/models",
      version: "/v1beta",
    },
  ],
]);

/** Every variable that a key is read from without being named. */
export const DEFAULT_KEY_VARIABLES: readonly string[] = [...BUILT_IN_PROVIDERS.values()].flatMap(
  ({ keyVariables }) => keyVariables,
);

/** Gives a base URL the form that ends just before the endpoint, whether it was written with or without a version. */
export function completeBaseUrl({ endpoint, version }: BuiltInProvider, baseUrl: string): string {
  const url = new URL(baseUrl);
  const path = url.pathname.replace(/\/+$/, "");
  if (path.endsWith(endpoint)) url.pathname = path.slice(0, -endpoint.length);
  else if (version !== undefined && !/\/v\d\w*$/.test(path)) url.pathname = path + version;
  else url.pathname = path;
  return url.href;
}

/**
 * The variable whose key goes to `baseUrl` when the caller names none. One company's server can speak another's API,
 * as Anthropic's speaks chat completions, and it must then get its own key and not the other's.
 */
export function defaultKeyVariable(provider: BuiltInProvider, baseUrl: string): string {
  const { hostname } = new URL(baseUrl);
  const owner = [...BUILT_IN_PROVIDERS.values()].find(({ defaultUrl }) => new URL(defaultUrl).hostname === hostname);
  const usual = keyVariableOf(provider);
  if (owner === undefined) return usual;
  const holdsOwnersKey = owner.keyPrefix !== undefined && process.env[usual]?.trim().startsWith(owner.keyPrefix);
  return holdsOwnersKey ? usual : keyVariableOf(owner);
}

function keyVariableOf({ keyVariables }: BuiltInProvider): string {
  return keyVariables.find((name) => process.env[name]?.trim()) ?? keyVariables[0];
}
