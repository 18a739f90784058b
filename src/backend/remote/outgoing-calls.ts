import { Abort } from "../../core/abort.js";
import { cancelled, wrapError } from "../../core/errors.js";
import { checkSize, type Limits } from "../../core/limits.js";
import { redactText, redactUrls } from "../../core/redact.js";
import { Connections } from "../../model/connections.js";
import { keyAdvice } from "../../model/model-error.js";
import { hideKeys } from "../../model/relay.js";
import { httpTransport, type Transport } from "../../model/transports.js";
import {
  type Call,
  type Caller,
  type CallSettings,
  type Exchange,
  type HttpRoute,
  type ModelCall,
  type ModelRoute,
  routeSecrets,
} from "../../records/call.js";
import type { Capabilities } from "../../records/capabilities.js";
import { POLICY } from "../../records/summary.js";
import type { PoolEmitter } from "../pool/events.js";
import { type NetworkRoute, type NetworkSettings, serverName } from "../protocol/network.js";
import { readingReservedRoles } from "../protocol/reserved-roles.js";

interface NetworkCall {
  id: string;
  settings: NetworkSettings;
  caller: Caller;
}

interface ModelServer {
  send: Transport;
  secrets: string[];
}

/**
 * Turns a call into what may be sent to a host or a node. Keys and headers never leave this machine, so the model calls
 * that need them are relayed back and made from here.
 */
export class OutgoingCalls {
  readonly #limits: Limits;
  readonly #connections: Connections;
  readonly #events: PoolEmitter;
  readonly #noticeSubject: string;
  /** The addresses whose relaying the user has been told of. */
  readonly #reportedAddresses = new Set<string>();
  readonly #servers = new WeakMap<HttpRoute, ModelServer>();

  constructor(limits: Limits, events: PoolEmitter, noticeSubject: "The host does" | "The nodes do") {
    this.#limits = limits;
    this.#connections = new Connections(limits);
    this.#events = events;
    this.#noticeSubject = noticeSubject;
  }

  /** `allowed` names the model servers that the host or a node calls itself. */
  prepare({ id, settings, caller }: Call, allowed: readonly string[], capabilities: Capabilities): NetworkCall {
    const { policy, replicas, models, cache: _staysHere, ...rest } = settings;
    const convert = (route: ModelRoute): NetworkRoute => this.#toNetworkRoute(route, allowed);
    return {
      id,
      settings: {
        ...rest,
        // The other side may be lost, so its replies are wanted even where the caller keeps none for a resume.
        ...(capabilities.has("saved_replies") && { keeps_replies: true }),
        policy: policy === null || policy === "baseline" ? policy : convert(policy),
        replicas: replicas.map(convert),
        models: Object.fromEntries(Object.entries(models).map(([name, route]) => [name, convert(route)])),
      },
      caller: readingReservedRoles({
        ...caller,
        callModel: (modelCall, signal) => {
          const route = routeOf(settings, modelCall);
          if (route?.via === "http") return this.#callModel(route, modelCall.request, signal);
          return caller.callModel(modelCall, signal);
        },
      }),
    };
  }

  #toNetworkRoute(route: ModelRoute, allowed: readonly string[]): NetworkRoute {
    const { model, max_retries } = route;
    const shownUrl = route.base_url && redactUrls(route.base_url);
    if (route.via === "relay") return { via: "relay", model, max_retries, base_url: shownUrl };
    const address = serverName(route);
    if (isCalledByPeer(route, allowed)) return { via: "host", model, max_retries, base_url: address };
    this.#reportRelaying(address);
    return { via: "relay", model, max_retries, base_url: shownUrl, key_advice: keyAdvice(route) };
  }

  #reportRelaying(address: string): void {
    if (this.#reportedAddresses.has(address)) return;
    this.#reportedAddresses.add(address);
    const message = `${this.#noticeSubject} not call ${address}, so those calls are relayed through this process.`;
    this.#events.emit("notice", { code: "RELAYED", message });
  }

  /** Makes a model call for the other side, and takes any key out of what goes back. */
  async #callModel(route: HttpRoute, body: string, signal: AbortSignal): Promise<Exchange> {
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

  #serverOf(route: HttpRoute): ModelServer {
    let server = this.#servers.get(route);
    if (!server) {
      server = { send: httpTransport(route, this.#connections), secrets: routeSecrets(route) };
      this.#servers.set(route, server);
    }
    return server;
  }

  close(): Promise<void> {
    return this.#connections.close();
  }
}

/** Headers and a query may hold keys, so a call that needs them is made from here even if its server is allowed. */
export function isCalledByPeer(route: HttpRoute, allowed: readonly string[]): boolean {
  const hasQuery = route.base_url !== null && new URL(route.base_url).search !== "";
  const needsOnlyAddress = Object.keys(route.headers).length === 0 && !hasQuery;
  return needsOnlyAddress && allowed.includes(serverName(route));
}

/** Returns undefined for a role or a replica that the call does not have. */
function routeOf({ policy, replicas, models }: CallSettings, { role, replica }: ModelCall): ModelRoute | undefined {
  if (role !== POLICY) return Object.hasOwn(models, role) ? models[role] : undefined;
  if (replica !== undefined) return replicas[replica];
  return policy === null || policy === "baseline" ? undefined : policy;
}
