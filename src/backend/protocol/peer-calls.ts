import type { Call, Relay } from "../../records/backend.js";
import type { FromServer, ToServer } from "./messages.js";

const MAX_SECRETS = 1000;

/** What one worker or host has been told of the caller's calls, and the model calls that it is waiting on. */
export class PeerCalls {
  /** The keys that it was given, newest last. Its last output may date from a call that has ended. */
  readonly secrets = new Set<string>();
  readonly #send: (frame: ToServer) => void;
  readonly #open = new Map<string, Relay>();
  readonly #relayed = new Map<string, AbortController>();

  constructor(send: (frame: ToServer) => void) {
    this.#send = send;
  }

  has(call: Call): boolean {
    return this.#open.has(call.id);
  }

  /** Settings travel once to each worker, and not with every group. */
  open(call: Omit<Call, "settings"> & { settings: object }, secrets: readonly string[] = []): void {
    this.#open.set(call.id, call.relay);
    for (const secret of secrets) {
      this.secrets.delete(secret);
      this.secrets.add(secret);
    }
    for (const oldest of this.secrets) {
      if (this.secrets.size <= MAX_SECRETS) break;
      this.secrets.delete(oldest);
    }
    this.#send({ op: "open", body: { call_id: call.id, settings: JSON.stringify(call.settings) } });
  }

  release(call: Call): void {
    if (this.#open.delete(call.id)) this.#send({ op: "release", body: { call_id: call.id } });
  }

  async relay({ request_id, body }: Extract<FromServer, { op: "model_call" }>): Promise<void> {
    // A node asks again when its question may have been lost.
    if (this.#relayed.has(request_id)) return;
    const relay = this.#open.get(body.call_id);
    if (!relay) {
      return this.#send({
        op: "model_reply",
        request_id,
        body: { kind: "threw", code: "CANCELLED", message: "The call has ended." },
      });
    }
    const controller = new AbortController();
    this.#relayed.set(request_id, controller);
    const exchange = await relay(body.role, body.request, controller.signal);
    if (this.#relayed.delete(request_id)) this.#send({ op: "model_reply", request_id, body: exchange });
  }

  cancel(requestId: string): void {
    this.#relayed.get(requestId)?.abort();
    this.#relayed.delete(requestId);
  }

  cancelAll(): void {
    for (const requestId of [...this.#relayed.keys()]) this.cancel(requestId);
  }
}
