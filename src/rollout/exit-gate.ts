/**
 * Stops the rollouts of a worker that is about to exit, while its model calls land. A rollout that reaches the closed
 * gate stays there, so it pays for nothing more and draws no conclusion from what the exit did to it.
 */
export class ExitGate {
  isClosed = false;
  /** How many model calls are under way. */
  modelCalls = 0;

  /** Makes a model call. Once the gate has closed, no call begins, and none that lands is handed on. */
  async pass<T>(call: () => Promise<T>): Promise<T> {
    if (this.isClosed) return this.hold();
    this.modelCalls++;
    try {
      return await call();
    } finally {
      this.modelCalls--;
      if (this.isClosed) await this.hold();
    }
  }

  /** Never settles. */
  hold(): Promise<never> {
    return new Promise(() => {});
  }
}
