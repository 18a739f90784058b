import { setMaxListeners } from "node:events";
import { RollpoolError } from "../../core/errors.js";
import type { Json } from "../../core/json.js";

/** One call in flight: how many items its client has asked for, and why it was stopped. */
export class OpenCall {
  readonly #stop = new AbortController();
  readonly signal: AbortSignal = this.#stop.signal;
  listener: (data: Json) => void = () => {
    throw new RollpoolError("PROTOCOL_ERROR", "This call takes no tell.");
  };
  /** Its work is done, and only its answer is left to send. */
  finishing = false;
  #wanted = 0;
  #wake: (() => void) | undefined;

  constructor() {
    // Each relayed model call listens.
    setMaxListeners(0, this.signal);
  }

  want(count: number): void {
    this.#wanted += count;
    this.#wake?.();
  }

  stop(reason: unknown): void {
    this.#stop.abort(reason);
    this.#wake?.();
  }

  /** Resolves once one more item may be sent. */
  async turn(isBlocked: () => boolean): Promise<void> {
    while (!this.signal.aborted && (this.#wanted === 0 || isBlocked()))
      await new Promise<void>((resolve) => (this.#wake = resolve));
    this.signal.throwIfAborted();
    this.#wanted--;
  }
}
