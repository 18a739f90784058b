import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { decodeFrame, encodeFrames, FrameReader } from "../../dist/src/backend/protocol/frames.js";

function forwardFrames(from: WebSocket, to: WebSocket, see: (frame) => void) {
  const reader = new FrameReader(2 ** 20);
  from.on("message", (chunk: Buffer) => {
    const frames = reader.push(chunk).map((raw) => decodeFrame(raw));
    for (const frame of frames) see(frame);
    to.send(encodeFrames(frames));
  });
  from.on("error", () => {});
  from.on("close", () => to.terminate());
}

/** Stands between a client and a host and keeps their frames. It can also change what the host says that it offers. */
export async function startFrameTap(hostUrl: string) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const tap = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    toHost: [],
    toClient: [],
    changeOffer: (capabilities: string[]) => capabilities,
    cut() {
      for (const client of server.clients) client.terminate();
    },
  };
  server.on("connection", (client, request) => {
    const host = new WebSocket(hostUrl + request.url);
    client.pause();
    host.on("open", () => client.resume());
    forwardFrames(client, host, (frame) => tap.toHost.push(frame));
    forwardFrames(host, client, (frame) => {
      if (frame.op === "ready") frame.body.capabilities = tap.changeOffer(frame.body.capabilities);
      tap.toClient.push(frame);
    });
  });
  onTestFinished(() => {
    tap.cut();
    server.close();
  });
  return tap;
}
