import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { RollpoolError } from "../../core/errors.js";
import { hint, type Wording, words } from "../../core/wording.js";
import type { ConnectSettings } from "../remote/options.js";
import { type NodeStatus, readNodes } from "./node-status.js";
import type { RedisKeys } from "./redis-keys.js";

const POLL_MS = 200;

export function noNodes({ queue }: RedisKeys): Wording {
  return words`No node serves the queue "${queue}". ${hint("start-node", "Start one with rollpool node", queue)}.`;
}

/** A client learns what the environment is from a node, and so cannot begin without one. */
export async function waitForNodes(redis: Redis, keys: RedisKeys, settings: ConnectSettings): Promise<NodeStatus> {
  const { reconnectTimeoutMs, onWaiting } = settings;
  for (let waitedMs = 0; waitedMs <= reconnectTimeoutMs; waitedMs += POLL_MS) {
    const [node] = redis.status === "ready" ? await readNodes(redis, keys) : [];
    if (node) return node;
    if (waitedMs === 0) onWaiting?.(`${noNodes(keys)} Waiting.`);
    await sleep(POLL_MS);
  }
  throw new RollpoolError("NO_NODES", words`Waited ${reconnectTimeoutMs / 1000} s. ${noNodes(keys)}`);
}
