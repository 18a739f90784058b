import { modelAddress } from "../../backend/protocol/network.js";
import { redactUrls } from "../../core/redact.js";
import type { Exchange, Relay } from "../../records/call.js";
import { Routed } from "../../run/routes.js";
import type { Host } from "../core/host.js";
import type { WireModel } from "./options.js";

const CANCELLED: Exchange = { kind: "threw", code: "CANCELLED", message: "The call was cancelled." };

/** Decides who calls each of a connection's models, and keeps the model calls that its client is making. */
export class Relays {
  readonly #host: Host;
  readonly #send: (message: object) => void;
  readonly #waiting = new Map<number, (exchange: Exchange) => void>();
  #count = 0;

  constructor(host: Host, send: (message: object) => void) {
    this.#host = host;
    this.#send = send;
  }

  /** For one model of the call `id`, which is over once `ended` aborts. */
  route(id: number, { name, base_url, relay }: WireModel, ended: AbortSignal): Routed {
    const { inbound } = this.#host;
    const address = modelAddress(base_url);
    const allowed = !relay && new URL(base_url).search === "" && inbound.allowedModels.includes(address);
    const route = inbound.route({
      via: allowed ? "host" : "relay",
      model: name,
      base_url: allowed ? address : redactUrls(base_url),
      max_retries: 0,
    });
    this.#host.noteRoutes({ policy: route, models: {} });
    return new Routed(route, this.#relay(id, ended));
  }

  /** A reply that comes after its call was cancelled is dropped. */
  settle(modelCall: number, exchange: Exchange): void {
    this.#waiting.get(modelCall)?.(exchange);
  }

  #relay(id: number, ended: AbortSignal): Relay {
    return (role, body, signal) =>
      new Promise((resolve) => {
        if (signal.aborted || ended.aborted) return resolve(CANCELLED);
        const model_call = ++this.#count;
        const finish = (exchange: Exchange): void => {
          this.#waiting.delete(model_call);
          for (const one of [signal, ended]) one.removeEventListener("abort", cancel);
          resolve(exchange);
        };
        const cancel = (): void => {
          this.#send({ type: "model_cancel", id, model_call });
          finish(CANCELLED);
        };
        this.#waiting.set(model_call, finish);
        for (const one of [signal, ended]) one.addEventListener("abort", cancel);
        this.#send({ type: "model_call", id, model_call, role, body });
      });
  }
}
