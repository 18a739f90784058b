import type { Redis } from "ioredis";
import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { redactUrls } from "../../core/redact.js";

export type Libraries = Pick<typeof import("bullmq"), "Queue" | "Worker"> & { Redis: typeof Redis };

/** BullMQ and ioredis are optional installs, so they are loaded only when a cluster is used. */
export async function loadLibraries(): Promise<Libraries> {
  try {
    const [{ Queue, Worker }, { Redis }] = await Promise.all([import("bullmq"), import("ioredis")]);
    return { Queue, Worker, Redis };
  } catch (thrown) {
    if (textProperty(thrown, "code") !== "ERR_MODULE_NOT_FOUND") throw thrown;
    const message = "A cluster needs two more packages. Install them beside rollpool: npm install bullmq@6 ioredis@6";
    throw new RollpoolError("MISSING_PACKAGE", message, { cause: thrown });
  }
}

const RETRY_MS = 250;

/**
 * Rejects if Redis cannot be reached now. A connection that breaks later is made again by itself, and holds its
 * commands until then.
 */
export async function connectRedis({ Redis }: Libraries, url: string): Promise<Redis> {
  if (!/^rediss?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new RollpoolError("INVALID_OPTIONS", "A Redis address is a URL such as redis://127.0.0.1:6379.");
  }
  let connected = false;
  let failure: unknown;
  const retryStrategy = (): number | null => (connected ? RETRY_MS : null);
  const redis = new Redis(url, { lazyConnect: true, maxRetriesPerRequest: null, retryStrategy, disconnectTimeout: 0 });
  redis.on("error", (error) => {
    failure = error;
  });
  try {
    await redis.connect();
    await redis.ping();
  } catch (thrown) {
    redis.disconnect();
    const message = `Redis at ${redactUrls(url)} cannot be used: ${messageOf(failure ?? thrown)}.`;
    throw new RollpoolError("HOST_UNAVAILABLE", message);
  }
  connected = true;
  return redis;
}

/** Lets the process end while this connection is open. */
export function unref(redis: Redis): Redis {
  redis.stream?.unref();
  return redis.on("connect", () => redis.stream.unref());
}
