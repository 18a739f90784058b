import { modelAddress } from "../../backend/protocol/network.js";
import { RollpoolError } from "../../core/errors.js";
import { redactUrls } from "../../core/redact.js";
import type { Exchange, Relay } from "../../records/call.js";
import { RoutedClient } from "../../run/routes.js";
import type { Host } from "../core/host.js";
import type { WireModel } from "./options.js";

const CANCELLED: Exchange = { kind: "threw", code: "CANCELLED", message: "The call was cancelled." };

/** Decides who calls each of a connection's models, and tracks the model calls that are relayed to its client. */
export class Relays {
  readonly #host: Host;
  readonly #send: (message: object) => void;
  readonly #waiting = new Map<number, (exchange: Exchange) => void>();
  #lastModelCall = 0;

  constructor(host: Host, send: (message: object) => void) {
    this.#host = host;
    this.#send = send;
  }

  /** Gives the `client` option for one model of the call `id`. `callEnded` aborts when that call is over. */
  route(id: number, { name, base_url, relay, credentials }: WireModel, callEnded: AbortSignal): object {
    if (credentials) {
      if (!this.#host.settings.isOwned) throw new RollpoolError("HOST_REFUSED", "This host takes no client's key.");
      return { baseUrl: base_url, apiKey: credentials.api_key, headers: credentials.headers };
    }
    const { allowlist } = this.#host;
    const address = modelAddress(base_url);
    // An allowed address has no query, so a URL with one is relayed rather than called without it.
    const hasQuery = new URL(base_url).search !== "";
    const hostCalls = !relay && !hasQuery && allowlist.baseUrls.includes(address);
    const route = allowlist.route({
      via: hostCalls ? "host" : "relay",
      model: name,
      base_url: hostCalls ? address : redactUrls(base_url),
      max_retries: 0,
    });
    this.#host.noteRoutes({ policy: route, models: {} });
    return new RoutedClient(route, this.#relay(id, callEnded));
  }

  /** Takes the client's reply to a model call. A reply to a model call that was cancelled is dropped. */
  settle(modelCall: number, exchange: Exchange): void {
    this.#waiting.get(modelCall)?.(exchange);
  }

  #relay(id: number, callEnded: AbortSignal): Relay {
    return (role, body, signal) =>
      new Promise((resolve) => {
        if (signal.aborted || callEnded.aborted) {
          resolve(CANCELLED);
          return;
        }
        this.#lastModelCall++;
        const model_call = this.#lastModelCall;
        const finish = (exchange: Exchange): void => {
          this.#waiting.delete(model_call);
          signal.removeEventListener("abort", cancel);
          callEnded.removeEventListener("abort", cancel);
          resolve(exchange);
        };
        const cancel = (): void => {
          this.#send({ type: "model_cancel", id, model_call });
          finish(CANCELLED);
        };
        this.#waiting.set(model_call, finish);
        signal.addEventListener("abort", cancel);
        callEnded.addEventListener("abort", cancel);
        this.#send({ type: "model_call", id, model_call, role, body });
      });
  }
}
