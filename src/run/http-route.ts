// Checks the settings with which a worker calls a model server itself.
// No message here repeats a value, since any of them may be a key in the wrong place.
import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { validate } from "../core/validation.js";
import { hint, type MessageText, option, words } from "../core/wording.js";
import type { HttpRoute } from "../records/call.js";

const DEFAULT_KEY_VAR = "OPENAI_API_KEY";
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** The HTTP client sets these itself, and a request would break if they were replaced. */
const RESERVED_HEADER = /^(content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

/** The option that holds the policy's client. The command has no flag for it, but one for each of its settings. */
export const POLICY_CLIENT = "client";

const settingsSchema = z.strictObject({
  baseUrl: z.string().default("https://api.openai.com/v1"),
  apiKeyVar: z.string().optional(),
  apiKey: z.string().optional(),
  headers: z.record(z.string(), z.string()).default({}),
});
type Settings = z.output<typeof settingsSchema>;

/** `path` says where among the options the client was given, such as `models.judge.client`. */
export function httpRoute(client: object, model: string, maxRetries: number, path: string): HttpRoute {
  const settings = validate(settingsSchema, client, "INVALID_OPTIONS", nameClient(path));
  checkBaseUrl(settings.baseUrl, path);
  const { key, variable } = readKey(settings, path);
  checkHeaders(settings.headers, path);
  return {
    via: "http",
    model,
    base_url: settings.baseUrl,
    api_key: key,
    api_key_var: variable,
    headers: settings.headers,
    max_retries: maxRetries,
  };
}

function checkBaseUrl(baseUrl: string, path: string): void {
  const name = nameSetting(path, "baseUrl");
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

/** Returns the key, or null to send none, and the variable that it was looked for in. */
function readKey({ apiKey, apiKeyVar }: Settings, path: string): { key: string | null; variable: string | null } {
  if (apiKey !== undefined && apiKeyVar !== undefined) {
    throw refuse(words`${nameClient(path)} has both apiKey and apiKeyVar. Give one.`);
  }
  if (apiKeyVar !== undefined && !/^[A-Za-z_]\w*$/.test(apiKeyVar)) {
    const name = nameSetting(path, "apiKeyVar");
    throw refuse(words`${name} must be the name of an environment variable, and not the key itself.`);
  }
  const variable = apiKey === undefined ? (apiKeyVar ?? DEFAULT_KEY_VAR) : null;
  const key = (variable === null ? apiKey : process.env[variable])?.trim() || null;
  // The default variable may be unset, because a local server needs no key.
  if (key === null && variable !== null && variable !== DEFAULT_KEY_VAR) {
    // A name that is not in capitals may be the key itself, so it is not shown.
    const shown = /^[A-Z_][A-Z\d_]*$/.test(variable) ? ` ${variable}` : "";
    throw refuse(`The key variable${shown} is not set. Set it, or name none to send no key.`);
  }
  if (key !== null && !HEADER_VALUE.test(key)) {
    const whose = path === POLICY_CLIENT ? hint("policy-client", ` of ${path}`) : words` of ${nameClient(path)}`;
    throw refuse(words`The key${whose} has a character that a header cannot hold.`);
  }
  return { key, variable };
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
