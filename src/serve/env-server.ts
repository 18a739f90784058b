import type { PoolEvents, PoolStats } from "../backend/pool/events.js";
import { envToLoad } from "../client/arguments.js";
import { validateOptions } from "../core/validation.js";
import { type ServerOptions, serverOptionsSchema } from "./core/options.js";
import type { RunningHost } from "./start.js";

/** A pool behind one port, for any number of clients. It keeps its process alive until it is closed. */
export class EnvServer implements AsyncDisposable {
  /** The URL has the port that the host really got, even if port 0 was asked for. */
  readonly url: string;
  /** With `primeRl`, the address that a prime-rl source names, with the port that it really got. */
  readonly primeRlAddress: string | null;
  readonly #running: RunningHost;
  #closing: Promise<void> | undefined;

  private constructor(running: RunningHost) {
    this.url = running.url;
    this.primeRlAddress = running.primeRlAddress;
    this.#running = running;
  }

  /** Resolves once a worker has loaded the environment, and the port is open. */
  static async start(id: string | URL, args?: object, options?: ServerOptions): Promise<EnvServer> {
    const settings = validateOptions(serverOptionsSchema, options ?? {}, "The options of EnvServer.start");
    const env = await envToLoad(id, args, settings);
    const { startHost } = await import("./start.js");
    return new EnvServer(await startHost(env, settings));
  }

  stats(): PoolStats {
    return this.#running.pool.stats();
  }

  on<E extends keyof PoolEvents>(name: E, listener: (event: PoolEvents[E]) => void): this {
    this.#running.pool.events.on(name, listener);
    return this;
  }

  off<E extends keyof PoolEvents>(name: E, listener: (event: PoolEvents[E]) => void): this {
    this.#running.pool.events.off(name, listener);
    return this;
  }

  /** Takes no new work, lets what is running finish for up to `drainTimeoutMs`, then ends the workers. */
  close(): Promise<void> {
    const { listener, pool } = this.#running;
    this.#closing ??= listener.close().finally(() => pool.close());
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
