import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { RollpoolError } from "../../core/errors.js";
import { hint, type Wording, words } from "../../core/wording.js";
import type { ConnectSettings } from "../remote/options.js";
import { type Keys, type NodeCard, readCards } from "./keys.js";

const LOOK_EVERY_MS = 200;

export function noNodes({ queue }: Keys): Wording {
  return words`No node serves the queue "${queue}". ${hint("start-node", "Start one with rollpool node", queue)}.`;
}

/** A caller learns what the environment is from a node, and so cannot begin without one. */
export async function waitForNodes(redis: Redis, keys: Keys, settings: ConnectSettings): Promise<NodeCard> {
  const { reconnectTimeoutMs, onWaiting } = settings;
  for (let waitedMs = 0; waitedMs <= reconnectTimeoutMs; waitedMs += LOOK_EVERY_MS) {
    const [card] = redis.status === "ready" ? await readCards(redis, keys) : [];
    if (card) return card;
    if (waitedMs === 0) onWaiting?.(`${noNodes(keys)} Waiting.`);
    await sleep(LOOK_EVERY_MS);
  }
  throw new RollpoolError("NO_NODES", words`Waited ${reconnectTimeoutMs / 1000} s. ${noNodes(keys)}`);
}
