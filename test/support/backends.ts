import {
  EnvClient,
  type Environment,
  EnvServer,
  loadEnvironment,
  type PoolOptions,
  type ServerOptions,
} from "rollpool";
import { onTestFinished, type TestContext } from "vitest";
import { ClusterNode } from "../../dist/src/serve/node/cluster-node.js";
import { needsRedis, startRedis } from "./redis.js";

function closedAfterTest<T extends Environment>(env: T) {
  onTestFinished(() => env.close().catch(() => {}));
  return env;
}

export const isolations = ["thread", "process"] as const;

/** A pool of two workers unless told otherwise, closed when the test ends. */
export async function loadPool(id: string, args?: object, options?: PoolOptions) {
  return closedAfterTest(await EnvClient.load(id, args, { numWorkers: 2, ...options }));
}

/** A host of two workers on a free port, closed at once when the test ends. */
export async function startHost(id: string, args?: object, options?: ServerOptions) {
  const server = await EnvServer.start(id, args, { port: 0, numWorkers: 2, drainTimeoutMs: 0, ...options });
  onTestFinished(() => server.close().catch(() => {}));
  return server;
}

export async function connect(...given: Parameters<typeof EnvClient.connect>) {
  return closedAfterTest(await EnvClient.connect(...given));
}

/** A client whose `close` also closes its host, as that of an owned pool ends its workers. */
async function openHosted(id: string, args?: object, options?: PoolOptions) {
  const server = await EnvServer.start(id, args, { port: 0, numWorkers: 2, drainTimeoutMs: 0, ...options });
  const client = await EnvClient.connect(server.url);
  const close = client.close.bind(client);
  return Object.assign(client, { close: () => close().then(() => server.close()) });
}

/** The same for a cluster of one node, on a Redis of its own. */
async function openClustered(id: string, args?: object, options?: PoolOptions) {
  const redis = await startRedis();
  const where = { redis: redis.url, queue: "conformance" };
  const node = await ClusterNode.start(id, args, { ...where, numWorkers: 2, drainTimeoutMs: 0, ...options }).catch(
    async (error) => {
      await redis.stop();
      throw error;
    },
  );
  const client = await EnvClient.connect(redis.url, { queue: where.queue });
  const close = client.close.bind(client);
  return Object.assign(client, {
    close: () =>
      close()
        .then(() => node.close())
        .finally(redis.stop),
  });
}

export interface TestBackend {
  name: string;
  /** Skips a test that cannot run here, and says why. */
  needs?(context: TestContext): unknown;
  /** The environment is closed when the test ends. */
  load(id: string, args?: object, options?: Pick<PoolOptions, "limits" | "buildDataset">): Promise<Environment>;
  /** Like `load`, but the caller closes it. Where this is given, the tests of a file share one environment. */
  open?(id: string, args?: object): Promise<Environment>;
}

/** Every way of running an environment. The conformance suite runs against each. */
export const backends: TestBackend[] = [
  {
    name: "in process",
    open: loadEnvironment,
    load: async (...given) => closedAfterTest(await loadEnvironment(...given)),
  },
  ...isolations.map((isolation) => ({
    name: `on a ${isolation} pool`,
    open: (id: string, args?: object) => EnvClient.load(id, args, { numWorkers: 2, isolation }),
    load: (id: string, args?: object, options?: PoolOptions) => loadPool(id, args, { ...options, isolation }),
  })),
  { name: "on a host", open: openHosted, load: async (...given) => closedAfterTest(await openHosted(...given)) },
  {
    name: "on a cluster",
    needs: needsRedis,
    open: openClustered,
    load: async (...given) => closedAfterTest(await openClustered(...given)),
  },
];

/** Those that need nothing but Node. */
export const plainBackends = backends.filter(({ needs }) => !needs);
