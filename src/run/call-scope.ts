import { randomUUID } from "node:crypto";
import { Abort } from "../core/abort.js";
import { cancelled, RollpoolError, wrapError } from "../core/errors.js";
import { type Backend, type Call, OVERLOAD, PERMIT } from "../records/backend.js";
import { readSamplingArgs } from "../records/sampling.js";
import { cacheSettings } from "./cache.js";
import { Concurrency } from "./concurrency.js";
import type { CheckedCall, InflightOptions } from "./options.js";
import { pacerOf } from "./pacer.js";
import { type Needs, routeModels } from "./routes.js";

/** How long a stopped call waits for its requests to clean up. A stalled worker must not hold it for longer. */
const WIND_DOWN_MS = 1000;

/** One listener for each signal, however many calls share it: Node warns from the eleventh on. */
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    signal.addEventListener("abort", () => {
      for (const one of [...all]) one();
    });
  }
  listeners.set(signal, all.add(listener));
  return () => all.delete(listener);
}

/** One call's life: its settings, the requests that it has in flight, and the first reason to stop. */
export class CallScope {
  readonly backend: Backend;
  readonly call: Call;
  readonly concurrency: Concurrency;
  readonly abort = new Abort();
  readonly startedAt = performance.now();
  readonly #inFlight = new Set<string>();
  readonly #undo: (() => void)[] = [];
  #requests = 0;
  #onIdle: (() => void) | undefined;

  constructor(backend: Backend, options: CheckedCall & InflightOptions & { deadlineMs?: number }, needs: Needs) {
    const { policy, replicas, models, relay } = routeModels(backend, options, needs);
    const pacer = options.requestsPerMinute === undefined ? undefined : pacerOf(backend, options.requestsPerMinute);
    this.concurrency = new Concurrency(options);
    const id = randomUUID().replaceAll("-", "").slice(-15);
    this.backend = backend;
    this.call = {
      id,
      relay: async (role, body, signal) => {
        if (role === PERMIT) await pacer?.wait(signal);
        else if (role === OVERLOAD) this.concurrency.overloaded();
        else return relay(role, body, signal);
        return { kind: "reply", status: 204, headers: {}, body: "" };
      },
      settings: {
        run_id: id,
        policy,
        replicas,
        models,
        paced: pacer !== undefined,
        adaptive: this.concurrency.adapts,
        sampling_overrides: readSamplingArgs(options.samplingArgs),
        timeout_ms: options.timeoutMs,
        max_total_tokens: options.maxTotalTokens ?? null,
        return_tokens: options.returnTokens,
        env_seed: options.envSeed,
        state_columns: options.stateColumns,
        selection: null,
      },
    };
    if (options.cache) this.call.settings.cache = cacheSettings(options, this.call.settings);
    this.abort.on(() => {
      for (const requestId of [...this.#inFlight]) backend.cancel(requestId);
    });
    const { signal, deadlineMs } = options;
    if (signal?.aborted) this.stop(cancelled(signal.reason));
    else if (signal) this.#undo.push(onAbort(signal, () => this.stop(cancelled(signal.reason))));
    if (deadlineMs !== undefined) {
      const passed = new RollpoolError("DEADLINE_EXCEEDED", `The run reached its deadline of ${deadlineMs / 1000} s.`);
      const timer = setTimeout(() => this.stop(passed), deadlineMs);
      this.#undo.push(() => clearTimeout(timer));
    }
  }

  /** Cancels whatever is in flight. The first reason is the one that the call rejects with. */
  stop(reason: unknown): void {
    this.abort.abort(wrapError(reason, "INTERNAL", "The call failed"));
  }

  /** Sends a request under a new `request_id`. Its failure stops the call. */
  async send<T>(request: (requestId: string) => Promise<T>): Promise<T> {
    this.abort.throwIfAborted();
    const requestId = `${this.call.id}.${++this.#requests}`;
    this.#inFlight.add(requestId);
    try {
      return await request(requestId);
    } catch (error) {
      this.stop(error);
      throw this.abort.reason;
    } finally {
      this.#inFlight.delete(requestId);
      if (this.#inFlight.size === 0) this.#onIdle?.();
    }
  }

  /** Like `send`, but rejects as soon as the call is stopped. */
  ask<T>(request: (requestId: string) => Promise<T>): Promise<T> {
    return this.abort.race(this.send(request));
  }

  async end(): Promise<void> {
    for (const undo of this.#undo.splice(0)) undo();
    await this.windDown();
    this.backend.release(this.call);
  }

  async windDown(): Promise<void> {
    if (this.#inFlight.size === 0 || this.#onIdle) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      timer = setTimeout(resolve, WIND_DOWN_MS);
    });
    clearTimeout(timer);
  }
}
