import { isIP } from "node:net";
import type { Redis, RedisOptions } from "ioredis";
import { RollpoolError, textProperty } from "../../core/errors.js";
import { redisError } from "./redis-faults.js";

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
  const tls = tlsOptionsOf(readRedisUrl(url));
  let connected = false;
  let failure: unknown;
  const retryStrategy = (): number | null => (connected ? RETRY_MS : null);
  const redis = new Redis(url, {
    tls,
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy,
    disconnectTimeout: 0,
  });
  redis.on("error", (error) => {
    failure = error;
  });
  try {
    await redis.connect();
    await redis.ping();
  } catch (thrown) {
    redis.disconnect();
    throw redisError(redis, failure ?? thrown);
  }
  connected = true;
  return redis;
}

/** The error does not repeat the URL, which may hold a password. */
function readRedisUrl(text: string): URL {
  const url = /^rediss?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  // An @ after the host means that a password's own / or # was taken for the end of the host.
  if (url && !`${url.pathname}${url.hash}`.includes("@") && canDecode(`${url.username}:${url.password}`)) return url;
  const message = "A Redis address is a URL such as redis://127.0.0.1:6379, with any password percent-encoded.";
  throw new RollpoolError("INVALID_OPTIONS", message);
}

function canDecode(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/** Left to itself, ioredis uses TLS only for a scheme in lower case, and never tells the server which name it wants. */
function tlsOptionsOf({ protocol, hostname }: URL): RedisOptions["tls"] {
  if (protocol !== "rediss:") return undefined;
  const isName = hostname !== "" && !hostname.startsWith("[") && isIP(hostname) === 0;
  return isName ? { servername: hostname.toLowerCase().replace(/\.$/, "") } : {};
}

/** Lets the process end while this connection is open. */
export function unref(redis: Redis): Redis {
  redis.stream?.unref();
  return redis.on("connect", () => redis.stream.unref());
}
