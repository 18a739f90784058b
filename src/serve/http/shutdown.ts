import type { Server } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { WebSocket } from "ws";

const POLL_MS = 10;
const CLOSE_HANDSHAKE_MS = 2000;
/** This WebSocket close code means "service restart", which invites a client to reconnect. */
const SERVICE_RESTART = 1012;

/** Waits until running work has finished and its results have been sent, for at most about `timeoutMs`. */
export async function finishRunningWork(
  isBusy: () => boolean,
  sockets: ReadonlySet<WebSocket>,
  timeoutMs: number,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  await waitUntil(() => !isBusy(), deadline);
  // The last results go out on the next turn of the event loop.
  await sleep(POLL_MS);
  const isSending = (): boolean => [...sockets].some((socket) => socket.bufferedAmount > 0);
  await waitUntil(() => !isBusy() && !isSending(), deadline);
}

/** Closes each socket in good order, and then cuts what is left. A socket leaves `sockets` when it has closed. */
export async function closeConnections(server: Server, sockets: ReadonlySet<WebSocket>): Promise<void> {
  for (const socket of sockets) socket.close(SERVICE_RESTART, "The host is shutting down.");
  await waitUntil(() => sockets.size === 0, performance.now() + CLOSE_HANDSHAKE_MS);
  for (const socket of sockets) socket.terminate();
  server.closeAllConnections();
}

async function waitUntil(condition: () => boolean, deadline: number): Promise<void> {
  while (!condition() && performance.now() < deadline) await sleep(POLL_MS);
}
