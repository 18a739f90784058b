import { z } from "zod";
import { RollpoolError, textProperty } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { validate } from "../core/validation.js";
import { hint, type MessageText, option, words } from "../core/wording.js";
import type { ChatClient } from "../model/client.js";
import { callClient } from "../model/relay.js";
import type { Backend } from "../records/backend.js";
import type { CallSettings, HttpRoute, ModelRoute, Relay } from "../records/call.js";
import { POLICY } from "../records/summary.js";
import type { CheckedCall } from "./options.js";

const DEFAULT_RETRIES = 4;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
const OWN_HEADER = /^(content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

const settingsSchema = z.strictObject({
  baseUrl: z.string().default("https://api.openai.com/v1"),
  apiKeyVar: z.string().optional(),
  apiKey: z.string().optional(),
  headers: z.record(z.string(), z.string()).default({}),
});

function refuse(message: MessageText): RollpoolError {
  return new RollpoolError("INVALID_OPTIONS", message);
}

function isChatClient(client: object): client is ChatClient {
  const chat = "chat" in client ? client.chat : undefined;
  return isObject(chat) && isObject(chat.completions) && typeof chat.completions.create === "function";
}

function hasReadableLogin({ username, password }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}

/** Marks the option in the name of a client, such as `models` in `models.judge.client`. */
function clientName(name: string): MessageText {
  const [optionName = name] = name.split(".");
  return words`${option(optionName)}${name.slice(optionName.length)}`;
}

/** No message here repeats a value, since any of them may be a key in the wrong place. */
export function httpRoute(client: object, model: string, max_retries: number, name: string): HttpRoute {
  const subject = clientName(name);
  const setting = (key: string): MessageText =>
    name === "client" ? option(key, `client.${key}`) : words`${subject}.${key}`;
  const { baseUrl, apiKeyVar, apiKey, headers } = validate(settingsSchema, client, "INVALID_OPTIONS", subject);
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw refuse(words`${setting("baseUrl")} must be an http or https URL, such as http://127.0.0.1:8000/v1.`);
  }
  if (baseUrl.includes("%") && !hasReadableLogin(new URL(baseUrl))) {
    throw refuse(words`${setting("baseUrl")} has a stray % in its user name or password. Write it as %25.`);
  }
  if (apiKey !== undefined && apiKeyVar !== undefined)
    throw refuse(words`${subject} has both apiKey and apiKeyVar. Give one.`);
  if (apiKeyVar !== undefined && !/^[A-Za-z_]\w*$/.test(apiKeyVar)) {
    throw refuse(words`${setting("apiKeyVar")} must be the name of an environment variable, and not the key itself.`);
  }
  const variable = apiKey === undefined ? (apiKeyVar ?? "OPENAI_API_KEY") : null;
  const key = (variable === null ? apiKey : process.env[variable])?.trim() || null;
  if (key === null && apiKeyVar !== undefined && apiKeyVar !== "OPENAI_API_KEY") {
    const shown = /^[A-Z_][A-Z\d_]*$/.test(apiKeyVar) ? ` ${apiKeyVar}` : "";
    throw refuse(`The key variable${shown} is not set. Set it, or name none to send no key.`);
  }
  if (!HEADER_VALUE.test(key ?? ""))
    throw refuse(
      words`The key${name === "client" ? hint("policy-client", " of client") : words` of ${subject}`} has a character that a header cannot hold.`,
    );
  for (const [header, value] of Object.entries(headers)) {
    if (!HEADER_NAME.test(header))
      throw refuse(words`${setting("headers")} has a name with a character that a header cannot hold.`);
    if (OWN_HEADER.test(header)) throw refuse(words`${setting("headers")} cannot set ${header}.`);
    if (!HEADER_VALUE.test(value)) throw refuse(`The header ${header} has a character that a header cannot hold.`);
  }
  return { via: "http", model, base_url: baseUrl, api_key: key, api_key_var: variable, headers, max_retries };
}

/** Stands for a `client` whose route a host has already decided. */
export class Routed {
  constructor(
    readonly route: ModelRoute,
    readonly relay: Relay,
  ) {}
}

/** Which models a call must be given. Scoring needs the others, but no policy. */
export type Needs = "all" | "others" | "none";

/** Decides how each model of a call is reached, and refuses a call that lacks one. */
export function routeModels(
  { info, limits }: Backend,
  options: CheckedCall,
  needs: Needs,
): Pick<CallSettings, "policy" | "replicas" | "models"> & { relay: Relay } {
  const clients = new Map<string, ChatClient | Routed>();
  const route = (role: string, client: object, model: string, name: string): ModelRoute => {
    if (client instanceof Routed) {
      clients.set(role, client);
      return { ...client.route, max_retries: options.maxModelRetries ?? DEFAULT_RETRIES };
    }
    if (!isChatClient(client)) return httpRoute(client, model, options.maxModelRetries ?? DEFAULT_RETRIES, name);
    clients.set(role, client);
    const own = "maxRetries" in client && typeof client.maxRetries === "number" ? client.maxRetries : 0;
    const max_retries = options.maxModelRetries ?? Math.max(DEFAULT_RETRIES, own);
    return { via: "relay", model, base_url: textProperty(client, "baseURL"), max_retries };
  };

  const replicas: ModelRoute[] = [];
  const routePolicy = ({ client, model }: CheckedCall): CallSettings["policy"] => {
    if (model === undefined)
      throw refuse(`No model was given. Name one${info.has_baseline ? ', or use "baseline"' : ""}.`);
    const urls = client && !isChatClient(client) && "baseUrl" in client ? client.baseUrl : undefined;
    if (Array.isArray(urls)) {
      if (urls.length === 0 || urls.length > 256)
        throw refuse(words`${option("baseUrl", "client.baseUrl")} must have 1 to 256 URLs.`);
      replicas.push(...urls.map((baseUrl) => route(POLICY, { ...client, baseUrl }, model, "client")));
      return replicas.shift() ?? null;
    }
    if (client) return route(POLICY, client, model, "client");
    if (model !== "baseline") throw refuse(`The model "${model}" has no client. Give one, such as { baseUrl }.`);
    if (info.has_baseline) return "baseline";
    throw refuse(
      words`The environment "${info.env_id}" has no scripted policy, so "baseline" cannot run. ${hint("name-model", "Name a model and its server")}.`,
    );
  };

  const policy = needs === "all" ? routePolicy(options) : null;
  const models = (needs === "none" ? [] : info.models).map((name) => {
    const choice = Object.hasOwn(options.models, name) ? options.models[name] : undefined;
    if (choice) return [name, route(name, choice.client, choice.model, `models.${name}.client`)] as const;
    throw refuse(
      words`The environment needs a model "${name}". Give it in ${option("models")}, as { "${name}": { "client": { "baseUrl": ... }, "model": ... } }.`,
    );
  });
  const relay: Relay = async (role, body, signal) => {
    const client = clients.get(role);
    if (client instanceof Routed) return client.relay(role, body, signal);
    return client
      ? callClient(client, body, signal, limits)
      : { kind: "threw", code: "PROTOCOL_ERROR", message: `No client for "${role}".` };
  };
  return { policy, replicas, models: Object.fromEntries(models), relay };
}
