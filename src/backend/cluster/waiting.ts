import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { RollpoolError } from "../../core/errors.js";
import { hint, type Wording, words } from "../../core/wording.js";
import type { ConnectSettings } from "../remote/options.js";
import { type NodeStatus, readNodes } from "./node-status.js";
import { checkRedis } from "./redis-faults.js";
import type { RedisKeys } from "./redis-keys.js";

const POLL_MS = 200;

export function noNodes({ queue }: RedisKeys, clue: string | undefined): Wording {
  const reason = clue ? `${clue} ` : "";
  return words`No node serves the queue "${queue}". ${reason}${hint("start-node", "Start one with rollpool node", queue)}.`;
}

/**
 * A client learns what the environment is from a node, and so cannot begin without one. `clue` is something wrong that
 * may also be keeping nodes away.
 */
export async function waitForNodes(
  redis: Redis,
  keys: RedisKeys,
  settings: ConnectSettings,
  clue: string | undefined,
): Promise<NodeStatus> {
  const { reconnectTimeoutMs, onWaiting } = settings;
  const problem = noNodes(keys, clue);
  for (let waitedMs = 0; waitedMs <= reconnectTimeoutMs; waitedMs += POLL_MS) {
    const [node] = redis.status === "ready" ? await readNodes(redis, keys) : [];
    if (node) return node;
    if (waitedMs === 0) onWaiting?.(`${problem} Waiting.`);
    await sleep(POLL_MS);
  }
  // A Redis that has filled up meanwhile keeps nodes from announcing themselves.
  if (redis.status === "ready") await checkRedis(redis, keys);
  throw new RollpoolError("NO_NODES", words`Waited ${reconnectTimeoutMs / 1000} s. ${problem}`);
}
