import type { WebSocket } from "ws";

/** One pong at a time, for the latest ping, as RFC 6455 allows. Pongs for a peer that never reads would pile up. */
export function answerPings(socket: WebSocket): void {
  let latest: Buffer | undefined;
  const answer = (data: Buffer): void =>
    socket.pong(data, false, () => {
      if (latest && latest !== data) answer(latest);
      else latest = undefined;
    });
  socket.on("ping", (data) => {
    const idle = latest === undefined;
    // A copy, since empty pings share one buffer.
    latest = Buffer.from(data);
    if (idle) answer(latest);
  });
}
