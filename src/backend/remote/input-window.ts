import { cancelled } from "../../core/errors.js";
import type { GroupRequest } from "../../records/group-request.js";
import { MAX_HELD_INPUT_BYTES } from "../protocol/network.js";

/** A host may still hold inputs whose cancellation is on its way, so a client stays a little under the host's bound. */
const WINDOW_BYTES = MAX_HELD_INPUT_BYTES * (15 / 16);

interface Waiting {
  bytes: number;
  start(): void;
  reject(error: unknown): void;
}

/**
 * Holds back groups that bring their own inputs, in order, while the other side holds as much of those as it will. A host
 * cannot do that by reading more slowly, since replies to its relayed model calls arrive on the same socket.
 */
export class InputWindow {
  readonly #machineCount: () => number;
  readonly #waiting = new Map<string, Waiting>();
  #sentBytes = 0;

  constructor(machineCount: () => number = () => 1) {
    this.#machineCount = machineCount;
  }

  send(requestId: string, request: GroupRequest, send: () => Promise<Buffer>): Promise<Buffer> {
    if (!("members" in request)) return send();
    const bytes = request.members.length;
    return new Promise((resolve, reject) => {
      const start = (): void => {
        const finish = (): void => {
          this.#sentBytes -= bytes;
          this.#startWaiting();
        };
        this.#sentBytes += bytes;
        send().then(resolve, reject).finally(finish);
      };
      this.#waiting.set(requestId, { bytes, start, reject });
      this.#startWaiting();
    });
  }

  /** Does nothing for a request that has been sent. */
  cancel(requestId: string): void {
    const waiting = this.#waiting.get(requestId);
    if (!waiting) return;
    this.#waiting.delete(requestId);
    waiting.reject(cancelled());
    // A call cancels all its requests in one go, and none of those should be sent in the meantime.
    queueMicrotask(() => this.#startWaiting());
  }

  #startWaiting(): void {
    const windowBytes = WINDOW_BYTES * Math.max(1, this.#machineCount());
    for (const [requestId, { bytes, start }] of this.#waiting) {
      if (this.#sentBytes > 0 && this.#sentBytes + bytes > windowBytes) return;
      this.#waiting.delete(requestId);
      start();
    }
  }
}
