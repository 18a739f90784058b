// How often a cluster's clients and nodes renew their keys, and how long those keys last.
import { setTimeout as sleep } from "node:timers/promises";

/** Clients and nodes renew their keys once in each heartbeat. */
export const HEARTBEAT_MS = 1000;
/** How long a silent node still counts as a member of its queue. */
export const NODE_TTL_MS = 10_000;
/** How long nodes go on with the work of a silent client. */
export const CLIENT_TTL_MS = 30_000;
/** How long jobs, inboxes and the queue itself last when nobody renews them. */
export const DATA_TTL_MS = 600_000;

/** Calls `work` at each heartbeat, unless it is still running. A failure is ignored, since the next beat tries again. */
export function onEachHeartbeat(work: () => Promise<unknown>): NodeJS.Timeout {
  let isRunning = false;
  return setInterval(async () => {
    if (isRunning) return;
    isRunning = true;
    await work().catch(() => {});
    isRunning = false;
  }, HEARTBEAT_MS);
}

/** Waits for `work` to succeed or fail. The limit is needed because a command waits for as long as Redis is away. */
export async function waitAtMost(limitMs: number, work: Promise<unknown> | undefined): Promise<void> {
  const timer = new AbortController();
  await Promise.race([work, sleep(limitMs, undefined, { signal: timer.signal })]).catch(() => {});
  timer.abort();
}
