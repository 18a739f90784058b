import { syncBuiltinESMExports } from "node:module";
import type { ExitGate } from "../src/rollout/exit-gate.js";

const CHECK_EVERY_MS = 5;
/** The wait ends once no model call has landed for this long, and in any case after `MAX_WAIT_MS`. */
const MAX_QUIET_MS = 5000;
const MAX_WAIT_MS = 30_000;
/** Code that catches the error and exits again, in a loop, must not keep the worker alive. */
const MAX_DEFERRED_CALLS = 1000;

interface ExitingWorker {
  /** Is called inside the `process.exit` that closes the gate. */
  onExitCalled(): void;
  /** Sends the replies that have landed. Returns false while some have yet to leave the worker. */
  sendReplies(): boolean;
}

/**
 * Makes an environment's `process.exit` wait for the model calls under way, which are paid for whether or not anyone
 * reads the replies. They can land only once the stack has unwound, so the call throws to stop the code that made it.
 */
export class DeferredExit {
  readonly #exit = process.exit.bind(process);
  readonly #gate: ExitGate;
  readonly #worker: ExitingWorker;
  #code: typeof process.exitCode;
  #deferredCalls = 0;

  constructor(gate: ExitGate, worker: ExitingWorker) {
    this.#gate = gate;
    this.#worker = worker;
    process.exit = (code) => this.#request(code);
    syncBuiltinESMExports();
  }

  /** Exits without waiting. If the environment has already asked to exit, its code is the one that is used. */
  now(code?: number): never {
    // A listener of the exit event may call it again.
    process.exit = this.#exit;
    return this.#exit(this.#gate.isClosed ? this.#code : code);
  }

  /** Closes the gate, and exits once the model calls have landed. */
  soon(code: Parameters<typeof process.exit>[0]): void {
    if (this.#gate.isClosed) return;
    // The setter refuses a bad code, as `process.exit` would.
    if (code !== undefined && code !== null) process.exitCode = code;
    this.#code = process.exitCode;
    this.#gate.isClosed = true;
    this.#worker.onExitCalled();
    if (this.#isDone()) this.now();
    this.#exitWhenDone();
  }

  #request(code: Parameters<typeof process.exit>[0]): never {
    this.soon(code);
    this.#deferredCalls++;
    if (this.#deferredCalls > MAX_DEFERRED_CALLS) this.now();
    throw new Error("process.exit() was called, and this worker is about to exit.");
  }

  #isDone(): boolean {
    const areRepliesSent = this.#worker.sendReplies();
    return areRepliesSent && this.#gate.modelCalls === 0;
  }

  #exitWhenDone(): void {
    const startedAt = performance.now();
    let lastLandingAt = startedAt;
    let modelCalls = this.#gate.modelCalls;
    setInterval(() => {
      const now = performance.now();
      if (this.#gate.modelCalls < modelCalls) lastLandingAt = now;
      modelCalls = this.#gate.modelCalls;
      if (this.#isDone() || now - lastLandingAt > MAX_QUIET_MS || now - startedAt > MAX_WAIT_MS) this.now();
    }, CHECK_EVERY_MS);
  }
}
