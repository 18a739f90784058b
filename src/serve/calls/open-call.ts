import { setMaxListeners } from "node:events";
import { RollpoolError } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import type { BatchFeed } from "../../run/feed/feed.js";

/** One call in flight: how many items its client has asked for, and why it was stopped. */
export class OpenCall {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  /** Receives the `data` of each `tell` message. An operation that takes such messages replaces it. */
  onTell: (data: Json) => void = () => {
    throw new RollpoolError("PROTOCOL_ERROR", "This call takes no tell.");
  };
  /** The feed of a `batches` call, for later calls to steer. */
  feed: BatchFeed | undefined;
  /** Whether the call's work is done, so that only its answer is left to send. */
  isFinishing = false;
  #itemsWanted = 0;
  #wakeSender: (() => void) | undefined;

  constructor() {
    // Each relayed model call adds a listener, and there may be thousands at once.
    setMaxListeners(0, this.signal);
  }

  /** Records that the client has asked for `count` more items. */
  want(count: number): void {
    this.#itemsWanted += count;
    this.wake();
  }

  stop(reason: unknown): void {
    this.#controller.abort(reason);
    this.wake();
  }

  /** Makes `waitToSend` look again at whether it may go on. */
  wake(): void {
    this.#wakeSender?.();
  }

  /** Resolves once the client wants another item and the socket has room for it. Rejects if the call is stopped. */
  async waitToSend(isSocketFull: () => boolean): Promise<void> {
    while (!this.signal.aborted && (this.#itemsWanted === 0 || isSocketFull())) {
      await new Promise<void>((resolve) => {
        this.#wakeSender = resolve;
      });
    }
    this.signal.throwIfAborted();
    this.#itemsWanted--;
  }
}
