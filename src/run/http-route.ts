// Checks the settings with which a worker calls a model server itself.
// No message here repeats a value, since any of them may be a key in the wrong place.
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { validate } from "../core/validation.js";
import { hint, type MessageText, option, words } from "../core/wording.js";
import {
  BUILT_IN_PROVIDERS,
  type BuiltInProvider,
  completeBaseUrl,
  defaultKeyVariable,
} from "../model/providers/built-in.js";
import { findProviderModule, packageOf } from "../model/providers/find-package.js";
import { CHAT, type HttpRoute } from "../records/call.js";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** The HTTP client sets these itself, and a request would break if they were replaced. */
const RESERVED_HEADER = /^(content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

/** The option that holds the policy's client. The command has no flag for it, but one for each of its settings. */
export const POLICY_CLIENT = "client";

const settingsSchema = z.strictObject({
  provider: z.string().default(CHAT),
  baseUrl: z.string().optional(),
  apiKeyVar: z.string().optional(),
  apiKey: z.string().optional(),
  headers: z.record(z.string(), z.string()).default({}),
});
type Settings = z.output<typeof settingsSchema>;

/** `path` says where among the options the client was given, such as `models.judge.client`. */
export function httpRoute(client: object, model: string, maxRetries: number, path: string): HttpRoute {
  const settings = validate(settingsSchema, client, "INVALID_OPTIONS", nameClient(path));
  const { provider, baseUrl, headers } = settings;
  if (baseUrl !== undefined) checkBaseUrl(baseUrl, nameSetting(path, "baseUrl"));
  const builtIn = BUILT_IN_PROVIDERS.get(provider);
  const server = builtIn ? builtInServer(builtIn, settings, path) : packageServer(settings, path);
  checkHeaders(headers, path);
  return { via: "http", model, provider, ...server, headers, max_retries: maxRetries };
}

type Server = Pick<HttpRoute, "base_url" | "api_key" | "api_key_var" | "provider_module" | "package_finds_key">;

function builtInServer(builtIn: BuiltInProvider, settings: Settings, path: string): Server {
  const given = settings.baseUrl ?? urlInVariable(builtIn.urlVariable) ?? builtIn.defaultUrl;
  const base_url = settings.provider === CHAT ? given : completeBaseUrl(builtIn, given);
  return { base_url, ...readKey(settings, defaultKeyVariable(builtIn, base_url), path) };
}

function urlInVariable(variable: string): string | undefined {
  const url = process.env[variable]?.trim();
  if (!url) return undefined;
  checkBaseUrl(url, `The variable ${variable}`);
  return url;
}

/** A package knows its own URL and key variable. It may use that variable only if it also calls its own URL. */
function packageServer(settings: Settings, path: string): Server {
  const { provider, baseUrl, apiKey, apiKeyVar } = settings;
  const name = nameSetting(path, "provider");
  const choices = `${[...BUILT_IN_PROVIDERS.keys()].join(", ")}, or an installed AI SDK provider package`;
  const packageName = packageOf(provider);
  if (packageName === undefined) throw refuse(words`${name} must be ${choices}, such as @ai-sdk/mistral.`);
  const provider_module = findProviderModule(provider);
  if (provider_module === undefined) {
    // A name with no scope is more often a slip than a package, and may even be a key.
    const isPlausible = /^@|provider/.test(packageName);
    const advice = isPlausible
      ? `"${provider}" is not installed in this project. Run: npm install ${packageName}`
      : "To add one, such as Mistral's, run: npm install @ai-sdk/mistral";
    throw refuse(words`${name} must be ${choices}. ${advice}`);
  }
  return {
    provider_module,
    base_url: baseUrl ?? null,
    ...readKey(settings, null, path),
    package_finds_key: baseUrl === undefined && apiKey === undefined && apiKeyVar === undefined,
  };
}

function checkBaseUrl(baseUrl: string, name: MessageText): void {
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw refuse(words`${name} must be an http or https URL, such as http://127.0.0.1:8000/v1.`);
  }
  if (baseUrl.includes("%") && !hasReadableLogin(new URL(baseUrl))) {
    throw refuse(words`${name} has a stray % in its user name or password. Write it as %25.`);
  }
}

function hasReadableLogin({ username, password }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}

/** Returns the key, or null to send none, and the variable in which it was looked for. */
function readKey(
  { apiKey, apiKeyVar }: Settings,
  defaultVariable: string | null,
  path: string,
): Pick<HttpRoute, "api_key" | "api_key_var"> {
  if (apiKey !== undefined && apiKeyVar !== undefined) {
    throw refuse(words`${nameClient(path)} has both apiKey and apiKeyVar. Give one.`);
  }
  if (apiKeyVar !== undefined && !/^[A-Za-z_]\w*$/.test(apiKeyVar)) {
    const name = nameSetting(path, "apiKeyVar");
    throw refuse(words`${name} must be the name of an environment variable, and not the key itself.`);
  }
  const variable = apiKey === undefined ? (apiKeyVar ?? defaultVariable) : null;
  const key = (variable === null ? apiKey : process.env[variable])?.trim() || null;
  // The default variable may be unset, because a local server needs no key.
  if (key === null && variable !== null && variable !== defaultVariable) {
    // A name that is not in capitals may be the key itself, so it is not shown.
    const shown = /^[A-Z_][A-Z\d_]*$/.test(variable) ? ` ${variable}` : "";
    throw refuse(`The key variable${shown} is not set. Set it, or name none to send no key.`);
  }
  if (key !== null && !HEADER_VALUE.test(key)) {
    const whose = path === POLICY_CLIENT ? hint("policy-client", ` of ${path}`) : words` of ${nameClient(path)}`;
    throw refuse(words`The key${whose} has a character that a header cannot hold.`);
  }
  return { api_key: key, api_key_var: variable };
}

function checkHeaders(headers: Settings["headers"], path: string): void {
  const name = nameSetting(path, "headers");
  for (const [header, value] of Object.entries(headers)) {
    if (!HEADER_NAME.test(header)) throw refuse(words`${name} has a name with a character that a header cannot hold.`);
    if (RESERVED_HEADER.test(header)) throw refuse(words`${name} cannot set ${header}.`);
    if (!HEADER_VALUE.test(value)) throw refuse(`The header ${header} has a character that a header cannot hold.`);
  }
}

/** Marks the option that a path starts with, such as `models` in `models.judge.client`. */
function nameClient(path: string): MessageText {
  const [optionName = path] = path.split(".");
  return words`${option(optionName)}${path.slice(optionName.length)}`;
}

function nameSetting(path: string, setting: keyof Settings): MessageText {
  if (path === POLICY_CLIENT) return option(setting, `${path}.${setting}`);
  return words`${nameClient(path)}.${setting}`;
}

function refuse(message: MessageText): RollpoolError {
  return new RollpoolError("INVALID_OPTIONS", message);
}
