import { AsyncResource, createHook, executionAsyncResource } from "node:async_hooks";
import { NO_TRACE } from "../src/backend/pool/worker-handle.js";

/**
 * Notes whose code is about to run, also after an await, so that the pool can tell who killed this worker. Async
 * hooks slow every promise, so they are on only while a request that has already lost a worker is in flight.
 */
export class Tracer {
  /** The trace id of the request that created each async resource. */
  readonly #owners = new WeakMap<object, number>();
  readonly #hook: ReturnType<typeof createHook>;
  readonly #note: (traceId: number) => void;
  #noted = NO_TRACE;
  #running = 0;
  #isFrozen = false;

  constructor(note: (traceId: number) => void) {
    this.#note = note;
    this.#hook = createHook({
      init: (_id, _type, _trigger, resource) => {
        const owner = this.#owners.get(executionAsyncResource());
        if (owner !== undefined) this.#owners.set(resource, owner);
      },
      before: () => this.#enter(this.#owners.get(executionAsyncResource()) ?? NO_TRACE),
    });
  }

  async run(traceId: number, work: () => Promise<void>): Promise<void> {
    if (this.#running === 0) this.#hook.enable();
    this.#running++;
    const scope = new AsyncResource("rollpool.request");
    this.#owners.set(scope, traceId);
    await scope.runInAsyncScope(work);
    this.#running--;
    if (this.#running > 0) return;
    this.#hook.disable();
    this.#enter(NO_TRACE);
  }

  /** The trace id of the request whose code is running, if that request is traced. */
  current(): number | undefined {
    return this.#running > 0 ? this.#owners.get(executionAsyncResource()) : undefined;
  }

  /** Notes a request whose code was running in another process, and keeps that note. */
  blame(traceId = NO_TRACE): void {
    this.#enter(traceId);
    this.freeze();
  }

  /** Keeps the latest note, for a worker whose death is settled but which runs other code before it dies. */
  freeze(): void {
    this.#isFrozen = true;
  }

  #enter(traceId: number): void {
    if (this.#isFrozen || traceId === this.#noted) return;
    this.#noted = traceId;
    this.#note(traceId);
  }
}
