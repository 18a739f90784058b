import { Abort } from "../../core/abort.js";
import { cancelled, wrapError } from "../../core/errors.js";
import { checkSize, type Limits } from "../../core/limits.js";
import { redactText, redactUrls } from "../../core/redact.js";
import { Connections } from "../../model/connections.js";
import { keyAdvice, type Transport } from "../../model/endpoint.js";
import { hideKeys } from "../../model/relay.js";
import { httpTransport } from "../../model/transports.js";
import {
  type Call,
  type Exchange,
  type ModelRoute,
  type Relay,
  replicaRole,
  routeSecrets,
} from "../../records/backend.js";
import { POLICY } from "../../records/summary.js";
import type { PoolEmitter } from "../pool/events.js";
import { modelAddress, type NetworkRoute, type NetworkSettings } from "../protocol/network.js";

interface OutboundCall {
  id: string;
  settings: NetworkSettings;
  relay: Relay;
}

/** Turns a call into what may leave this machine. Keys and headers stay here, and so do the calls that need them. */
export class Outbound {
  readonly #limits: Limits;
  readonly #connections: Connections;
  readonly #events: PoolEmitter;
  readonly #who: string;
  readonly #relayed = new Set<string>();

  constructor(limits: Limits, events: PoolEmitter, who: "The host does" | "The nodes do") {
    this.#limits = limits;
    this.#connections = new Connections(limits);
    this.#events = events;
    this.#who = who;
  }

  /** `allowed` are the base URLs that the other side calls itself. */
  prepare({ id, settings, relay }: Call, allowed: readonly string[]): OutboundCall {
    const own = new Map<string, { send: Transport; secrets: string[] }>();
    const convert = (role: string, route: ModelRoute): NetworkRoute => {
      const { model, max_retries } = route;
      if (route.via === "relay")
        return { via: "relay", model, max_retries, base_url: route.base_url && redactUrls(route.base_url) };
      const base_url = modelAddress(route.base_url);
      const plain = Object.keys(route.headers).length === 0 && new URL(route.base_url).search === "";
      own.set(role, { send: httpTransport(route, this.#connections), secrets: routeSecrets(route) });
      if (plain && allowed.includes(base_url)) return { via: "host", model, max_retries, base_url };
      this.#noteRelayed(base_url);
      return { via: "relay", model, max_retries, base_url: redactUrls(route.base_url), key_advice: keyAdvice(route) };
    };
    const { policy, models } = settings;
    return {
      id,
      settings: {
        ...settings,
        policy: policy === null || policy === "baseline" ? policy : convert(POLICY, policy),
        replicas: settings.replicas.map((route, at) => convert(replicaRole(at), route)),
        models: Object.fromEntries(Object.entries(models).map(([name, route]) => [name, convert(name, route)])),
      },
      relay: (role, body, signal) => {
        const found = own.get(role);
        return found ? this.#post(found.send, body, signal, found.secrets) : relay(role, body, signal);
      },
    };
  }

  #noteRelayed(address: string): void {
    if (this.#relayed.has(address)) return;
    this.#relayed.add(address);
    const message = `${this.#who} not call ${address}, so those calls are relayed through this process.`;
    this.#events.emit("notice", { code: "RELAYED", message });
  }

  async #post(send: Transport, body: string, signal: AbortSignal, secrets: string[]): Promise<Exchange> {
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

  close(): Promise<void> {
    return this.#connections.close();
  }
}
