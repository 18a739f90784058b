import type { PoolEmitter, PoolEvents, PoolStats } from "../backend/pool/events.js";
import { type PoolOptions, poolOptionsSchema } from "../backend/pool/options.js";
import { type ConnectOptions, connectOptionsSchema } from "../backend/remote/options.js";
import { RollpoolError } from "../core/errors.js";
import { validateOptions } from "../core/validation.js";
import { option, words } from "../core/wording.js";
import type { Backend } from "../records/backend.js";
import { envToLoad } from "./arguments.js";
import { BackendEnvironment } from "./backend-environment.js";

type Supervised = Backend & { events: PoolEmitter; stats(): PoolStats };

/** An `Environment` that runs on supervised workers. */
export class EnvClient extends BackendEnvironment {
  readonly #pool: Supervised;

  private constructor(pool: Supervised) {
    super(pool);
    this.#pool = pool;
  }

  /** Starts a pool that this client owns. Resolves once a worker has loaded the environment. */
  static async load(id: string | URL, args?: object, options?: PoolOptions): Promise<EnvClient> {
    const settings = validateOptions(poolOptionsSchema, options ?? {}, "The options of EnvClient.load");
    const env = await envToLoad(id, args, settings);
    const { Pool } = await import("../backend/pool/pool.js");
    return new EnvClient(await Pool.open(env, settings));
  }

  /** Uses the pool of an `EnvServer`, or a cluster's nodes. Closing the client leaves them running. */
  static async connect(url: string | URL, options?: ConnectOptions): Promise<EnvClient> {
    const settings = validateOptions(connectOptionsSchema, options ?? {}, "The options of EnvClient.connect");
    const { queue } = settings;
    if (/^rediss?:/i.test(String(url)) !== (queue !== undefined))
      throw new RollpoolError(
        "INVALID_OPTIONS",
        words`A redis:// URL needs ${option("queue", "a queue")}, and no other URL takes one.`,
      );
    if (queue !== undefined) {
      const { ClusterBackend } = await import("../backend/cluster/cluster-backend.js");
      return new EnvClient(await ClusterBackend.connect(String(url), { ...settings, queue }));
    }
    const { RemoteBackend } = await import("../backend/remote/remote-backend.js");
    return new EnvClient(await RemoteBackend.connect(url, settings));
  }

  stats(): PoolStats {
    return this.#pool.stats();
  }

  on<E extends keyof PoolEvents>(name: E, listener: (event: PoolEvents[E]) => void): this {
    this.#pool.events.on(name, listener);
    return this;
  }

  off<E extends keyof PoolEvents>(name: E, listener: (event: PoolEvents[E]) => void): this {
    this.#pool.events.off(name, listener);
    return this;
  }
}
