// Decides how each model of a call is reached: by a worker over HTTP, or by a relay to the caller's own client.
import { RollpoolError, textProperty } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { hint, type MessageText, option, words } from "../core/wording.js";
import type { ChatClient } from "../model/client.js";
import { callClient } from "../model/relay.js";
import type { Backend } from "../records/backend.js";
import type { CallSettings, ModelRoute, Relay } from "../records/call.js";
import { POLICY } from "../records/summary.js";
import { httpRoute, POLICY_CLIENT } from "./http-route.js";
import type { CheckedCall } from "./options.js";

const DEFAULT_RETRIES = 4;
const MAX_REPLICAS = 256;

/** Stands in for a `client` whose route a host has already decided. */
export class RoutedClient {
  constructor(
    readonly route: ModelRoute,
    readonly relay: Relay,
  ) {}
}

/** Which models a call must be given. Scoring needs the environment's other models, but no policy. */
export type Needs = "all" | "others" | "none";

type PolicyRoutes = Pick<CallSettings, "policy" | "replicas">;

/** Makes the route to one model. `path` says where among the options its client was given, for errors. */
type MakeRoute = (role: string, client: object, model: string, path: string) => ModelRoute;

/** Returns a route for each model that the call needs, and refuses a call that lacks one. */
export function routeModels(
  { info, limits }: Backend,
  options: CheckedCall,
  needs: Needs,
): PolicyRoutes & Pick<CallSettings, "models"> & { relay: Relay } {
  const { maxModelRetries } = options;
  const clientsByRole = new Map<string, ChatClient | RoutedClient>();
  const makeRoute: MakeRoute = (role, client, model, path) => {
    if (client instanceof RoutedClient) {
      clientsByRole.set(role, client);
      return { ...client.route, max_retries: maxModelRetries ?? DEFAULT_RETRIES };
    }
    if (isChatClient(client)) {
      clientsByRole.set(role, client);
      return relayRoute(client, model, maxModelRetries);
    }
    return httpRoute(client, model, maxModelRetries ?? DEFAULT_RETRIES, path);
  };
  const relay: Relay = async (role, body, signal) => {
    const client = clientsByRole.get(role);
    if (client === undefined) return { kind: "threw", code: "PROTOCOL_ERROR", message: `No client for "${role}".` };
    if (client instanceof RoutedClient) return client.relay(role, body, signal);
    return callClient(client, body, signal, limits);
  };

  const policyRoutes = needs === "all" ? routePolicy(info, options, makeRoute) : { policy: null, replicas: [] };
  const models = needs === "none" ? {} : routeOtherModels(info.models, options.models, makeRoute);
  return { ...policyRoutes, models, relay };
}

function routePolicy(info: Backend["info"], { client, model }: CheckedCall, makeRoute: MakeRoute): PolicyRoutes {
  if (model === undefined) {
    throw refuse(`No model was given. Name one${info.has_baseline ? ', or use "baseline"' : ""}.`);
  }
  if (client !== undefined) {
    const routes = clientPerServer(client).map((one) => makeRoute(POLICY, one, model, POLICY_CLIENT));
    const [policy = null, ...replicas] = routes;
    return { policy, replicas };
  }
  if (model !== "baseline") throw refuse(`The model "${model}" has no client. Give one, such as { baseUrl }.`);
  if (!info.has_baseline) {
    const advice = hint("name-model", "Name a model and its server");
    throw refuse(words`The environment "${info.env_id}" has no scripted policy, so "baseline" cannot run. ${advice}.`);
  }
  return { policy: "baseline", replicas: [] };
}

/** Splits settings whose `baseUrl` is a list into one client for each URL. Any other client stays as it is. */
function clientPerServer(client: object): object[] {
  const urls = !isChatClient(client) && "baseUrl" in client ? client.baseUrl : undefined;
  if (!Array.isArray(urls)) return [client];
  if (urls.length === 0 || urls.length > MAX_REPLICAS) {
    throw refuse(words`${option("baseUrl", "client.baseUrl")} must have 1 to ${MAX_REPLICAS} URLs.`);
  }
  return urls.map((baseUrl) => ({ ...client, baseUrl }));
}

function routeOtherModels(
  names: readonly string[],
  choices: CheckedCall["models"],
  makeRoute: MakeRoute,
): CallSettings["models"] {
  const routes = names.map((name): [string, ModelRoute] => {
    const choice = Object.hasOwn(choices, name) ? choices[name] : undefined;
    if (choice === undefined) {
      const example = `{ "${name}": { "client": { "baseUrl": ... }, "model": ... } }`;
      throw refuse(words`The environment needs a model "${name}". Give it in ${option("models")}, as ${example}.`);
    }
    return [name, makeRoute(name, choice.client, choice.model, `models.${name}.client`)];
  });
  return Object.fromEntries(routes);
}

/** Unless the call says otherwise, an SDK object is retried at least as often as it would retry by itself. */
function relayRoute(client: ChatClient, model: string, maxModelRetries: number | undefined): ModelRoute {
  const ownRetries = "maxRetries" in client && typeof client.maxRetries === "number" ? client.maxRetries : 0;
  const maxRetries = maxModelRetries ?? Math.max(DEFAULT_RETRIES, ownRetries);
  return { via: "relay", model, base_url: textProperty(client, "baseURL"), max_retries: maxRetries };
}

function isChatClient(client: object): client is ChatClient {
  const chat = "chat" in client ? client.chat : undefined;
  return isObject(chat) && isObject(chat.completions) && typeof chat.completions.create === "function";
}

function refuse(message: MessageText): RollpoolError {
  return new RollpoolError("INVALID_OPTIONS", message);
}
