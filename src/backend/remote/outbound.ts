import { Abort } from "../../core/abort.js";
import { cancelled, wrapError } from "../../core/errors.js";
import { checkSize, type Limits } from "../../core/limits.js";
import { redactText, redactUrls } from "../../core/redact.js";
import { Connections } from "../../model/connections.js";
import { keyAdvice, type Transport } from "../../model/endpoint.js";
import { hideKeys } from "../../model/relay.js";
import { httpTransport } from "../../model/transports.js";
import type { Caller, CallSettings, HttpRoute, ModelCall } from "../../records/call.js";
import { type Call, type Exchange, type ModelRoute, routeSecrets } from "../../records/call.js";
import { POLICY } from "../../records/summary.js";
import type { PoolEmitter } from "../pool/events.js";
import { modelAddress, type NetworkRoute, type NetworkSettings } from "../protocol/network.js";
import { readingReservedRoles } from "../protocol/reserved-roles.js";

interface OutboundCall {
  id: string;
  settings: NetworkSettings;
  caller: Caller;
}

/** Turns a call into what may leave this machine. Keys and headers stay here, and so do the calls that need them. */
export class Outbound {
  readonly #limits: Limits;
  readonly #connections: Connections;
  readonly #events: PoolEmitter;
  readonly #who: string;
  /** The addresses that a notice has been given for. */
  readonly #relayed = new Set<string>();
  readonly #servers = new WeakMap<HttpRoute, { send: Transport; secrets: string[] }>();

  constructor(limits: Limits, events: PoolEmitter, who: "The host does" | "The nodes do") {
    this.#limits = limits;
    this.#connections = new Connections(limits);
    this.#events = events;
    this.#who = who;
  }

  /** `allowed` are the base URLs that the other side calls itself. */
  prepare({ id, settings, caller }: Call, allowed: readonly string[]): OutboundCall {
    const { policy, replicas, models, cache: _staysHere, ...rest } = settings;
    const convert = (route: ModelRoute): NetworkRoute => this.#convert(route, allowed);
    return {
      id,
      settings: {
        ...rest,
        policy: policy === null || policy === "baseline" ? policy : convert(policy),
        replicas: replicas.map(convert),
        models: Object.fromEntries(Object.entries(models).map(([name, route]) => [name, convert(route)])),
      },
      caller: readingReservedRoles({
        ...caller,
        callModel: (modelCall, signal) => {
          const route = routeOf(settings, modelCall);
          return route?.via === "http"
            ? this.#post(route, modelCall.request, signal)
            : caller.callModel(modelCall, signal);
        },
      }),
    };
  }

  #convert(route: ModelRoute, allowed: readonly string[]): NetworkRoute {
    const { model, max_retries } = route;
    const shownUrl = route.base_url && redactUrls(route.base_url);
    if (route.via === "relay") return { via: "relay", model, max_retries, base_url: shownUrl };
    const address = modelAddress(route.base_url);
    // Headers and a query may hold keys, so a call that needs them is made from here.
    const needsOnlyAddress = Object.keys(route.headers).length === 0 && new URL(route.base_url).search === "";
    if (needsOnlyAddress && allowed.includes(address)) return { via: "host", model, max_retries, base_url: address };
    this.#noteRelayed(address);
    return { via: "relay", model, max_retries, base_url: shownUrl, key_advice: keyAdvice(route) };
  }

  #noteRelayed(address: string): void {
    if (this.#relayed.has(address)) return;
    this.#relayed.add(address);
    const message = `${this.#who} not call ${address}, so those calls are relayed through this process.`;
    this.#events.emit("notice", { code: "RELAYED", message });
  }

  /** Makes a model call for the other side, and takes any key out of what goes back. */
  async #post(route: HttpRoute, body: string, signal: AbortSignal): Promise<Exchange> {
    const { send, secrets } = this.#serverOf(route);
    const abort = new Abort();
    signal.addEventListener("abort", () => abort.abort(cancelled()));
    try {
      const exchange = await send(body, abort);
      if (exchange.kind !== "reply") return { ...exchange, message: redactText(exchange.message, secrets) };
      checkSize(exchange.body, "The model's reply", this.#limits, "maxFrameBytes");
      const { status, headers } = exchange;
      if (headers.location) headers.location = redactText(headers.location, secrets);
      return {
        ...exchange,
        body: status === 200 ? hideKeys(exchange.body, secrets) : redactText(exchange.body, secrets),
      };
    } catch (thrown) {
      const { code, message } = wrapError(thrown, "MODEL_ERROR", "The model call failed");
      return { kind: "threw", code, message: redactText(message, secrets) };
    }
  }

  #serverOf(route: HttpRoute): { send: Transport; secrets: string[] } {
    const server = this.#servers.get(route) ?? {
      send: httpTransport(route, this.#connections),
      secrets: routeSecrets(route),
    };
    this.#servers.set(route, server);
    return server;
  }

  close(): Promise<void> {
    return this.#connections.close();
  }
}

/** Undefined for a role or a replica that the call does not have. */
function routeOf({ policy, replicas, models }: CallSettings, { role, replica }: ModelCall): ModelRoute | undefined {
  if (role !== POLICY) return Object.hasOwn(models, role) ? models[role] : undefined;
  if (replica !== undefined) return replicas[replica];
  return policy === null || policy === "baseline" ? undefined : policy;
}
