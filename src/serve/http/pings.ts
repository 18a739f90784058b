import type { WebSocket } from "ws";

/**
 * Sends one pong at a time, for the latest ping, as RFC 6455 allows. Otherwise pongs would pile up for a peer that
 * never reads.
 */
export function answerPings(socket: WebSocket): void {
  let latest: Buffer | undefined;
  const answer = (data: Buffer): void =>
    socket.pong(data, false, () => {
      if (latest && latest !== data) answer(latest);
      else latest = undefined;
    });
  socket.on("ping", (data) => {
    const idle = latest === undefined;
    // The data is copied, since empty pings share one buffer.
    latest = Buffer.from(data);
    if (idle) answer(latest);
  });
}
