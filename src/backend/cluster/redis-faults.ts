// Names what is wrong with a Redis, from what it says of itself and from the commands that it refuses.
import type { Redis } from "ioredis";
import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { redactText } from "../../core/redact.js";
import type { UserNotice } from "../../records/call.js";
import { KEY_PREFIX, type RedisKeys } from "./redis-keys.js";
import { HEARTBEAT_MS } from "./timing.js";

/** An inbox is read with `LPOP key count`, which came with this version. */
const OLDEST_VERSION = "6.2";
const NOT_STANDALONE = "Use a single Redis server.";

/** Refusals that can end while a client or a node waits, by the first word of Redis's reply. */
const PASSING_FAULTS: Record<string, string> = {
  OOM: "is full: it has reached its maxmemory. Raise that, or free some memory",
  READONLY: "is a read-only replica. Use the address of its primary",
  MISCONF: "takes no writes, because it cannot save to its disk",
};

function subjectOf({ options: { host, port } }: Redis): string {
  return `Redis at ${host}:${port}`;
}

/** Returns Redis's own words if `thrown` is its refusal of a command, or of one in a transaction. */
export function refusalIn(thrown: unknown): string | undefined {
  if (textProperty(thrown, "name") !== "ReplyError") return undefined;
  const earlier: unknown = Reflect.get(Object(thrown), "previousErrors");
  const reply = messageOf(Array.isArray(earlier) && earlier.length > 0 ? earlier[0] : thrown);
  return reply.replace(/^EXECABORT .*? because of: /, "");
}

/** The error has no `cause`, since ioredis puts a command's arguments, and so the password, on its errors. */
export function redisError(redis: Redis, thrown: unknown): RollpoolError {
  if (RollpoolError.is(thrown)) return thrown;
  const reason = redactText(refusalIn(thrown) ?? messageOf(thrown), [redis.options.password ?? ""]).replace(/\.$/, "");
  const [firstWord = ""] = reason.split(" ");
  if (firstWord === "NOPERM") {
    const advice = `Give the user the rules ~${KEY_PREFIX}:* &${KEY_PREFIX}:* +@all`;
    return new RollpoolError(
      "HOST_REFUSED",
      `${subjectOf(redis)} has an ACL that is too narrow (${reason}). ${advice}.`,
    );
  }
  const problem = Object.hasOwn(PASSING_FAULTS, firstWord) ? PASSING_FAULTS[firstWord] : `cannot be used: ${reason}`;
  return new RollpoolError("HOST_UNAVAILABLE", `${subjectOf(redis)} ${problem}.`);
}

/** Rejects if this Redis cannot carry a queue. Resolves to warnings about one that can. */
export async function checkRedis(redis: Redis, keys: RedisKeys): Promise<UserNotice[]> {
  try {
    const info = parseInfo(await redis.info());
    const problem = unsupportedIn(info);
    if (problem) throw new RollpoolError("HOST_REFUSED", `${subjectOf(redis)} ${problem}`);
    await checkWritable(redis, keys);
    const policy = info.get("maxmemory_policy") ?? "noeviction";
    if (policy === "noeviction") return [];
    const message = `${subjectOf(redis)} has the maxmemory-policy ${policy}, so it may drop work when it is full. Set it to noeviction.`;
    return [{ code: "REDIS_SETTINGS", message }];
  } catch (thrown) {
    throw redisError(redis, thrown);
  }
}

/** A script is tried too, because BullMQ does its work in scripts. */
async function checkWritable(redis: Redis, keys: RedisKeys): Promise<void> {
  await redis.set(keys.probe, "", "PX", HEARTBEAT_MS);
  await redis.eval("return redis.call('DEL', KEYS[1])", 1, keys.probe);
}

function parseInfo(text: string): Map<string, string> {
  return new Map(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, name = "", value = ""]) => [name, value]));
}

function unsupportedIn(info: Map<string, string>): string | undefined {
  // Valkey has its own name for the mode.
  const mode = info.get("redis_mode") ?? info.get("server_mode");
  if (mode === "sentinel") return `is a Sentinel, which is not supported. ${NOT_STANDALONE}`;
  if (mode === "cluster" || info.get("cluster_enabled") === "1") {
    return `is part of a Redis Cluster, which is not supported. ${NOT_STANDALONE}`;
  }
  const version = info.get("redis_version") ?? OLDEST_VERSION;
  const isTooOld = version.localeCompare(OLDEST_VERSION, "en", { numeric: true }) < 0;
  return isTooOld ? `is version ${version}, and ${OLDEST_VERSION} or later is needed. Upgrade it.` : undefined;
}

/** Resolves to what is wrong if the user may not use the queue's channel. No job has the empty id that is published. */
export async function channelProblem(redis: Redis, keys: RedisKeys): Promise<string | undefined> {
  try {
    await redis.publish(keys.cancellations, "");
    return undefined;
  } catch (thrown) {
    if (!refusalIn(thrown)?.startsWith("NOPERM")) throw redisError(redis, thrown);
    return `${subjectOf(redis)} has an ACL that denies this user the channel ${keys.cancellations}. Give the user the rules &${KEY_PREFIX}:* +@pubsub.`;
  }
}
